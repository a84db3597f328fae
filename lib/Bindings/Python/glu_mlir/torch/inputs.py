"""Guesses from its weights what a module takes."""

import inspect
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeVar

import torch
from torch import Tensor, nn

from ._parallel import local

Size = TypeVar("Size")

MAX_RANK = 8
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

    #: How many tensors the forward takes.
    count: ClassVar[int] = 1

    @property
    def token_dims(self) -> list[int]:
        return [dim for dim in range(self.rank) if dim != self.axis % self.rank]

    def shape(self, tokens: Sequence[Size]) -> list[Size | int]:
        """Takes the sizes of the token dimensions from the front of `tokens`."""
        sizes: list[Size | int] = [*tokens[: self.rank - 1]]
        sizes.insert(self.axis % self.rank, self.width)
        return sizes

    def empty(self, tokens: Sequence[Any]) -> list[Tensor]:
        return [torch.empty(self.shape(tokens), dtype=self.dtype, device=self.device)]

    def sample(self, tokens: Sequence[int] = range(2, 10)) -> list[Tensor]:
        """Random values, drawn without disturbing the user's generator."""
        generator = torch.Generator().manual_seed(0)
        return [each.copy_(self._draw(each, generator)) for each in self.empty(tokens)]

    def _draw(self, like: Tensor, generator: torch.Generator) -> Tensor:
        return torch.randn(like.shape, generator=generator, device="cpu")

    @property
    def variant(self) -> Any:
        """What may differ between the calls of one block. Each variant has its own kernel."""
        return self.rank

    def vary(self, variant: Any) -> Self:
        return replace(self, rank=variant)

    def classify(self, inputs: Sequence[Tensor]) -> Any:
        """The variant of `inputs`, or None if they differ from this type in more than that."""
        x = inputs[0]
        shape = x.shape
        rank = len(shape)
        fits = (
            (rank == self.rank or (self.axis == -1 and 0 < rank <= MAX_RANK))
            and shape[self.axis] == self.width
            and x.dtype == self.dtype
            and x.device == self.device
        )
        return rank if fits else None


@dataclass(frozen=True)
class RoutedInputType(InputType):
    """Rows of tokens, the indices of the experts that each has chosen, and their weights."""

    experts: int
    choices: int
    index_dtype: torch.dtype
    weight_dtype: torch.dtype

    count: ClassVar[int] = 3

    def empty(self, tokens: Sequence[Any]) -> list[Tensor]:
        return super().empty(tokens) + [
            torch.empty(tokens[0], self.choices, dtype=dtype, device=self.device)
            for dtype in [self.index_dtype, self.weight_dtype]
        ]

    def _draw(self, like: Tensor, generator: torch.Generator) -> Tensor:
        if like.is_floating_point():
            return super()._draw(like, generator)
        return torch.randint(self.experts, like.shape, generator=generator, device="cpu")

    @property
    def variant(self) -> Any:
        return self.choices, self.index_dtype, self.weight_dtype

    def vary(self, variant: Any) -> Self:
        choices, index_dtype, weight_dtype = variant
        return replace(self, choices=choices, index_dtype=index_dtype, weight_dtype=weight_dtype)

    def classify(self, inputs: Sequence[Tensor]) -> Any:
        x, indices, weights = inputs
        shape = indices.shape
        fits = (
            super().classify(inputs) == len(shape) == 2
            and shape == weights.shape
            and shape[0] == x.shape[0]
            and shape[1] > 0
            and indices.device == weights.device == self.device
        )
        # This also keeps torch.compile from making the number of choices dynamic.
        return (operator.index(shape[1]), indices.dtype, weights.dtype) if fits else None


def required_parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    parameters = inspect.signature(function).parameters.values()
    return [p for p in parameters if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]


def find_matrices(module: nn.Module) -> list[torch.Tensor]:
    tensors = [*module.parameters(), *module.buffers()]
    return [x for x in tensors if not nn.parameter.is_lazy(x) and x.dim() > 1]


def guess_routed_inputs(module: nn.Module) -> Iterator[RoutedInputType]:
    """For a module that has stacks of matrices itself, and can take three tensors."""
    stacks = [each for each in module.parameters(recurse=False) if _is_stack(each)]
    if len(stacks) < 2 or not _can_take(module, RoutedInputType.count):
        return
    first = stacks[0]
    # A wrong guess only costs the first call a compilation.
    choices = getattr(getattr(module, "config", None), "num_experts_per_tok", None)
    choices = choices if isinstance(choices, int) and choices > 0 else 2
    experts, *widths = local(first).shape
    for width in dict.fromkeys(reversed(widths)):
        yield RoutedInputType(
            2, -1, width, first.dtype, first.device, experts, choices, torch.int64, first.dtype
        )


def _is_stack(tensor: Tensor) -> bool:
    return not nn.parameter.is_lazy(tensor) and tensor.dim() == 3


def _can_take(module: nn.Module, count: int) -> bool:
    try:
        inspect.signature(type(module).forward).bind(module, *[None] * count)
    except TypeError:
        return False
    return True


def guess_inputs(module: nn.Module) -> Iterator[InputType]:
    """The likeliest come first."""
    matrices = map(local, find_matrices(module))
    features = dict.fromkeys(
        (width, matrix.dtype, matrix.device)
        for matrix in matrices
        for width in (matrix.shape[1], matrix.shape[0], matrix.shape[-1])
        if width > 1
    )
    for width, dtype, device in list(features)[:_MAX_WIDTHS]:
        for rank, axis in _RANKS_AND_AXES:
            yield InputType(rank, axis, width, dtype, device)
