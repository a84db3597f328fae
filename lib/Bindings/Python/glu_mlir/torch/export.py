"""Exports PyTorch code through torch-mlir, so that the IR computes what PyTorch does."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch._decomp import get_decompositions
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only
from torch_mlir import fx
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

aten = torch.ops.aten


class ExportError(Exception):
    """PyTorch exported the code, but the IR would not stand for it."""


class Substitution(TorchFunctionMode):
    """Replaces each tensor on its way into an operation. No module changes."""

    def __init__(self, replace: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self._replace = replace

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = tree_map_only(Tensor, self._replace, (args, kwargs or {}))
        return func(*args, **kwargs)


def with_weights_as_arguments(
    function: Callable[..., Tensor], weights: Sequence[Tensor]
) -> Callable[..., Tensor]:
    """A function of the inputs and of a stand-in for each of `weights`, to keep them out of IR."""

    def call(*arguments: Tensor) -> Tensor:
        count = len(arguments) - len(weights)
        stand_ins = dict(zip(map(id, weights), arguments[count:], strict=True))
        with Substitution(lambda tensor: stand_ins.get(id(tensor), tensor)):
            return function(*arguments[:count])

    return call


def _clamp(
    x: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None
) -> Tensor:
    for bound, is_beyond in [(min, torch.lt), (max, torch.gt)]:
        if isinstance(bound, Tensor):
            x = torch.where(is_beyond(x, bound) | (bound != bound), bound, x)
        elif bound is not None:
            # torch-mlir would compare with a Python float in f64.
            limit = x.new_full((), bound, dtype=torch.result_type(x, bound))
            x = torch.where(is_beyond(x, limit), limit, x)
    return x


def _choose_decompositions(dynamic_dims: int) -> dict[Any, Callable[..., Any]]:
    # torch-mlir's own tanh GELU has 0.7977 for sqrt(2/pi), and its clamp turns NaN into the bound.
    table: dict[Any, Callable[..., Any]] = get_decomposition_table() | get_decompositions(
        [aten.gelu]
    )
    for overload in ["default", "Tensor"]:
        table[getattr(aten.clamp, overload)] = _clamp
        table[getattr(aten.clamp_min, overload)] = _clamp
        table[getattr(aten.clamp_max, overload)] = lambda x, max: _clamp(x, max=max)
    if dynamic_dims > 1:
        # These would flatten the tokens, and torch-mlir cannot split two dynamic sizes again.
        del table[aten.linear.default], table[aten.matmul.default]
    return table


class _Function(nn.Module):
    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Tensor) -> object:
        return self.function(*inputs)


def export(
    function: Callable[..., object],
    inputs: Sequence[Tensor],
    dynamic_dims: Sequence[int] = (),
    output_type: str = "linalg-on-tensors",
    dynamic_inputs: int = 1,
    decompositions: Mapping[Any, Callable[..., Any]] = {},
) -> str:
    """The text of a module with the function `main`.

    The first `dynamic_inputs` have `dynamic_dims`, and all other sizes are static.
    """
    dynamic = [dict.fromkeys(dynamic_dims, torch.export.Dim.DYNAMIC)] * dynamic_inputs
    with torch.no_grad():
        program = torch.export.export(
            _Function(function),
            tuple(inputs),
            dynamic_shapes=((*dynamic, *[None] * len(inputs[dynamic_inputs:])),),
            strict=False,
        )
        table = {**_choose_decompositions(len(dynamic_dims)), **decompositions}
        text = str(
            fx.export_and_import(program, output_type=output_type, decomposition_table=table)
        )
    if extension := re.search(r"tm_tensor\.\w+", text):
        raise ExportError(f"torch-mlir leaves {extension[0]}, which is not upstream MLIR")
    return text
