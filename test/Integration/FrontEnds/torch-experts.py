"""The experts of transformers and other PyTorch spellings, through torch-mlir."""

# REQUIRES: glu_mlir, torch_mlir, transformers
# RUN: %python %s

import torch
from glu_mlir.torch.export import export
from support.raises import raises
from support.routing import assert_mixture, assert_results
from support.runner import TOLERANCES, optimize, run
from torch.nn.functional import embedding, silu
from torch.overrides import TorchFunctionMode
from transformers import AutoConfig
from transformers.models.deepseek_v3.modeling_deepseek_v3 import DeepseekV3MoE
from transformers.models.gpt_oss.modeling_gpt_oss import GptOssMLP
from transformers.models.mixtral.modeling_mixtral import MixtralSparseMoeBlock
from transformers.models.qwen3_moe.modeling_qwen3_moe import Qwen3MoeSparseMoeBlock

D, F, E = 32, 48, 6
BLOCKS = {
    "mixtral": MixtralSparseMoeBlock,
    "qwen3_moe": Qwen3MoeSparseMoeBlock,
    "deepseek_v3": DeepseekV3MoE,
    "gpt_oss": GptOssMLP,
}
HALVES = ["gate<out_in, first_half>(%arg3", "down<out_in>(%arg4"]
INTERLEAVED = ["gate<in_out, even>(%arg3", f"tensor<{E}x{D}xbf16> per_expert_unit"]
torch.manual_seed(0)
torch.set_grad_enabled(False)


def build(family, choices=2):
    config = AutoConfig.for_model(
        family,
        hidden_size=D,
        intermediate_size=F,
        moe_intermediate_size=F,
        num_local_experts=E,
        n_routed_experts=E,
        num_experts_per_tok=choices,
        n_group=2,
        topk_group=1,
        experts_implementation="batched_mm",
    )
    block = BLOCKS[family](config).eval()
    for parameter in block.parameters():
        parameter.normal_(std=0.4)
    return block


def arrays(tensors):
    return [(t.float() if t.is_floating_point() else t).numpy() for t in tensors]


def draw_tokens(count, choices, lowest=0, limit=E):
    indices = torch.randint(lowest, limit, (count, choices))
    return [torch.randn(count, D), indices, torch.rand(count, choices)]


def check_experts(family, type, tokens, *expected, choices=2, is_parallel=False):
    """`tokens` is None for a dynamic number of them."""
    print(family, type, tokens, choices, is_parallel, flush=True)
    dtype = {"f32": torch.float32, "bf16": torch.bfloat16}[type]
    experts = build(family, choices).experts.to(dtype)
    experts._is_expert_parallel = is_parallel
    names, stacks = zip(*experts.named_parameters(), strict=True)

    def function(x, indices, weights, *stacks):
        parameters = dict(zip(names, stacks, strict=True))
        return torch.func.functional_call(experts, parameters, (x, indices, weights))

    def draw(count):
        x, *routing = draw_tokens(count, choices, -E, E + 2 * is_parallel)
        return [x.to(dtype), *routing, *stacks]

    program = export(function, draw(tokens or 3), () if tokens else (0,), dynamic_inputs=3)
    fused = assert_mixture(program, choices, *expected)
    assert "glu.moe %arg0" in fused or tokens == choices == 1, fused
    assert "arith.truncf %in" not in fused, fused
    inputs = draw(tokens or 11)
    want = function(*inputs).float().numpy()
    assert_results(fused, arrays(inputs), want, tolerance=TOLERANCES[type])


check_experts("mixtral", "f32", None, *HALVES)
check_experts("mixtral", "bf16", 1, *HALVES)
check_experts("mixtral", "f32", None, *HALVES, choices=1)
check_experts("qwen3_moe", "bf16", None, *HALVES, choices=3, is_parallel=True)
check_experts("qwen3_moe", "f32", 1, *HALVES, choices=1)
check_experts("deepseek_v3", "f32", 7, *HALVES, is_parallel=True)
check_experts("gpt_oss", "bf16", None, *INTERLEAVED)
check_experts("gpt_oss", "bf16", 1, *INTERLEAVED, is_parallel=True)


print("deepseek_v3 with its shared expert", flush=True)
deepseek = build("deepseek_v3")


def with_shared(x, indices, weights):
    return deepseek.experts(x, indices, weights) + deepseek.shared_experts(x)


fused = assert_mixture(export(with_shared, draw_tokens(3, 2), (0,), dynamic_inputs=3), 2)
assert fused.count("glu.ffn") == 1 and "matmul" not in fused, fused
inputs = draw_tokens(11, 2)
assert_results(fused, arrays(inputs), with_shared(*inputs).numpy())


class TopkByArgmax(TorchFunctionMode):
    """torch-mlir's own `topk` is a `tm_tensor.sort`, which is not upstream MLIR."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        return (self.topk if func in (torch.topk, torch.Tensor.topk) else func)(
            *args, **kwargs or {}
        )

    @staticmethod
    def topk(scores, k, dim=-1, sorted=True):
        best = []
        for _ in range(k):
            best.append(scores.max(dim, keepdim=True))
            is_best = best[-1].indices == torch.arange(scores.shape[dim])
            scores = scores.masked_fill(is_best, -torch.inf)
        return tuple(torch.cat(each, dim) for each in zip(*best, strict=True))


for family, dynamic_dims in [("mixtral", (1,)), ("qwen3_moe", ()), ("gpt_oss", (1,))]:
    print(family, "with its router", flush=True)
    block = build(family)

    def whole(x, block=block):
        with TopkByArgmax():
            result = block(x)
        return result[0] if isinstance(result, tuple) else result

    x = torch.randn(1, 9, D)
    fused = assert_mixture(export(whole, [x], dynamic_dims), 2)
    assert_results(fused, [x.numpy()], whole(x).numpy())


def index(stack, indices):
    return stack[indices]


def select(stack, indices):
    return stack.index_select(0, indices.flatten()).unflatten(0, indices.shape)


def embed(stack, indices):
    return embedding(indices, stack.flatten(1)).unflatten(-1, stack.shape[1:])


def hidden(x, gate, value):
    g, v = (torch.einsum("td,tkfd->tkf", x, matrices) for matrices in [gate, value])
    return silu(g) * v


def sum_last(x, weights, gate, value, down):
    results = torch.einsum("tkf,tkdf->tkd", hidden(x, gate, value), down)
    return torch.einsum("tkd,tk->td", results, weights)


def sum_in_down(x, weights, gate, value, down):
    return torch.einsum("tkf,tkdf->td", hidden(x, gate, value) * weights[..., None], down)


def by_matmul(x, weights, gate, value, down):
    x = x[:, None, :, None]
    return ((down @ (silu(gate @ x) * (value @ x))).squeeze(-1) * weights[..., None]).sum(1)


def check_spelling(block, gather, tokens, choices=2):
    print(block.__name__, gather.__name__, tokens, choices, flush=True)

    def function(x, indices, weights, *stacks):
        return block(x, weights, *(gather(stack, indices) for stack in stacks))

    stacks = [torch.randn(E, *shape) / 4 for shape in [(F, D), (F, D), (D, F)]]
    inputs = [*draw_tokens(tokens or 5, choices), *stacks]
    program = export(function, inputs, () if tokens else (0,), dynamic_inputs=3)
    fused = assert_mixture(program, choices)
    want = function(*inputs).numpy()
    assert_results(fused, arrays(inputs), want)
    assert_results(optimize(program, "--glu-raise-matmuls"), arrays(inputs), want)
    return program, fused, inputs


check_spelling(sum_last, index, None)
check_spelling(sum_last, select, 1)
check_spelling(sum_in_down, index, None, choices=3)
check_spelling(sum_in_down, index, 1)
check_spelling(by_matmul, index, 5)
program, fused, inputs = check_spelling(sum_last, embed, 5)

# The op fails where the embedding's assert did, even with a weight of zero.
assert "cf.assert" in program and "cf.assert" not in fused, fused
inputs[1][2, 1], inputs[2][2, 1] = E, 0
with raises(AssertionError, "index is out of range"):
    run(fused, arrays(inputs))
