"""Pictures of maps, traffic and kriged fields."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from ..runtime.arrays import Array
from .driving import MOVED, PLACE, Model
from .folders import PANEL_PIXELS
from .traffic import Traffic, drive_ring

if TYPE_CHECKING:
    from .kriging import Field
    from .routes import Routes

_DPI = 110
_SHOWN_ROUTES = 4
_SPEED_COLOURS = "RdYlGn"


def _panels(count: int) -> tuple[Figure, Any]:
    width, height = PANEL_PIXELS
    figure = Figure(figsize=(count * width / _DPI, height / _DPI), dpi=_DPI, layout="constrained")
    return figure, figure.subplots(1, count)


def _save(figure: Figure, file: Path) -> None:
    """A user's matplotlibrc must not change the size, by which a later run knows the picture."""
    with rc_context({"savefig.bbox": "standard"}):
        figure.savefig(file, format="png", dpi=_DPI)


def _draw(axes: Any, shapes: Any, values: Array | None = None, label: str = "", **style: Any) -> None:
    from .map_files import geopandas

    frame = geopandas.GeoDataFrame({"value": values}, geometry=list(shapes), index=range(len(shapes)))
    if values is not None:
        style |= {"column": "value", "legend": True, "legend_kwds": {"label": label, "shrink": 0.7}}
    frame.plot(ax=axes, aspect="equal", **style)
    axes.set_axis_off()


def save_routes(routes: Routes, file: Path) -> None:
    figure, (examples, loads) = _panels(2)
    for axes in (examples, loads):
        _draw(axes, routes.streets.lines, color="0.8", linewidth=0.6)
    shown = type(routes)(routes.streets, routes.lanes[:_SHOWN_ROUTES], 0).lines()
    _draw(examples, shown, color=[f"C{index}" for index in range(len(shown))], linewidth=2.2, alpha=0.8)
    shares = 100 * routes.loads / len(routes.lanes)
    _draw(
        loads,
        routes.streets.lines,
        shares,
        "% of routes",
        cmap="inferno_r",
        linewidth=0.3 + 3.5 * shares / shares.max(),
    )
    examples.set_title(f"The first {len(shown)} routes")
    loads.set_title(f"Load over {len(routes.lanes):,} routes")
    _save(figure, file)


def _draw_trail(figure: Figure, axes: Any, trail: Array, place: str) -> None:
    dots = axes.scatter(trail[:, 0], trail[:, 1], c=trail[:, 2], s=1.5, linewidths=0, cmap=_SPEED_COLOURS, vmin=0)
    axes.set(xlabel="seconds", ylabel=f"metres along {place}")
    figure.colorbar(dots, label="km/h")


def save_ring(model: Model, cells: int, cars: int, flows: Array, seed: int, file: Path) -> None:
    """`flows` has rows of (cars per km, cars per hour)."""
    figure, (space_time, diagram) = _panels(2)
    per_second, shown_cells = round(1 / model.step_seconds), 3000 / model.cell_metres
    trail, moved = [], np.zeros(cars)
    for step, labels in enumerate(drive_ring(cells, cars, 400 * per_second, model, seed), start=1):
        moved += labels[MOVED]
        if step % per_second == 0:
            rows = np.column_stack([np.full(cars, step / per_second), labels[PLACE], 3.6 * moved])
            trail.append(rows[labels[PLACE] < shown_cells] * [1, model.cell_metres, model.cell_metres])
            moved[:] = 0
    _draw_trail(figure, space_time, np.concatenate(trail), "the ring")
    diagram.plot(*flows.T, marker=".")
    diagram.set(xlabel="cars per km", ylabel="cars per hour", xlim=(0, None), ylim=(0, None))
    _save(figure, file)


def save_traffic(routes: Routes, traffic: Traffic, speeds: Array, file: Path) -> None:
    figure, (streets, space_time, diagram) = _panels(3)
    _draw(streets, routes.streets.lines, color="0.85", linewidth=0.6)
    _draw(streets, routes.streets.lines, speeds, "mean km/h", cmap=_SPEED_COLOURS, linewidth=2, vmin=0)
    _draw_trail(figure, space_time, traffic.space_time, "the first route")
    diagram.scatter(traffic.densities, traffic.densities * traffic.speeds, s=3, alpha=0.3, linewidths=0)
    diagram.set(xlabel="cars per km, by street and window", ylabel="cars per hour")
    _save(figure, file)


def save_field(field: Field, time: int, seen: Array, shapes: Array | None, file: Path) -> None:
    """`shapes` are the nodes' geometries, or rows of coordinates. Without them it shows every time."""
    figure, panels = _panels(2)
    for axes, values, label, colours in zip(
        panels, (field.mean, field.std), ("mean", "std"), ("viridis", "magma_r"), strict=True
    ):
        if shapes is None:
            figure.colorbar(axes.imshow(values.T, aspect="auto", cmap=colours), label=label)
            axes.set(xlabel="time", ylabel="node")
            continue
        if shapes.dtype == object:
            _draw(axes, shapes, values[time], label, cmap=colours, linewidth=2)
            sensors = np.array([shape.representative_point().coords[0] for shape in shapes[seen]]).reshape(-1, 2)
        else:
            figure.colorbar(axes.scatter(*shapes.T, c=values[time], s=45, cmap=colours), label=label)
            sensors = shapes[seen]
            axes.set_axis_off()
        axes.scatter(*sensors.T, s=6, color="black", label="reading")
        axes.set_title(f"Row {time}")
        axes.legend(loc="lower left")
    _save(figure, file)
