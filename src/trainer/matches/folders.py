"""A win model's folder: its arrays for the samplers, and an ONNX graph with a card for `explain` and `serve`.

The graph takes +1 for each hero of team A and −1 for each of team B. Its background is the empty draft, so a hero's
Shapley value is what it adds to an even chance.
"""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pandas as pd

from ...runtime.model_cards import BACKGROUND_FILE, CardColumn, ModelCard, card_kinds
from ...runtime.outputs import Kind
from ...samplers.lineups import Lineups
from ...samplers.win_models import NETWORK_FLOOR, NetworkModel, PairModel, WinModel, load_win_model
from .layouts import Layout

_EXAMPLES = 3
_GRAPH_NAME = "win_model"
_STATE = Kind("part of a win model", lambda file: load_win_model(file.parent) is not None)
FOLDER_KINDS = card_kinds("a win model", "layout") | {
    "model.onnx": Kind("the graph of a win model", lambda file: onnx.load(file).graph.name == _GRAPH_NAME),
    "state.json": _STATE,
    "arrays.npz": _STATE,
}
# With d the signed picks and t their absolute values, the pair terms are d · (synergies + counters) t / 2.
_PAIRS = """
    playing = Abs(picks)
    terms = Gemm<transB = 1>(playing, pairs, strengths)
    log_odds = Einsum<equation = "ij,ij->i">(picks, terms)
    chance = Sigmoid(log_odds)
"""
_ONE_ORDER = """
    input_{0} = Concat<axis = 1>({0}, {1})
    first_{0} = Gemm(input_{0}, first, first_bias)
    hidden_{0} = Relu(first_{0})
    second_{0} = Gemm<transB = 1>(hidden_{0}, second, second_bias)
    middle_{0} = Relu(second_{0})
    output_{0} = MatMul(middle_{0}, last)
"""
_NETWORK = f"""
    a = Relu(picks)
    b = Sub(a, picks)
    {_ONE_ORDER.format("a", "b")}
    {_ONE_ORDER.format("b", "a")}
    gap = Sub(output_a, output_b)
    share = Sigmoid(gap)
    scaled = Mul(share, span)
    chance = Add(scaled, floor)
    rest = Sub(one, chance)
    odds = Div(chance, rest)
    log_odds = Log(odds)
"""


def _graph(model: WinModel) -> onnx.ModelProto:
    arrays: dict[str, Any]
    if isinstance(model, PairModel):
        body, arrays = _PAIRS, {"strengths": model.strengths, "pairs": (model.synergies + model.counters) / 2}
    else:
        assert isinstance(model, NetworkModel)
        body, arrays = (
            _NETWORK,
            {name: getattr(model, name) for name in ("first_bias", "second", "second_bias", "last")},
        )
        arrays |= {
            "first": np.vstack(list(model.first)),
            "floor": NETWORK_FLOOR,
            "span": 1 - 2 * NETWORK_FLOOR,
            "one": 1,
        }
    graph = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 17]>'
        f"{_GRAPH_NAME} (float[batch, {len(model.roster)}] picks)"
        f" => (float[batch] chance, float[batch] log_odds) {{{body}}}"
    )
    graph.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.array(one, np.float32), name) for name, one in arrays.items()
    )
    return graph


def write_folder(model: WinModel, folder: Path, layout: Layout, fitting: Mapping[str, Any]) -> None:
    names = model.roster.names
    model.save(folder)
    onnx.save(_graph(model), folder / "model.onnx")
    pd.DataFrame(np.zeros((1, len(names)), np.int8), columns=names).to_parquet(folder / BACKGROUND_FILE)
    matchups = Lineups.allowed(model.roster, model.size).uniform(_EXAMPLES, np.random.default_rng(0))
    ModelCard(
        model_file="model.onnx",
        columns=[CardColumn(name=name, may_be_missing=False, default=0, choices=[-1, 0, 1]) for name in names],
        scales={"team A wins": "probability", "log-odds": "log-odds"},
        examples=[
            {names[hero]: sign for team, sign in zip(one, (1, -1), strict=True) for hero in team} for one in matchups
        ],
        fitting={"layout": asdict(layout), **fitting},
    ).write(folder)
