"""A replica's work, apart from HTTP: checks requests, and explains those that are alike in one call."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError
from ..estimation import Effort
from ..explainer import Explainer
from ..models.model import Model
from ..outputs import choose_output
from .messages import MAX_BUDGET, MAX_WORK, ExplainRequest

_SHORT_WORK = 200_000
_EXPLAINERS_KEPT, _BUDGETS_REMEMBERED = 64, 16

Reply = dict[str, Any] | HardmodeError


@dataclass(frozen=True)
class Job:
    model: str
    output: int
    effort: Effort
    rows: Array
    check: bool
    is_short: bool


class Service:
    def __init__(self, models: Mapping[str, Model]) -> None:
        self.models = models
        self._outputs = {name: model.output_position() for name, model in models.items()}
        self._explainer = lru_cache(max(_EXPLAINERS_KEPT, len(models)))(self._new_explainer)
        self._defaults = {name: self._explainer(name, output) for name, output in self._outputs.items()}
        self._ready: tuple[tuple[str, int, int | None], ...] = ()  # replaced whole, as two threads write it
        for name, model in models.items():  # so that the first request finds its designs ready
            self.answer([Job(name, self._outputs[name], Effort(), model.trial_rows(1), False, False)])

    def _new_explainer(self, name: str, output: int) -> Explainer:
        return self.models[name].explainer(output)

    def describe(self, name: str) -> dict[str, Any]:
        model, explainer = self.models[name], self._defaults[name]
        return {
            "name": name,
            "features": model.schema.names,
            "categories": {column.name: column.levels for column in model.schema.columns if column.levels},
            "outputs": model.outputs,
            "output": explainer.output,
            "scale": explainer.scale,
            "background_rows": explainer.references,
            "default_budget": explainer.default_budget,
            "example": {"rows": [model.example()]},
        }

    def prepare(self, name: str, body: bytes) -> Job:
        request, model = ExplainRequest.parse(body), self.models[name]
        rows = model.schema.encode_records(request.rows)
        output = self._outputs[name] if request.output is None else choose_output(model.outputs, request.output)
        effort, default = Effort(request.method, request.budget, request.precision, request.seed), self._defaults[name]
        if effort.limit(default.default_budget) > default.default_budget and effort.budget is None:
            affordable = min(effort.limit(default.default_budget), MAX_BUDGET, MAX_WORK // len(rows))
            effort = replace(effort, budget=affordable)
        work = len(rows) * effort.limit(default.default_budget)
        if work > MAX_WORK:
            raise HardmodeError(f"rows × budget is {work:,}, over the limit of {MAX_WORK:,}. Send fewer rows.")
        # A new budget takes seconds to set up, which must not hold up the short requests.
        is_usual = effort.method == "dpp" and not request.check and (name, output, effort.budget) in self._ready
        return Job(name, output, effort, rows, request.check, is_usual and work <= _SHORT_WORK)

    def answer(self, jobs: Sequence[Job]) -> list[Reply]:
        """One job's failure is its own reply, and touches no other."""
        alike = defaultdict(list)
        for index, job in enumerate(jobs):
            alike[job.model, job.output, job.effort, job.check and index + 1].append(index)
        replies: dict[int, Reply] = {}
        for indices in alike.values():
            try:
                replies.update(zip(indices, self._answer_alike([jobs[index] for index in indices]), strict=True))
            except HardmodeError as error:
                replies |= {index: error if len(indices) == 1 else self.answer([jobs[index]])[0] for index in indices}
        return [replies[index] for index in range(len(jobs))]

    def _answer_alike(self, jobs: list[Job]) -> list[dict[str, Any]]:
        explainer = self._explainer(jobs[0].model, jobs[0].output)
        explanation = explainer.explain(np.concatenate([job.rows for job in jobs]), **asdict(jobs[0].effort))
        if (setting := (jobs[0].model, jobs[0].output, jobs[0].effort.budget)) not in self._ready:
            self._ready = (setting, *self._ready)[: _BUDGETS_REMEMBERED * len(self.models)]
        if jobs[0].check:
            explanation = replace(explanation, check=explainer.check(explanation))
        ends = np.cumsum([len(job.rows) for job in jobs])
        return [explanation.to_json(slice(end - len(job.rows), end)) for job, end in zip(jobs, ends, strict=True)]
