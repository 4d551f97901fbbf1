"""Choose the arithmetic. bf16 is faster with hardware support, and several times slower without."""

import torch

from .config import TrainConfig

_MIN_BF16_MINIBATCH = 512  # below it, converting the weights costs what the products save


def cpu_has_bf16() -> bool:
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def resolve_precision(config: TrainConfig) -> TrainConfig:
    if config.precision != "auto":
        return config
    pays = cpu_has_bf16() and config.ppo.minibatch >= _MIN_BF16_MINIBATCH and not config.ppo.module
    return config.model_copy(update={"precision": "bf16" if pays else "fp32"})
