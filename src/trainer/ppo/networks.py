"""The layers of the built-in actor and critic."""

from collections.abc import Sequence
from itertools import pairwise
from math import prod, sqrt

import torch
from torch import Tensor, nn

Layers = list[tuple[Tensor, Tensor]]
Image = tuple[int, Sequence[int]]  # where it starts in a flat observation, and its height, width and channels

MIN_CONVOLVED_SIDE = 12  # a smaller image is cheaper, and learnt as well, as plain numbers
_POOLED_SIDE = 12


class Perceptron(nn.Module):
    """A ReLU network whose weights stay in float32, and whose arithmetic follows the input's type.

    All layers share one parameter: on small networks, converting and updating many tensors costs more than using them.
    """

    def __init__(self, widths: list[int], output_gain: float) -> None:
        super().__init__()
        self._shapes = [(outputs, inputs) for inputs, outputs in pairwise(widths)]
        self._sizes = [size for outputs, inputs in self._shapes for size in (outputs * inputs, outputs)]
        self.weights = nn.Parameter(torch.zeros(sum(self._sizes)))
        gains = [sqrt(2)] * (len(self._shapes) - 1) + [output_gain]
        for (weight, _), gain in zip(self.layers(self.weights.data), gains, strict=True):
            nn.init.orthogonal_(weight, gain)

    def layers(self, weights: Tensor) -> Layers:
        """Views of each layer's (outputs, inputs) matrix and its biases."""
        pieces = weights.split_with_sizes(self._sizes)
        return [(pieces[2 * index].view(shape), pieces[2 * index + 1]) for index, shape in enumerate(self._shapes)]

    def scale_outputs(self, factor: float) -> None:
        for parameter in self.layers(self.weights.data)[-1]:
            parameter *= factor

    def forward(self, values: Tensor) -> Tensor:
        return through(self.layers(self.weights.to(values.dtype)), values)


def through(layers: Layers, values: Tensor) -> Tensor:
    for index, (weight, bias) in enumerate(layers):
        values = nn.functional.linear(values.relu_() if index else values, weight, bias)
    return values.float()


class ImageEncoder(nn.Module):
    """Replaces each image of a flat observation by what convolutions find in it."""

    def __init__(self, size: int, images: Sequence[Image], channels: Sequence[int]) -> None:
        super().__init__()
        self.images, self.stacks, self.width = images, nn.ModuleList(), size
        for _, (*sides, colours) in images:
            self.width -= prod(sides) * colours
            layers: list[nn.Module] = []
            for inputs, outputs in pairwise([colours, *channels]):
                layers += [nn.Conv2d(inputs, outputs, 3, stride=2, padding=1), nn.ReLU()]
                sides = [(side + 1) // 2 for side in sides]
            pool = (-(-sides[0] // _POOLED_SIDE), -(-sides[1] // _POOLED_SIDE))
            self.stacks.append(nn.Sequential(*layers, *[nn.MaxPool2d(pool)] * (max(pool) > 1), nn.Flatten()))
            self.width += channels[-1] * (sides[0] // pool[0]) * (sides[1] // pool[1])

    def forward(self, observations: Tensor) -> Tensor:
        pieces, end = [], 0
        for (start, shape), stack in zip(self.images, self.stacks, strict=True):
            pieces.append(observations[:, end:start])
            end = start + prod(shape)
            pieces.append(stack(observations[:, start:end].reshape(-1, *shape).permute(0, 3, 1, 2)))
        return torch.cat([*pieces, observations[:, end:]], dim=1)


def recall(cell: nn.GRUCell, features: Tensor, stored: Tensor, fresh: Tensor) -> Tensor:
    """The memory after each row, for rows in windows of consecutive steps. `fresh` is (windows, steps).

    A window's first row, and a fresh one, start from the memory that was stored in play. The others carry on.
    """
    features, stored = (column.unflatten(0, fresh.shape) for column in (features, stored))
    memory, memories = stored[:, 0], []
    for seen, start, is_fresh in zip(features.unbind(1), stored.unbind(1), fresh.unbind(1), strict=True):
        memory = cell(seen, torch.where(is_fresh[:, None], start, memory))
        memories.append(memory)
    return torch.stack(memories, dim=1).flatten(0, 1)
