"""The endpoint's requests and replies, and their limits."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...runtime.errors import HardmodeError
from ..estimation import MAX_SEED
from ..explanation import Check

MAX_ROWS = 1000
MAX_BUDGET = 2_000_000
MAX_WORK = 20_000_000  # rows × budget


class ExplainRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    rows: list[dict[str, Any]] = Field(
        min_length=1, max_length=MAX_ROWS, fail_fast=True, description="Every feature of the model; null if missing."
    )
    method: Literal["dpp", "l-ensemble", "uniform", "exact", "tree"] = "dpp"
    budget: int | None = Field(None, ge=1, le=MAX_BUDGET, description="Model rows for each explained row.")
    precision: float | None = Field(None, gt=0, description="Stop once every standard error is at most this.")
    output: str | None = Field(None, max_length=1000, description="One of the model's outputs.")
    seed: int = Field(0, ge=0, le=MAX_SEED)
    check: bool = Field(False, description="Compare the first rows with shap.")

    @classmethod
    def parse(cls, body: bytes) -> ExplainRequest:
        """pydantic's parser bounds the nesting. The message never echoes the input, which JSON might not hold."""
        try:
            return cls.model_validate_json(body)
        except ValidationError as error:
            first = error.errors(include_input=False, include_url=False)[0]
            place = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:60]}" for part in first["loc"])
            raise HardmodeError(f"{place.removeprefix('.') or 'body'}: {first['msg']}.") from None


class ExplainReply(BaseModel):
    features: list[str]
    values: list[list[float]] = Field(description="Rows × features.")
    stderr: list[list[float]] = Field(description="A 95% interval is the value ± 1.96 of these.")
    base_value: float
    predictions: list[float] = Field(description="The base value plus each row's values.")
    output: str
    scale: str
    method: str = Field(description="exact, where the budget allowed enumeration.")
    evaluations: list[int] = Field(description="Model rows used for each row.")
    background_rows: int
    check: Check | None = None


class Problem(BaseModel):
    detail: str
