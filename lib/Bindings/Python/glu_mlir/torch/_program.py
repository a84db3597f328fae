"""Exports a module, and asks the compiler what it finds there."""

import re
from dataclasses import dataclass
from functools import partial

from torch import Tensor, nn

from .. import CompileError, optimize
from ._frozen import FrozenWeight
from ._refusal import Refusal, first_line
from ._trace import Trace, fetch, plain_inference, run_original, tracing_lock
from .export import export, with_weights_as_arguments

_PIPELINE = "glu-fuse,glu-raise-matmuls,canonicalize"
_METRIC = re.compile(r"(\w+)=([^,]*)")
# These would become plain loops, or a kernel call for each head of an attention.
_SLOW_OPS = re.compile(r"scf\.for\b|linalg\.\w*(conv|pooling|matmul|matvec|vecmat)\w*")


@dataclass(frozen=True)
class Program:
    """A function of the input and of the trace's weights, with its blocks raised to glu ops."""

    ir: str
    #: Such as `SwiGLU ?x576 -> 1536 -> 576`, for each op with two projections and a gate.
    gates: list[str]
    #: What stood in the way of each near miss.
    obstacles: list[str]

    @property
    def is_whole(self) -> bool:
        """Whether a gate's op includes the down projection."""
        return any(gate.count("->") == 2 for gate in self.gates)

    def describe(self) -> str:
        return " and ".join(self.gates) or "Linear"

    def refuse_slow_ops(self) -> None:
        if op := _SLOW_OPS.search(self.ir):
            raise Refusal(f"it also needs {op[0]}, which PyTorch runs faster")


def read_weights(module: nn.Module, trace: Trace) -> list[Tensor]:
    weights = [fetch(module, path) for path in trace.weights]
    return [(w.read() if isinstance(w, FrozenWeight) else w).detach().contiguous() for w in weights]


def _export(module: nn.Module, trace: Trace) -> str:
    weights = [fetch(module, path) for path in trace.weights]
    function = with_weights_as_arguments(partial(run_original, module), weights)
    try:
        with tracing_lock, plain_inference(trace.input.device):
            inputs = [trace.input.sample(), *read_weights(module, trace)]
            return export(function, inputs, trace.input.token_dims)
    except Exception as fault:  # Exporters raise anything.
        raise Refusal(f"it does not export: {first_line(fault)}") from fault


def import_program(module: nn.Module, trace: Trace) -> Program:
    try:
        result = optimize(_export(module, trace), _PIPELINE)
    except CompileError as fault:
        raise Refusal(f"its export is not valid: {first_line(fault)}") from fault
    remarks = [remark for remark in result.remarks if remark.category == "glu-fuse"]
    blocks = [dict(_METRIC.findall(each.message)) for each in remarks if each.kind == "passed"]
    gates = [
        f"{block['Variant']} {block['Sizes']}" for block in blocks if block["Variant"] != "FFN"
    ]
    obstacles = dict.fromkeys(each.message for each in remarks if each.kind == "missed")
    return Program(result.ir, gates, list(obstacles))
