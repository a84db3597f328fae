"""The forward of a fused module: a kernel where that is right, and otherwise the original."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from types import CodeType
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.nn.modules.module import _global_forward_hooks, _global_forward_pre_hooks
from torch.overrides import _get_current_function_mode_stack
from torch.utils._device import DeviceContext

from . import _operator
from ._frozen import FrozenWeight
from ._kernel import find_kernel, kernels
from ._packing import list_operands
from ._quantized_kernel import list_encodings, specialize
from ._reach import Transparent
from ._refusal import Refusal
from ._snapshot import Snapshot
from ._trace import MAX_RANK, Trace, fetch, record, run_original, tracing_lock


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


class _Call:
    """A kernel with one module's weights, for inputs of one rank."""

    def __init__(self, module: nn.Module, trace: Trace) -> None:
        find_kernel(module, trace).check(module, trace)
        self.trace = trace
        self.weights = [fetch(module, path) for path in trace.weights]
        self.key = specialize(trace.digest, list_encodings(self.weights))
        kernel = kernels[self.key]
        self.panels: tuple[tuple[int, int], ...] = ()
        self.function = kernel.function
        if any(isinstance(weight, FrozenWeight) for weight in self.weights):
            kernel.packing.check(self.weights)
            self.function, self.panels = kernel.packing.function, tuple(kernel.packing.panels)
        self.operands = list_operands(self.weights, self.panels)


#: By the rank of the input. None stands for the original forward.
_Calls = dict[int, _Call | None]


class FusedForward(Transparent):
    """Stands in a module's `forward` attribute. The module's class and parts do not change."""

    def __init__(self, module: nn.Module, reference: Trace) -> None:
        self._module = module
        self._reference = reference
        self._state: tuple[Snapshot, _Calls] | None = None
        # torch.compile would pin a method to this object, and compile equal layers one by one.
        self._describe = torch.compiler.assume_constant_result(  # type: ignore[no-untyped-call]
            lambda rank: self._describe_call(rank)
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
            call = _Call(self._module, self._reference)
            self._state = Snapshot(self._module), {self._reference.input.rank: call}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and not kwargs and not _is_transformed():
            x = args[0]
            if torch.compiler.is_dynamo_compiling():
                return self._call_in_graph(x)
            tracks_gradients = torch.is_grad_enabled()
            if (
                _is_ordinary(x)
                and not (tracks_gradients and x.requires_grad)
                and not _is_observed()
                and (calls := self._refresh()) is not None
                and self._fits(x)
                and (call := self._find_call(calls, x.dim()))
                and not (tracks_gradients and any(w.requires_grad for w in call.weights))
            ):
                return call.function(x, *call.operands)
        return type(self._module).forward(self._module, *args, **kwargs)

    def _fits(self, x: Tensor) -> bool:
        input = self._reference.input
        shape = x.shape
        return (
            (len(shape) == input.rank or (input.axis == -1 and 0 < len(shape) <= MAX_RANK))
            and shape[input.axis] == input.width
            and x.dtype == input.dtype
            and x.device == input.device
        )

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

    def _find_call(self, calls: _Calls, rank: int) -> _Call | None:
        if rank not in calls:
            calls[rank] = self._make_call(rank)
        return calls[rank]

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _make_call(self, rank: int) -> _Call | None:
        try:
            with tracing_lock:
                trace = record(self._module, self._reference.input)
                if trace.digest != self._reference.digest:
                    return None
                if rank != trace.input.rank:
                    trace = record(self._module, replace(trace.input, rank=rank))
                return _Call(self._module, trace)
        except Refusal:
            return None

    def _describe_call(self, rank: int) -> tuple[object, ...] | None:
        if _global_forward_hooks or _global_forward_pre_hooks or (calls := self._refresh()) is None:
            return None
        call = self._find_call(calls, rank)
        return (call.key, call.trace.weights, call.panels) if call else None

    def _call_in_graph(self, x: Any) -> Tensor:
        # Tracing the original makes torch.compile guard all that it reads, so that any change
        # brings us here again. If the kernel runs, these operations are dead and get removed.
        original = run_original(self._module, x)
        if torch.compiler.is_exporting() or not _is_ordinary(x) or not self._fits(x):
            return original
        description = self._describe(x.dim())
        if description is None or original.requires_grad:
            return original
        digest, paths, panels = description
        operands = list_operands([fetch(self._module, path) for path in paths], panels)
        result: Tensor = _operator.run(
            x, operands, digest, bool(panels), original.shape, original.dtype
        )
        return result
