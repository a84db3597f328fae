"""Exports a module, and asks the compiler what it finds there."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from .. import CompileError, optimize
from ._frozen import FrozenWeight
from ._local import run_head
from ._refusal import Refusal, first_line
from ._trace import Trace, fetch, plain_inference, tracing_lock
from .export import export, with_weights_as_arguments

_PIPELINE = "glu-fuse,glu-raise-matmuls,canonicalize"
_METRIC = re.compile(r"(\w+)=(.*?)(?=, \w+=|$)")
# These would become plain loops, or a kernel call for each head of an attention.
_SLOW_OPS = re.compile(r"scf\.for\b|linalg\.\w*(conv|pooling|matmul|matvec|vecmat)\w*")
_GATHER = re.compile(r"tensor\.extract\b")


@dataclass(frozen=True)
class Program:
    """A function of the inputs and of the trace's weights, with its blocks raised to glu ops."""

    ir: str
    #: How many arguments come before the weights.
    inputs: int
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

    def refuse_loose_routes(self) -> None:
        """Only glu.moe checks the indices of experts, and knows the one that means none."""
        if self.obstacles or "glu.moe" not in self.ir or _GATHER.search(self.ir):
            raise Refusal("; ".join(self.obstacles) or "it gathers by expert outside of its block")


def read_weights(module: nn.Module, trace: Trace) -> list[Tensor]:
    weights = [fetch(module, path) for path in trace.weights]
    return [(w.read() if isinstance(w, FrozenWeight) else w).detach().contiguous() for w in weights]


def _select_experts(stack: Tensor, indices: Sequence[Tensor | None]) -> Any:
    """Indexing would count a negative index from the end. This way glu.moe gets to refuse it."""
    match indices:
        case [Tensor() as experts] if experts.dim() == 1:
            return stack.index_select(0, experts)
    return NotImplemented


def _export(module: nn.Module, trace: Trace) -> str:
    weights = [fetch(module, path) for path in trace.weights]
    function = with_weights_as_arguments(lambda *x: run_head(module, trace.sharding, x), weights)
    try:
        with tracing_lock, plain_inference(trace.input.device):
            return export(
                function,
                [*trace.input.sample(), *read_weights(module, trace)],
                trace.input.token_dims,
                dynamic_inputs=trace.input.count,
                decompositions={torch.ops.aten.index.Tensor: _select_experts},
            )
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
    return Program(result.ir, trace.input.count, gates, list(obstacles))
