"""The experts of one layer of Qwen3-30B-A3B, as transformers, fuse_ and a bare kernel run them."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import glu_mlir
import torch
from glu_bench.suite import QWEN3_30B_A3B
from glu_mlir.torch import fuse_
from glu_mlir.torch.export import export, with_weights_as_arguments
from torch import Tensor, nn
from transformers import Qwen3MoeConfig
from transformers.models.qwen3_moe.modeling_qwen3_moe import Qwen3MoeExperts

from .timing import race, whole
from .workloads import PROMPT_TOKENS

WIDTH, HIDDEN, EXPERTS, CHOICES = QWEN3_30B_A3B
IMPLEMENTATIONS = ["eager", "grouped_mm"]
_MATRICES = {"gate_up_proj": (2 * HIDDEN, WIDTH), "down_proj": (WIDTH, HIDDEN)}
_ROUTES = 64


def _make_experts(implementation: str, state: dict[str, Tensor]) -> nn.Module:
    config = Qwen3MoeConfig(
        hidden_size=WIDTH,
        moe_intermediate_size=HIDDEN,
        num_experts=EXPERTS,
        num_experts_per_tok=CHOICES,
    )
    config._experts_implementation = implementation
    with torch.device("meta"):
        experts: nn.Module = Qwen3MoeExperts(config)  # type: ignore[no-untyped-call, unused-ignore]
    experts.load_state_dict(state, assign=True)
    return experts.eval()


def _make_contestants() -> dict[str, Callable[..., object]]:
    # All start from the same memory, since a layer takes 1.2 GB.
    state = {
        name: torch.randn(shape).div(32).bfloat16().repeat(EXPERTS, 1, 1)
        for name, shape in _MATRICES.items()
    }
    contestants: dict[str, Callable[..., object]] = {
        name: _make_experts(name, state) for name in IMPLEMENTATIONS
    }
    gathering, stacks = _make_experts("batched_mm", state), list(state.values())
    function = with_weights_as_arguments(gathering, list(gathering.parameters()))
    ir = export(function, [*_draw_inputs(2), *stacks], dynamic_dims=[0], dynamic_inputs=3)
    for label, freeze in {"fuse_": False, "freeze": True}.items():
        contestants[label] = experts = _make_experts("eager", state)
        if not (report := fuse_(experts, freeze=freeze)).fused:
            raise RuntimeError(report)
        contestants[f"{label}, bare kernel"] = glu_mlir.compile(ir, prepare=freeze).bind(*stacks)
    return contestants


def _draw_inputs(tokens: int) -> tuple[Tensor, Tensor, Tensor]:
    weights, chosen = torch.rand(tokens, EXPERTS).topk(CHOICES)
    return torch.randn(tokens, WIDTH).bfloat16(), chosen, weights.bfloat16()


def _call_on_next(experts: Callable[..., object], inputs: Iterator[tuple[Tensor, ...]]) -> None:
    experts(*next(inputs))


def measure(seconds: float) -> Iterator[list[str]]:
    """For each contestant, its time at one token and at a prompt, beside transformers' best."""
    contestants, columns = _make_contestants(), []
    for tokens in [1, PROMPT_TOKENS]:
        # Each call takes other experts, as in a model, where no cache would still hold them.
        inputs = itertools.cycle([_draw_inputs(tokens) for _ in range(_ROUTES)])
        laps = {k: whole(partial(_call_on_next, each, inputs)) for k, each in contestants.items()}
        times = race(laps, seconds / 2)
        best = min(times[label] for label in IMPLEMENTATIONS)
        columns.append([f"{time * 1e3:.2f} ms, {best / time:.2f}x" for time in times.values()])
    return map(list, zip(contestants, *columns, strict=True))
