"""Guesses from its weights what a module takes."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import nn

Size = TypeVar("Size")

_MAX_WIDTHS = 4
# Sequences, rows, then channels first as for a convolution, and video.
_RANKS_AND_AXES = [(3, -1), (2, -1), (3, 1), (4, 1), (5, -1)]


@dataclass(frozen=True)
class InputType:
    """A tensor with `width` features along `axis`. Its other dimensions count tokens."""

    rank: int
    axis: int
    width: int
    dtype: torch.dtype
    device: torch.device

    @property
    def token_dims(self) -> list[int]:
        return [dim for dim in range(self.rank) if dim != self.axis % self.rank]

    def shape(self, tokens: Sequence[Size]) -> list[Size | int]:
        """Takes the sizes of the token dimensions from the front of `tokens`."""
        sizes: list[Size | int] = [*tokens[: self.rank - 1]]
        sizes.insert(self.axis % self.rank, self.width)
        return sizes

    def sample(self, tokens: Sequence[int] = range(2, 10)) -> torch.Tensor:
        """Random values, drawn without disturbing the user's generator."""
        generator = torch.Generator().manual_seed(0)
        values = torch.randn(self.shape(tokens), generator=generator, device="cpu")
        return values.to(self.device, self.dtype)


def required_parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    parameters = inspect.signature(function).parameters.values()
    return [p for p in parameters if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]


def find_matrices(module: nn.Module) -> list[torch.Tensor]:
    tensors = [*module.parameters(), *module.buffers()]
    return [x for x in tensors if not nn.parameter.is_lazy(x) and x.dim() > 1]


def guess_inputs(module: nn.Module) -> Iterator[InputType]:
    """The likeliest come first."""
    matrices = find_matrices(module)
    features = dict.fromkeys(
        (width, matrix.dtype, matrix.device)
        for matrix in matrices
        for width in (matrix.shape[1], matrix.shape[0], matrix.shape[-1])
        if width > 1
    )
    for width, dtype, device in list(features)[:_MAX_WIDTHS]:
        for rank, axis in _RANKS_AND_AXES:
            yield InputType(rank, axis, width, dtype, device)
