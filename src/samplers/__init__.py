"""Samplers of levels and other cases, their diagnostics, and the Ray actors that run them."""

from .ensembles import LEnsemble
from .polyominoes import sample_polyominoes

__all__ = ["LEnsemble", "sample_polyominoes"]
