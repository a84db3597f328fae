"""The forward of a fused module: a kernel where that is right, and otherwise the original."""

from collections.abc import Callable
from contextlib import suppress
from types import CodeType
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.distributed._functional_collectives import AsyncCollectiveTensor
from torch.nn.modules.module import _global_forward_hooks, _global_forward_pre_hooks
from torch.overrides import _get_current_function_mode_stack
from torch.utils._device import DeviceContext

from . import _operator
from ._call import Call
from ._local import run_head, run_original, run_tail
from ._packing import list_operands
from ._parallel import sum_over_ranks
from ._reach import Transparent
from ._refusal import Refusal
from ._snapshot import Snapshot
from ._trace import Trace, fetch, fetch_whole, record, tracing_lock
from ._wrappers import find_originals, list_places


def _is_transformed() -> bool:
    """Whether PyTorch's operations mean something else than they did in the trace."""
    return (
        torch._C._is_any_autocast_enabled()
        or torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
    )


def _is_observed() -> bool:
    """Whether a tracer, a mode or a hook on all modules expects to see each operation."""
    return bool(
        _global_forward_hooks
        or _global_forward_pre_hooks
        or torch._C._is_tracing()
        or torch._C._len_torch_dispatch_stack()
        or (
            torch._C._len_torch_function_stack()
            and any(type(mode) is not DeviceContext for mode in _get_current_function_mode_stack())  # type: ignore[no-untyped-call]
        )
    )


def _is_ordinary(x: Any) -> bool:
    return type(x) is Tensor and x.layout == torch.strided and not x.is_nested


#: By the variant of the inputs. None stands for the original forward.
_Calls = dict[object, Call | None]


class FusedForward(Transparent):
    """Stands in a module's `forward` attribute. The module's class and parts do not change."""

    def __init__(self, module: nn.Module, reference: Trace) -> None:
        self._module = module
        self._reference = reference
        self._state: tuple[Snapshot, _Calls] | None = None
        # torch.compile would pin a method to this object, and compile equal layers one by one.
        self._describe = torch.compiler.assume_constant_result(  # type: ignore[no-untyped-call]
            lambda variant: self._describe_call(variant)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return FusedForward, (self._module, self._reference)

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        """The original, which also gives `inspect.signature` its answer."""
        original: Callable[..., Any] = type(self._module).forward.__get__(self._module)
        return original

    @property
    def __code__(self) -> CodeType:
        """torch.export expects a forward to have one."""
        return self.__wrapped__.__code__

    def assume_unchanged(self) -> None:
        """Saves the first call a trace, for a module that was traced just as it is now."""
        with suppress(Refusal):
            call = Call(self._module, self._reference)
            self._state = Snapshot(self._module), {self._reference.input.variant: call}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        input = self._reference.input
        if len(args) == input.count and not kwargs and not _is_transformed():
            if torch.compiler.is_dynamo_compiling():
                return self._call_in_graph(args)
            tracks_gradients = torch.is_grad_enabled()
            if type(args[0]) is AsyncCollectiveTensor and not args[0].requires_grad:
                args = args[0].wait(), *args[1:]
            if (
                all(map(_is_ordinary, args))
                and not (tracks_gradients and any(x.requires_grad for x in args))
                and not _is_observed()
                and (calls := self._refresh()) is not None
                and (variant := input.classify(args))
                and (call := self._find_call(calls, variant))
                and not (tracks_gradients and self._yields_to_autograd(call.list_weights()))
            ):
                return call.run(args)
        return type(self._module).forward(self._module, *args, **kwargs)

    def _yields_to_autograd(self, tensors: list[Tensor]) -> bool:
        return self._reference.sharding.bias_follows or any(x.requires_grad for x in tensors)

    def _refresh(self) -> _Calls | None:
        """The calls that hold for the module as it is now. The others let go of their weights."""
        state = self._state
        if state is None or not state[0].is_current():
            self._state = None
            try:
                state = self._state = Snapshot(self._module), {}
            except Refusal:
                return None
        return state[1]

    def _find_call(self, calls: _Calls, variant: object) -> Call | None:
        if variant not in calls:
            calls[variant] = self._make_call(variant)
        return calls[variant]

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _make_call(self, variant: object) -> Call | None:
        try:
            with tracing_lock:
                trace = record(self._module, self._reference.input)
                if (trace.digest, trace.sharding) != (
                    self._reference.digest,
                    self._reference.sharding,
                ):
                    return None
                if variant != trace.input.variant:
                    trace = record(self._module, trace.input.vary(variant))
                return Call(self._module, trace)
        except Refusal:
            return None

    def _describe_call(self, variant: object) -> tuple[object, ...] | None:
        if _global_forward_hooks or _global_forward_pre_hooks or (calls := self._refresh()) is None:
            return None
        call = self._find_call(calls, variant)
        return (call.key, call.trace.weights, call.panels) if call else None

    def _call_in_graph(self, inputs: tuple[Any, ...]) -> Tensor:
        module, sharding = self._module, self._reference.sharding
        is_plain = not torch.compiler.is_exporting() and all(_is_ordinary(x) for x in inputs)
        variant = self._reference.input.classify(inputs) if is_plain else None
        description = self._describe(variant) if variant else None
        if description is None:
            return run_original(module, *inputs)
        digest, paths, panels = description
        tensors = [*inputs, *(fetch_whole(module, path) for path in paths)]
        if torch.is_grad_enabled() and self._yields_to_autograd(tensors):
            return run_original(module, *inputs)
        # Tracing the forward makes torch.compile guard all that it reads, so that any change
        # brings us here again. These operations are dead, and get removed.
        head = run_head(module, sharding, inputs)
        operands = [*inputs[1:], *list_operands([fetch(module, path) for path in paths], panels)]
        result: Tensor = _operator.run(
            inputs[0], operands, digest, bool(panels), head.shape, head.dtype
        )
        if not sharding.rows:
            return result
        total = sum_over_ranks(result, module, sharding)
        return run_tail(module, sharding, inputs, total)


def install(module: nn.Module, forward: FusedForward) -> None:
    for owner, name in find_originals(module) or [(module, "forward")]:
        setattr(owner, name, forward)


def uninstall(module: nn.Module) -> None:
    if isinstance(vars(module).get("forward"), FusedForward):
        del module.forward
    # Somebody may have wrapped the forward since, and keep ours in another attribute.
    for owner, name in [*((module, name) for name in vars(module)), *list_places(module)]:
        if isinstance(forward := getattr(owner, name), FusedForward):
            setattr(owner, name, forward.__wrapped__)
