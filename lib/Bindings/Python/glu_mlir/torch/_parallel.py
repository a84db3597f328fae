"""Recognizes the Linears of a block that is split along its hidden units between ranks."""

from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributed.tensor import DTensor, Replicate, Shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel

from ._refusal import Refusal
from ._wrappers import find_originals, find_wrapper, read_closure

#: The layouts of a Linear's input and output.
_COLUMNS = (Replicate(), Shard(-1))
_ROWS = (Shard(-1), Replicate())


@dataclass(frozen=True)
class Sharding:
    """The paths of a module's sharded Linears."""

    #: Each takes the whole input, and gives this rank's units.
    columns: tuple[str, ...] = ()
    #: It takes this rank's units, and its product is summed over the ranks.
    rows: str = ""
    #: Whether its bias follows the sum, as under transformers without gradients. Otherwise each
    #: rank adds a share. Kernels do the same, since another rank may run the original forward.
    bias_follows: bool = False


def local(tensor: Tensor) -> Tensor:
    """This rank's shard. Outside of torch.compile, it is the same object each time."""
    if not isinstance(tensor, DTensor):
        return tensor
    return tensor.to_local() if torch.compiler.is_dynamo_compiling() else tensor._local_tensor


def _read_hook(hooks: dict[int, Any], variable: str) -> Any:
    """The function that `distribute_module` has wrapped in the only one of `hooks`."""
    match list(hooks.values()):
        case [FunctionType() as hook] if hook.__module__.startswith("torch.distributed."):
            return read_closure(hook).get(variable)
    return None


def _read_pytorch_style(linear: nn.Module) -> tuple[object, ...] | None:
    before = _read_hook(linear._forward_pre_hooks, "input_fn")
    after = _read_hook(linear._forward_hooks, "output_fn")
    if "forward" in vars(linear) or not (type(before) is type(after) is partial):
        return None
    for style, layouts in [(ColwiseParallel, _COLUMNS), (RowwiseParallel, _ROWS)]:
        input, output = ((layout,) for layout in layouts)
        if (before.func, before.args) == (style._prepare_input_fn, (input, input)) and (  # type: ignore[attr-defined]
            (after.func, after.args) == (style._prepare_output_fn, (output, True))  # type: ignore[attr-defined]
        ):
            return layouts
    return None


def _read_transformers_style(linear: nn.Module, wrapper: FunctionType) -> tuple[object, ...] | None:
    from transformers.distributed import tensor_parallel

    style: Any = read_closure(wrapper).get("self")
    if linear._forward_pre_hooks or linear._forward_hooks or not find_originals(linear):
        return None
    layouts = {
        tensor_parallel.ColwiseParallel: _COLUMNS,
        tensor_parallel.PackedColwiseParallel: _COLUMNS,
        tensor_parallel.RowwiseParallel: _ROWS,
    }.get(type(style))
    if not (layouts and style.use_local_output):
        return None
    # The packed style has no choice of layouts.
    is_packed = not hasattr(style, "output_layouts")
    return layouts if is_packed or (style.input_layouts, style.output_layouts) == layouts else None


def _read_style(name: str, part: nn.Module) -> tuple[object, ...]:
    wrapper = find_wrapper(part)
    layouts = _read_transformers_style(part, wrapper) if wrapper else _read_pytorch_style(part)
    weight = getattr(part, "weight", None)
    if not (layouts and type(part) is nn.Linear and isinstance(weight, DTensor)):
        raise Refusal(f"{name} is sharded, but is not just a column-wise or row-wise Linear")
    if not local(weight).numel():
        raise Refusal(f"this rank has no part of {name}")
    return layouts


def find_sharding(module: nn.Module) -> Sharding:
    for name, weight in module.named_parameters():
        # FSDP adds a dimension, and gathers along it for each call.
        if isinstance(weight, DTensor) and weight.device_mesh.ndim != 1:
            raise Refusal(f"{name} is sharded over a mesh of more than one dimension")
    styles = {
        name: _read_style(name, part)
        for name, part in module.named_modules()
        if name and any(isinstance(each, DTensor) for each in part._parameters.values())
    }
    rows = [name for name, layouts in styles.items() if layouts is _ROWS]
    if len(rows) > 1:
        raise Refusal(f"it needs {len(rows)} sums over the ranks, unlike a block")
    columns = tuple(name for name in styles if name not in rows)
    if not rows:
        return Sharding(columns)
    last = module.get_submodule(rows[0])
    return Sharding(columns, rows[0], last.bias is not None and find_wrapper(last) is not None)


def sum_over_ranks(partial_sum: Tensor, module: nn.Module, sharding: Sharding) -> Tensor:
    """Works in place."""
    weight: Any = module.get_submodule(sharding.rows).weight
    torch.distributed.all_reduce(partial_sum, group=weight.device_mesh.get_group())
    return partial_sum
