"""A finished policy as an MLflow model, which the registry lists and `explain` and `serve` read."""

from collections.abc import Mapping
from pathlib import Path

from ..runtime.model_cards import BACKGROUND_FILE, CardColumn, ModelCard
from .config import TrainConfig
from .evaluation import Evaluator
from .graphs import explained_graph, playing_graph
from .policy import Policy
from .recordings import Recorder, input_columns

_BACKGROUND_ROWS = 50
_MOST_LOOSE_COLUMNS = 32  # a wider part of an observation is explained as one


def _groups(policy: Policy, spans: Mapping[str, tuple[int, int]]) -> dict[str, list[str]]:
    layout = policy.layout
    columns = input_columns(layout, policy.actions, policy.module.memory_size)
    names = columns["observations"]
    groups = {name: names[start:stop] for name, (start, stop) in spans.items()}
    taken = {column for group in groups.values() for column in group}
    for part, span in zip(layout.parts, layout.spans, strict=True):
        if part.size > _MOST_LOOSE_COLUMNS or (part.path and part.size > 1) or part.is_categorical:
            groups.setdefault(part.name, []).extend(name for name in names[span] if name not in taken)
    groups |= {"mask": columns["masks"] * policy.takes_masks, "memory": columns["memory"]}
    return {name: group for name, group in groups.items() if group}


def write_model_folder(folder: Path, policy: Policy, config: TrainConfig, evaluator: Evaluator) -> None:
    import mlflow.onnx

    mlflow.onnx.save_model(
        playing_graph(policy, config.evaluation.sample_actions),
        str(folder),
        # Given only requirements, MLflow warns in every environment that has no pip, as uv's have not.
        conda_env={"channels": ["conda-forge"], "dependencies": ["python", "pip", {"pip": ["onnx", "onnxruntime"]}]},
        onnx_execution_providers=["CPUExecutionProvider"],
        save_as_external_data=False,
    )
    graph, scales = explained_graph(policy)
    (folder / "explained.onnx").write_bytes(graph.SerializeToString())

    recorder = Recorder(policy, evaluator.player(policy), most=_BACKGROUND_ROWS)
    evaluator.play(recorder, evaluator.test_cases[:_BACKGROUND_ROWS])
    seen = recorder.table(with_actions=False)
    seen.to_parquet(folder / BACKGROUND_FILE, index=False)
    columns = [CardColumn(name=name, may_be_missing=False) for name in seen.columns]
    groups = _groups(policy, config.observations.groups or evaluator.game.groups)
    ModelCard(model_file="explained.onnx", columns=columns, scales=scales, groups=groups).write(folder)
