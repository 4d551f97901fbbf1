"""Traffic on a ring, and on patrol routes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError, require_whole
from .automata import evolve
from .driving import MOVED, NOBODY, PLACE, STIMULI, Model, Network, network_step, ring_step

if TYPE_CHECKING:
    from .routes import Routes

MAX_CELLS, MAX_STEPS, MAX_SPEEDS = 100_000_000, 100_000_000, 100_000_000
_PICTURED_STEPS = 600
_HYBRID = Model(
    1.5, 0.1, 30, delay=10, spacing=5, sight=50, sensitivity=12.0, eagerness=1.0, speed_limit=12.0, penalty=1.0
)


def traffic_model(
    name: str = "nasch", vmax: int | None = None, slowing: float | None = None, on_map: bool = False
) -> Model:
    if name == "hybrid" and vmax is None and slowing is None:
        return _HYBRID
    if name != "nasch":
        raise HardmodeError(
            f"The model is nasch, which takes vmax and slowing, or hybrid, which does not. Got '{name}'."
        )
    if slowing is not None and not 0 <= slowing <= 1:
        raise HardmodeError(f"slowing is a chance, from 0 to 1, not {slowing}.")
    vmax = require_whole("vmax", (2 if on_map else 5) if vmax is None else vmax, 1, 100)
    return Model(7.5, 1.0, vmax, 0.3 if slowing is None else float(slowing))


def _drive(
    model: Model, step: Callable[[Array, Array, Array], None], places: Array, steps: int, rng: np.random.Generator
) -> Iterator[Array]:
    labels = np.zeros((STIMULI + model.delay, len(places)), np.int32)
    labels[PLACE] = places
    dice = np.empty((2 if model.delay else 1, len(places)), np.float32)

    def rule(old: Array, new: Array, rng: np.random.Generator) -> None:
        step(old, new, rng.random(dtype=np.float32, out=dice))

    return evolve(rule, labels, require_whole("steps", steps, 1, MAX_STEPS), rng)


def drive_ring(cells: int, cars: int, steps: int, model: Model | None = None, seed: int = 0) -> Iterator[Array]:
    """Yield the cars' labels after each step: rows of place, speed and cells moved. They start evenly spaced."""
    model, cells = model or traffic_model(), require_whole("cells", cells, 2, MAX_CELLS)
    cars = require_whole("cars", cars, 1, cells // model.spacing)
    places = np.arange(cars) * cells // cars
    return _drive(model, partial(ring_step, model, cells), places, steps, np.random.default_rng(seed))


def ring_flow(cells: int, cars: int, steps: int, model: Model, seed: int = 0) -> float:
    """Cars that pass a point in a step, over the second half of a run."""
    run = enumerate(drive_ring(cells, cars, steps, model, seed))
    return sum(int(labels[MOVED].sum()) for step, labels in run if step >= steps // 2) / cells / (steps - steps // 2)


def ring_figures(cells: int, cars: int, seconds: int, model: Model, seed: int) -> dict[str, Any]:
    """`ring_flow` in a traffic engineer's units."""
    flow = 3600 * ring_flow(cells, cars, round(seconds / model.step_seconds), model, seed) / model.step_seconds
    density = 1000 * cars / (cells * model.cell_metres)
    return {"cars": cars, "cars_per_km": density, "cars_per_hour": flow, "mean_speed": flow / density}


@dataclass(frozen=True)
class Traffic:
    speeds: Array  # (windows, streets) in km/h; NaN where no car was
    densities: Array  # the same, in cars per km of lane
    mean_speed: float
    stuck: int  # cars that stood still through the last window
    space_time: Array  # rows of (seconds, metres along the first route, km/h)


class Roads:
    """The routes' lanes, cut into cells."""

    def __init__(self, routes: Routes, model: Model) -> None:
        routes, streets = routes.for_cars, routes.streets
        self.counts = np.maximum(1, np.round(streets.lengths / model.cell_metres)).astype(np.int64).repeat(2)
        lanes, firsts = np.concatenate(routes.lanes), np.cumsum(self.counts) - self.counts
        if max(self.counts.sum(), self.counts[lanes].sum()) > MAX_CELLS:
            raise HardmodeError(
                f"The streets or routes are over {MAX_CELLS:,} cells long. Use fewer routes, or --planar for a map "
                "whose coordinates are not degrees."
            )
        ends = np.cumsum(self.counts[lanes])
        cells = np.repeat(firsts[lanes] - ends + self.counts[lanes], self.counts[lanes]) + np.arange(ends[-1])
        self.route_ends = ends[np.cumsum(list(map(len, routes.lanes))) - 1]
        onward = np.arange(1, ends[-1] + 1)
        onward[self.route_ends - 1] = np.append(0, self.route_ends[:-1])
        junctions = np.full(self.counts.sum(), NOBODY)
        junctions[firsts] = streets.start
        self.street_of = np.repeat(np.arange(len(self.counts)) // 2, self.counts)
        # What a car reads together lies together: on a large map, a step is mostly waiting for memory.
        self.cells, self._onward = np.column_stack([cells, onward]).astype(np.int32).T
        self._by_cell = np.column_stack([junctions, routes.loads[self.street_of], np.full(len(junctions), NOBODY)])
        self._model = model

    def drive(self, cars: int, steps: int, seed: int) -> Iterator[Array]:
        """Yield labels as `drive_ring` does. `cells` turns a place into a cell."""
        rng = np.random.default_rng(seed)
        places = rng.permutation(np.flatnonzero(self.cells % self._model.spacing == 0))
        places = places[np.sort(np.unique(self.cells[places], return_index=True)[1])]
        places = np.sort(places[: require_whole("cars, on these routes,", cars, 1, len(places))])
        scratch = (np.full(size, NOBODY, np.int32) for size in (len(self.counts), (cars, 2), (cars, 3)))
        network = Network(self.cells, self._onward, *self._by_cell.astype(np.int32).T, *scratch)
        return _drive(self._model, partial(network_step, self._model, network), places, steps, rng)


def drive_routes(
    routes: Routes, cars: int, seconds: int = 3600, window: int = 60, model: Model | None = None, seed: int = 0
) -> Traffic:
    """Cars start at random on the routes, and each keeps to its own. Speeds are means over `window` seconds.

    Where a route is closed to cars, they take the detours of `routes.for_cars`.
    """
    model, streets = model or traffic_model(on_map=True), len(routes.streets.lines)
    window = require_whole("window", window, 1, require_whole("seconds", seconds, 1, MAX_STEPS))
    windows = require_whole("seconds / window", seconds // window, 1, MAX_SPEEDS // streets)
    roads, per_second = Roads(routes, model), round(1 / model.step_seconds)
    per_window, to_km_h = window * per_second, 3.6 * model.cell_metres / model.step_seconds
    along = np.full(len(roads.street_of), np.nan)
    along[roads.cells[: roads.route_ends[0]]] = np.arange(roads.route_ends[0]) * model.cell_metres
    present, moved = np.zeros((2, windows, streets))
    in_second, in_last_window, trail = np.zeros(1), np.zeros(1), []
    for step, labels in enumerate(roads.drive(cars, windows * per_window, seed), start=1):
        in_second = in_second + labels[MOVED]
        if step % per_second:
            continue
        cells, row = roads.cells[labels[PLACE]], (step - 1) // per_window
        present[row] += np.bincount(roads.street_of[cells], minlength=streets)
        moved[row] += np.bincount(roads.street_of[cells], in_second / per_second, streets)
        in_last_window = in_last_window + in_second * (row == windows - 1)
        if step > windows * per_window - _PICTURED_STEPS * per_second:
            rows = np.column_stack([np.full(cars, step / per_second), along[cells], in_second / per_second * to_km_h])
            trail.append(rows[~np.isnan(rows[:, 1])])
        in_second = np.zeros(1)
    kilometres = routes.streets.lane_counts.clip(min=1) * roads.counts[::2] * model.cell_metres / 1000
    speeds = np.divide(moved * to_km_h, present, out=np.full_like(moved, np.nan), where=present > 0)
    mean_speed = float(to_km_h * moved.sum() / present.sum())
    return Traffic(
        speeds, present / window / kilometres, mean_speed, int((in_last_window == 0).sum()), np.concatenate(trail)
    )
