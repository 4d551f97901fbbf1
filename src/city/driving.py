"""The compiled rules of traffic. Each car is a cell of the automaton, and its label is a column of whole numbers."""

from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array
from ..samplers.compiled import inlined, kernel

PLACE, SPEED, MOVED, STIMULI = 0, 1, 2, 3  # rows of the labels; STIMULI and after are a queue, oldest first
NOBODY = -1
_STIMULUS_UNIT = 1e-3  # m/s²


class Model(NamedTuple):
    """Without a delay it is Nagel–Schreckenberg's; with one, the hybrid follow-the-leader model."""

    cell_metres: float
    step_seconds: float
    top_speed: int  # in cells a step; for the hybrid, the number of speeds up to one cell a step
    slowing: float = 0.0  # the chance of braking for no reason
    delay: int = 0  # reaction time, in steps
    spacing: int = 1  # the fewest cells from a car to the one that it follows
    sight: int = 0  # cells
    sensitivity: float = 0.0  # m/s
    eagerness: float = 0.0  # m/s²
    speed_limit: float = 0.0  # m/s
    penalty: float = 0.0  # 1/s


class Network(NamedTuple):
    """A place is a position in the routes' cells, laid end to end."""

    cells: Array  # by place
    onward: Array  # by place: the next one on its route
    junctions: Array  # by cell: the junction that it begins at, or NOBODY
    ranks: Array  # by cell: the higher has the right of way
    occupants: Array  # by cell; scratch, NOBODY between steps
    claims: Array  # by junction: the car that may cross; the same
    crossings: Array  # by car: the junction that it would cross, and the cells before it
    waits: Array  # by car: the car that it is stuck behind, the distance to it, and a mark for `_unlock`


@inlined
def _nagel_schreckenberg(model: Model, old: Array, new: Array, car: int, distance: int, dice: Array) -> None:
    speed = min(old[SPEED, car] + 1, model.top_speed, distance - 1)
    new[SPEED, car] = new[MOVED, car] = max(speed - (dice[0, car] < model.slowing), 0)


@inlined
def _follow_the_leader(model: Model, old: Array, new: Array, car: int, distance: int, leader: int, dice: Array) -> None:
    """Accelerate by the leader's relative speed over its distance, as they were a reaction time ago."""
    notch, speed = model.cell_metres / model.step_seconds / model.top_speed, old[SPEED, car]
    closing = 0 if leader == NOBODY or distance > model.sight else old[SPEED, leader] - speed
    for row in range(STIMULI, STIMULI + model.delay - 1):
        new[row, car] = old[row + 1, car]
    new[STIMULI + model.delay - 1, car] = (
        model.sensitivity * closing * notch / (distance * model.cell_metres) / _STIMULUS_UNIT
    )
    push = (
        old[STIMULI, car] * _STIMULUS_UNIT + model.eagerness - model.penalty * max(speed * notch - model.speed_limit, 0)
    )
    speed += int(np.sign(push)) * (dice[0, car] < abs(push) * model.step_seconds / notch)
    new[SPEED, car] = min(max(speed, 0), model.top_speed) * (distance > model.spacing)
    new[MOVED, car] = dice[1, car] * model.top_speed < new[SPEED, car]


@inlined
def _drive(model: Model, old: Array, new: Array, car: int, distance: int, leader: int, dice: Array) -> None:
    if model.delay:
        _follow_the_leader(model, old, new, car, distance, leader, dice)
    else:
        _nagel_schreckenberg(model, old, new, car, distance, dice)


@inlined
def _drive_on_ring(model: Model, cells: int, old: Array, new: Array, car: int, leader: int, dice: Array) -> None:
    distance = old[PLACE, leader] - old[PLACE, car]
    _drive(model, old, new, car, distance + cells * (distance <= 0), leader, dice)
    place = old[PLACE, car] + new[MOVED, car]
    new[PLACE, car] = place - cells * (place >= cells)


@kernel
def ring_step(model: Model, cells: int, old: Array, new: Array, dice: Array) -> None:
    """Each car follows the next, and the last one the first."""
    last = old.shape[1] - 1
    for car in range(last):  # without the wrap, the loop compiles to vector instructions
        _drive_on_ring(model, cells, old, new, car, car + 1, dice)
    _drive_on_ring(model, cells, old, new, last, 0, dice)


@inlined
def _look_ahead(model: Model, network: Network, car: int, place: int) -> tuple[int, int]:
    """Return the distance to the next car on the route, and that car. Note the first junction on the way."""
    horizon = model.sight if model.delay else model.top_speed
    network.crossings[car, 0] = NOBODY
    for distance in range(1, horizon + 1):
        place = network.onward[place]
        cell = network.cells[place]
        if network.junctions[cell] != NOBODY:
            if network.crossings[car, 0] == NOBODY:
                network.crossings[car, 0], network.crossings[car, 1] = network.junctions[cell], distance - 1
            elif not model.delay:  # one junction a step, or its claim would not cover the second
                return distance, NOBODY
        if network.occupants[cell] != NOBODY:
            return distance, network.occupants[cell]
    return horizon + 1, NOBODY


@inlined
def _unlock(network: Network, new: Array) -> None:
    """Cars that all wait for each other around a loop would wait for ever, so they creep one cell together."""
    waits = network.waits
    for first in range(len(waits)):
        car = first
        while car != NOBODY and waits[car, 2] == NOBODY:
            waits[car, 2], car = first, waits[car, 0]
        if car == NOBODY or waits[car, 2] != first:
            continue
        is_packed, length, member = True, 0, car
        while not length or member != car:
            is_packed, length, member = is_packed and waits[member, 1] == 1, length + 1, waits[member, 0]
        for _ in range(length):
            new[MOVED, car] = is_packed or waits[car, 1] > 1
            if is_packed:  # nobody else can enter these cells, and all must move or none
                network.crossings[car, 0] = NOBODY
            car = waits[car, 0]


@kernel
def network_step(model: Model, network: Network, old: Array, new: Array, dice: Array) -> None:
    """One car crosses a junction in a step. Those from streets of lower rank stop before it."""
    places, cells, claims = old[PLACE], network.cells, network.claims
    for car, place in enumerate(places):
        network.occupants[cells[place]] = car
    for car, place in enumerate(places):
        distance, leader = _look_ahead(model, network, car, place)
        _drive(model, old, new, car, distance, leader, dice)
        wait = network.waits[car]
        wait[0], wait[1], wait[2] = leader if distance <= model.spacing else NOBODY, distance, NOBODY
    _unlock(network, new)
    for car, place in enumerate(places):
        junction = network.crossings[car, 0]
        if junction == NOBODY or new[MOVED, car] <= network.crossings[car, 1]:
            network.crossings[car, 0] = NOBODY
        elif claims[junction] == NOBODY or network.ranks[cells[place]] > network.ranks[cells[places[claims[junction]]]]:
            claims[junction] = car
    for car, place in enumerate(places):
        junction = network.crossings[car, 0]
        if junction != NOBODY and claims[junction] != car:
            new[SPEED, car] = new[MOVED, car] = network.crossings[car, 1]
        elif junction != NOBODY:
            claims[junction] = NOBODY
        network.occupants[cells[place]] = NOBODY
        for _ in range(new[MOVED, car]):
            place = network.onward[place]
        new[PLACE, car] = place
