"""Records the operations of a forward, without data and for any number of tokens.

Recording takes milliseconds and exporting most of a second. Modules with equal traces share one
export, and a module whose trace is still the same still computes the same.
"""

import hashlib
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import SymInt, Tensor, nn
from torch._functorch import config as functorch_config
from torch._subclasses import FakeTensor, FakeTensorMode, fake_tensor
from torch._subclasses.functional_tensor import FunctionalTensorMode, dispatch_functionalize
from torch.distributed.tensor import DTensor
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode, ShapeEnv
from torch.nn.modules.module import _global_forward_hooks, _global_forward_pre_hooks
from torch.nn.utils import parametrize
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from . import _experts
from ._frozen import FrozenWeight
from ._local import collect_into, localize, run_head, run_original, run_tail
from ._parallel import Sharding, find_sharding, local
from ._reach import Transparent
from ._refusal import Refusal, first_line
from ._snapshot import Snapshot
from .export import Substitution, with_weights_as_arguments
from .inputs import MAX_RANK, InputType

_NEEDS_DATA = "its forward depends on the values in a tensor or on the number of tokens"

#: PyTorch's tracing keeps state in globals.
tracing_lock = threading.RLock()


class Misfit(Refusal):
    """The forward does not take this input; it may take another."""


@dataclass(frozen=True)
class Trace:
    input: InputType
    #: Of the operations, their constants and the types of their operands.
    digest: str
    #: The attribute paths of the tensors that it reads, in the order of their first use.
    weights: tuple[str, ...]
    sharding: Sharding


def fetch(module: nn.Module, path: str) -> Tensor:
    """Of a sharded tensor, this rank's part."""
    return local(fetch_whole(module, path))


def fetch_whole(module: nn.Module, path: str) -> Tensor:
    value: Any = module
    for name in path.split("."):
        value = getattr(value, name)
    tensor: Tensor = value
    return tensor


@contextmanager
def plain_inference(device: torch.device) -> Iterator[None]:
    """The conditions under which a kernel stands for a forward, whatever the caller's are."""
    with (
        torch.inference_mode(False),
        torch.no_grad(),
        torch.autocast(device.type, enabled=False),
        # The first call may come while torch.compile is tracing the model.
        torch._guards.tracing(None),
    ):
        yield


@contextmanager
def _silenced(logger: logging.Logger) -> Iterator[None]:
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


@cache
def _symbolic_tokens() -> tuple[ShapeEnv, FakeTensorMode, list[SymInt]]:
    """Sizes with no value, so that a branch on one raises. Reuse lets PyTorch's caches hit."""
    shapes = ShapeEnv()
    with shapes.ignore_fresh_unbacked_symbols():
        tokens = [shapes.create_unbacked_symint() for _ in range(MAX_RANK)]
    for size in tokens:
        shapes.constrain_symbol_range(size.node.expr, 0, 2**62)
    # Otherwise a forward could hand a null pointer to a kernel of its own.
    with functorch_config.patch(fake_tensor_allow_unsafe_data_ptr_access=False):
        return shapes, FakeTensorMode(shape_env=shapes), tokens


def list_tensors(module: nn.Module) -> dict[str, Tensor]:
    """Parameters, buffers and plain attributes, by their paths."""
    return {
        f"{prefix}.{name}".lstrip("."): value
        for prefix, part in module.named_modules()
        for name, value in (part._parameters | part._buffers | vars(part)).items()
        if isinstance(value, Tensor)
    }


class _Recorder(TorchDispatchMode):
    def __init__(self, module: nn.Module, inputs: Sequence[Tensor]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.lines: list[str] = []
        self.weights: dict[str, Tensor] = {}
        self._paths = {id(tensor): path for path, tensor in list_tensors(module).items()}
        self._inputs = inputs
        # Holding each tensor keeps its id its own.
        self._numbers: dict[int, tuple[int, Tensor]] = {}
        for each in inputs:
            self.describe(each)

    def describe(self, tensor: Tensor) -> str:
        if not isinstance(tensor, FakeTensor):
            with torch._C._DisableTorchDispatch():
                return f"{tensor.tolist()}:{tensor.dtype}"
        number, _ = self._numbers.setdefault(id(tensor), (len(self._numbers), tensor))
        return f"%{number}:{tensor.dtype}{list(tensor.shape)}"

    def stand_in(self, tensor: Tensor) -> Tensor:
        if isinstance(tensor, FakeTensor):
            return tensor
        if (path := self._paths.get(id(tensor))) is None:
            raise Refusal("it reads a tensor that is not an attribute of it or of its parts")
        if path not in self.weights:
            if isinstance(tensor, DTensor):
                raise Refusal(f"{path} is sharded, and its forward gets it as a DTensor")
            if type(tensor) not in (Tensor, nn.Parameter) and not isinstance(tensor, FrozenWeight):
                raise Refusal(f"{path} is a {type(tensor).__name__}")
            if tensor.layout != torch.strided:
                raise Refusal(f"{path} has the layout {tensor.layout}")
            if tensor.device != self._inputs[0].device:
                raise Refusal("its tensors are on more than one device")
            self.weights[path] = torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device)
        return self.weights[path]

    def wrote_to_operand(self) -> bool:
        return any(tensor._version for tensor in [*self._inputs, *self.weights.values()])

    def _needs_data(self, op: Any, args: Any) -> bool:
        if op is torch.ops.aten.index.Tensor and len(self._inputs) > 1:
            # This gathers the experts. Only with a mask does its size depend on values.
            return any(each is not None and each.itemsize == 1 for each in args[1])
        tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        return not tags.isdisjoint(op.tags)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if "attention" in str(op):
            raise Refusal("it holds attention")
        if torch.Tag.nondeterministic_seeded in op.tags:
            raise Refusal(f"its forward calls {op}, which draws random numbers")
        if self._needs_data(op, args):
            raise Refusal(_NEEDS_DATA)
        result = op(*args, **(kwargs or {}))
        if op.namespace != "prim":
            self.lines.append(f"{op}{tree_map_only(Tensor, self.describe, (args, kwargs, result))}")
        return result


def _refuse_hooks(module: nn.Module) -> None:
    """Hooks on `module` itself run around its forward, so they stand in no kernel's way."""
    if _global_forward_hooks or _global_forward_pre_hooks:
        raise Refusal("a global forward hook is registered")
    for name, part in module.named_modules():
        if name and (part._forward_hooks or part._forward_pre_hooks):
            raise Refusal(f"{name} has a forward hook")
        if name and not isinstance(vars(part).get("forward", Transparent()), Transparent):
            raise Refusal(f"the forward of {name} was replaced")


def _run(module: nn.Module, input: InputType) -> _Recorder:
    shapes, fake_mode, tokens = _symbolic_tokens()
    try:
        # PyTorch would log a traceback for each input that was a wrong guess.
        with plain_inference(input.device), _silenced(fake_tensor.log), fake_mode:
            inputs = input.empty(tokens)
            with _Recorder(module, inputs) as recorder, Substitution(recorder.stand_in):
                result = run_original(module, *inputs)
    except Refusal:
        raise
    except GuardOnDataDependentSymNode as fault:
        raise Misfit(_NEEDS_DATA) from fault
    except Exception as fault:  # Other people's code may raise anything.
        arguments = "one tensor" if input.count == 1 else "tokens and their routes"
        raise Misfit(f"its forward fails on {arguments}: {first_line(fault)}") from fault
    finally:
        # What a forward has asserted of the sizes must not hold for the next.
        if shapes.replacements or shapes.num_deferred_runtime_asserts:
            _symbolic_tokens.cache_clear()
    if shapes.replacements:
        raise Misfit("its forward takes only a fixed number of tokens")
    if not isinstance(result, Tensor):
        raise Refusal(f"its forward returns a {type(result).__name__}, not one tensor")
    if recorder.wrote_to_operand():
        raise Refusal("its forward writes to its input or to a weight")
    recorder.lines.append(recorder.describe(result))
    return recorder  # type: ignore[no-any-return]


def record(module: nn.Module, input: InputType) -> Trace:
    if parametrize._cache_enabled and any(map(parametrize.is_parametrized, module.modules())):
        # The cache would keep a tensor with no data, and hand it to the original forward.
        raise Refusal("its parametrizations are being cached")
    if _experts.has_implementations(module):
        _experts.refuse_foreign_implementation(module)
    sharding, terms = find_sharding(module), list[Tensor]()
    twin = localize(module, sharding, collect_into(terms))
    _refuse_hooks(twin)
    with tracing_lock, Snapshot(twin).refusing_changes():
        recorder = _run(twin, input)
    if sharding.rows and len(terms) != 1:
        raise Refusal(f"it needs {len(terms)} sums over the ranks, unlike a block")
    operands = map(recorder.describe, [*recorder.weights.values(), *terms])
    digest = hashlib.sha256("\n".join([str(input), *operands, *recorder.lines]).encode())
    return Trace(input, digest.hexdigest(), tuple(recorder.weights), sharding)


def record_tail(module: nn.Module, trace: Trace) -> Callable[..., Tensor]:
    """What follows the sum over the ranks, as a function of that sum, the input and the weights."""
    weights = [fetch(module, path) for path in trace.weights]
    head = with_weights_as_arguments(lambda x: run_head(module, trace.sharding, [x]), weights)
    tail = with_weights_as_arguments(
        lambda total, x: run_tail(module, trace.sharding, [x], total), weights
    )
    _, fake_mode, tokens = _symbolic_tokens()
    with tracing_lock, plain_inference(trace.input.device), fake_mode:
        arguments = trace.input.empty(tokens)
        arguments += [torch.empty(w.shape, dtype=w.dtype, device=w.device) for w in weights]
        # An operation that works in place would never count as dead.
        graph = make_fx(dispatch_functionalize(tail, FunctionalTensorMode()))(
            head(*arguments), *arguments
        )
    graph.graph.eliminate_dead_code()
    graph.recompile()
    return graph.forward
