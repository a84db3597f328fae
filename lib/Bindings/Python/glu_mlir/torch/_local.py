"""What a kernel stands for: a module's forward on this rank, in a form that can be traced.

That is the forward of a shallow copy, so neither the module nor its config changes. torch.compile
can follow the copying, and so guards the module's own attributes.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from . import _experts
from ._parallel import Sharding, local
from ._reach import Transparent
from ._wrappers import find_wrapper, inside_wrapper

#: Stands for the sum over the ranks.
Reduce = Callable[[Tensor], Tensor]


def _copy(module: nn.Module, **attributes: object) -> nn.Module:
    twin = object.__new__(type(module))
    twin.__dict__.update(module.__dict__)
    twin.__dict__.pop("forward", None)
    twin.__dict__.update(attributes)
    return twin


def _replace(module: nn.Module, path: str, make: Callable[[Any], nn.Module]) -> nn.Module:
    """A copy of `module` and of the parts on the way to `path`, with another part there."""
    name, _, rest = path.partition(".")
    parts: dict[str, Any] = dict(module._modules)
    parts[name] = _replace(parts[name], rest, make) if rest else make(parts[name])
    return _copy(module, _modules=parts)


def _take_shard(part: nn.Module, **attributes: object) -> nn.Module:
    shards = {
        name: each if each is None else local(each) for name, each in part._parameters.items()
    }
    return _copy(part, _parameters=shards, _forward_hooks={}, _forward_pre_hooks={}, **attributes)


class _RowsForward(Transparent):
    def __init__(self, part: Any, bias_follows: bool, reduce: Reduce) -> None:
        self._shard: Any = _take_shard(part)
        self._ranks = part.weight.device_mesh.size()
        self._bias_follows = bias_follows
        self._reduce = reduce

    def __call__(self, hidden: Tensor) -> Tensor:
        term = linear(hidden, self._shard.weight)
        bias: Tensor = self._shard.bias
        if self._bias_follows:
            return self._reduce(term) + bias
        return self._reduce(term if bias is None else term + bias / self._ranks)


def localize(
    module: nn.Module,
    sharding: Sharding,
    reduce: Reduce,
    implementation: _experts.Implementation = "batched_mm",
) -> nn.Module:
    """`module` itself, unless it is sharded or has experts."""
    # Under torch.compile, the wrapper is what has called us.
    if not torch.compiler.is_dynamo_compiling() and find_wrapper(module):
        with torch.no_grad(), inside_wrapper(module):
            module = _copy(module, _parameters=dict(module._parameters))
    if _experts.has_implementations(module):
        module = _copy(module, **_experts.choose(module, implementation))
    for path in sharding.columns:
        module = _replace(module, path, _take_shard)
    if sharding.rows:
        module = _replace(
            module,
            sharding.rows,
            lambda part: _take_shard(
                part, forward=_RowsForward(part, sharding.bias_follows, reduce)
            ),
        )
    return module


def run_original(module: nn.Module, *inputs: Tensor) -> Tensor:
    result: Tensor = type(module).forward(module, *inputs)
    return result


def collect_into(partial_sums: list[Tensor]) -> Reduce:
    def reduce(partial_sum: Tensor) -> Tensor:
        partial_sums.append(partial_sum)
        return partial_sum.clone()

    return reduce


def run_head(
    module: nn.Module,
    sharding: Sharding,
    inputs: Sequence[Tensor],
    implementation: _experts.Implementation = "batched_mm",
) -> Tensor:
    """What a kernel computes: this rank's term of the sum over the ranks, or else the result."""
    terms: list[Tensor] = []
    result = run_original(localize(module, sharding, collect_into(terms), implementation), *inputs)
    return terms[0] if terms else result


def run_tail(
    module: nn.Module, sharding: Sharding, inputs: Sequence[Tensor], total: Tensor
) -> Tensor:
    """The result, given the sum over the ranks. For tracers, which drop what leads to the sum."""
    return run_original(localize(module, sharding, lambda _: total), *inputs)
