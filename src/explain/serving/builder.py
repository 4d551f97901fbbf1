"""The endpoint for a Serve config: `import_path: hardmode.explain.serving.builder:build`."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from ..models.loading import load_model
from .deployment import application
from .gate import QUEUE_PER_REPLICA, Rules


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")

    models: dict[str, str] = Field(min_length=1)  # sources by name, as for `hardmode serve`
    backgrounds: dict[str, str] = {}
    outputs: dict[str, str] = {}
    replicas: int = Field(default=1, ge=1)


def build(arguments: dict[str, Any]) -> Any:
    given = Arguments(**arguments)
    rules = Rules.from_environment(QUEUE_PER_REPLICA * given.replicas)
    models = {
        name: load_model(source, given.backgrounds.get(name), given.outputs.get(name))
        for name, source in given.models.items()
    }
    return application(models, rules, given.replicas)
