"""Samplers of levels and other cases, their diagnostics, and the Ray actors that run them."""

from .polyominoes import sample_polyominoes

__all__ = ["sample_polyominoes"]
