"""Maps, patrol routes, traffic automata and kriging. Maps need the `city` extra."""

from typing import TYPE_CHECKING

from ..runtime.imports import lazy_names

if TYPE_CHECKING:
    from .automata import agent_chain, evolve
    from .kriging import krige
    from .maps import load_map
    from .routes import patrol_routes
    from .traffic import drive_ring, drive_routes

__all__ = ["agent_chain", "drive_ring", "drive_routes", "evolve", "krige", "load_map", "patrol_routes"]

__getattr__ = lazy_names(
    __name__,
    {
        "agent_chain": "automata",
        "drive_ring": "traffic",
        "drive_routes": "traffic",
        "evolve": "automata",
        "krige": "kriging",
        "load_map": "maps",
        "patrol_routes": "routes",
    },
)
