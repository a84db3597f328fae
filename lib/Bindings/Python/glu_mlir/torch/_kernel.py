"""Compiles each distinct trace once, and checks the result against PyTorch."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import torch
from torch import Tensor, nn

from .. import CompileError, compile
from ._local import run_head
from ._packing import Packing
from ._program import Program, import_program, read_weights
from ._refusal import Refusal, first_line
from ._trace import Trace, plain_inference, record_tail, tracing_lock
from .inputs import RoutedInputType

# Rounding stays far below these, even with TF32, and an export that is wrong far above.
_TOLERANCE = {torch.bfloat16: 6e-2, torch.float16: 1e-2}
_DEFAULT_TOLERANCE = 5e-3


def choose_target(device: torch.device) -> str:
    if device.type == "cpu":
        return "native"
    if device.type != "cuda" or torch.version.hip:
        raise Refusal(f"there are no kernels for its device, {device}")
    capability = torch.cuda.get_device_capability(device)
    if capability < (8, 0):
        raise Refusal("its GPU has a compute capability below 8.0")
    return "sm_90a" if capability == (9, 0) else "sm_80"


def _call_on_gpu(function: Callable[..., Tensor], x: Tensor, *others: Tensor) -> Tensor:
    # A kernel launches in the current context, and a model may span several GPUs.
    with torch.cuda.device(x.device):
        return function(x, *others)


class Kernel:
    """What all modules with one trace share. It holds no weights."""

    def __init__(self, program: Program, device: torch.device) -> None:
        self.program = program
        self._target = choose_target(device)
        # Classes of experts with one trace may still differ in their own forwards.
        self._checked: set[type] = set()
        #: What `record_tail` gives, for a sharded block that has passed `check`.
        self.tail: Callable[..., Tensor] | None = None

    @cached_property
    def function(self) -> Callable[..., Tensor]:
        """Takes the inputs and the trace's weights."""
        function = compile(self.program.ir, target=self._target)
        return function if self._target == "native" else partial(_call_on_gpu, function)

    @cached_property
    def packing(self) -> Packing:
        if self._target != "native":
            raise Refusal("a GPU kernel has no other form of weights")
        return Packing(self.program.ir, self.program.inputs)

    def check(self, module: nn.Module, trace: Trace) -> None:
        """torch-mlir exports some programs wrongly, and assumes that no size is 1."""
        if type(module) in self._checked:
            return
        self.program.refuse_slow_ops()
        if isinstance(trace.input, RoutedInputType):
            self.program.refuse_loose_routes()
        with plain_inference(trace.input.device):
            weights = read_weights(module, trace)
            for inputs in [trace.input.sample(), trace.input.sample([1] * trace.input.rank)]:
                try:
                    actual = self.function(*inputs, *weights)
                    expected = run_head(module, trace.sharding, inputs, "eager")
                except (CompileError, RuntimeError, ValueError) as fault:
                    raise Refusal(f"a trial run fails: {first_line(fault)}") from fault
                if not _agree(actual, expected, [*inputs, *weights]):
                    raise Refusal("its export does not compute what PyTorch does")
        if trace.sharding.rows:
            self.tail = record_tail(module, trace)
        self._checked.add(type(module))


def _agree(actual: Tensor, expected: Tensor, operands: Sequence[Tensor]) -> bool:
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return False
    tolerance = max(_TOLERANCE.get(x.dtype, _DEFAULT_TOLERANCE) for x in [expected, *operands])
    scale = expected.nan_to_num(0, 0, 0).abs().max().item()
    return torch.allclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=True)


#: By the digest of their trace. For a trace that does not export, the reason.
kernels: dict[str, Kernel] = {}
_reasons: dict[str, str] = {}


def find_kernel(module: nn.Module, trace: Trace) -> Kernel:
    with tracing_lock:
        if trace.digest in _reasons:
            raise Refusal(_reasons[trace.digest])
        if trace.digest not in kernels:
            try:
                kernels[trace.digest] = Kernel(import_program(module, trace), trace.input.device)
            except Refusal as refusal:
                _reasons[trace.digest] = str(refusal)
                raise
        return kernels[trace.digest]
