"""Mixtures of experts as people write them in JAX, and programs that only resemble them."""

# REQUIRES: jax
# RUN: %python %s

import jax
import jax.numpy as jnp
import numpy as np
from support.jax_export import export
from support.routing import assert_mixture, assert_results, fuse
from support.runner import optimize

D, F, E = 32, 16, 4
random = np.random.default_rng(0)


def normal(*shape):
    return random.standard_normal(shape, np.float32) / 2


# Each gather treats those beyond 0 to E - 1 in its own way.
INDICES = np.array([[0, 3], [2, 2], [-1, 1], [E, 0], [1, -E - 1], [3, 2]], np.int32)
T, K = INDICES.shape
ARGUMENTS = [normal(T, D), INDICES, normal(T, K), normal(E, D, F), normal(E, D, F), normal(E, F, D)]


def project(x, matrices):
    return jnp.einsum("...d,...kdf->...kf", x, matrices)


def hidden(x, gate, value):
    return jax.nn.silu(project(x, gate)) * project(x, value)


def each(x, gate, value, down):
    return jnp.einsum("...kf,...kfd->...kd", hidden(x, gate, value), down)


def combine(results, weights):
    return jnp.einsum("...kd,...k->...d", results, weights)


def indexed(x, indices, weights, *stacks):
    return combine(each(x, *(stack[indices] for stack in stacks)), weights)


def taken(x, indices, weights, *stacks):
    results = each(x, *(jnp.take(stack, indices, axis=0) for stack in stacks))
    return (results * weights[..., None]).sum(1)


def mapped(x, indices, weights, gate, value, down):
    def expert(x, e):
        return (jax.nn.silu(x @ gate[e]) * (x @ value[e])) @ down[e]

    return jax.vmap(lambda x, i, w: w @ jax.vmap(expert, (None, 0))(x, i))(x, indices, weights)


def in_one_einsum(x, indices, weights, gate, value, down):
    units = hidden(x, gate[indices], value[indices]) * weights[..., None]
    return jnp.einsum("tkf,tkfd->td", units, down[indices])


def one_token(x, indices, weights, *stacks):
    return indexed(x[0], indices[0], weights[0], *stacks)


def sequences(x, indices, weights, *stacks):
    return indexed(*(a.reshape(2, T // 2, -1) for a in [x, indices, weights]), *stacks)


def packed_with_biases(x, indices, weights, packed, bias, down):
    both = project(x, packed[indices]) + bias[indices]
    units = jax.nn.gelu(both[..., F:]) * both[..., :F]
    return x + combine(jnp.einsum("tkf,tkfd->tkd", units, down[indices]), weights)


def packed_by_view(x, indices, weights, packed, down):
    both = jnp.einsum("td,tkdnf->tknf", x, packed[indices])
    units = jax.nn.silu(both[:, :, 0]) * both[:, :, 1]
    return combine(jnp.einsum("tkf,tkfd->tkd", units, down[indices]), weights)


def decode(codes, scales):
    return codes * scales.repeat(16, -2)


def ungated(x, weights, up, down):
    return combine(jnp.einsum("tkf,tkfd->tkd", jax.nn.relu(project(x, up)), down), weights)


def decoded_then_gathered(x, indices, weights, codes, scales, down):
    return ungated(x, weights, decode(codes, scales)[indices], down[indices])


def gathered_then_decoded(x, indices, weights, codes, scales, down):
    return ungated(x, weights, decode(codes[indices], scales[indices]), down[indices])


def masked(x, indices, weights, *stacks):
    return indexed(x, indices, jnp.where(indices < E, weights, 0), *stacks)


def routed(x, gate, value, down):
    # StableHLO's lowering leaves `top_k` as it is, so one expert is taken from each group.
    scores = jax.nn.softmax(x @ down[:, 0].T).reshape(T, K, -1)
    indices = scores.argmax(-1) + jnp.arange(0, E, E // K)
    return indexed(x, indices, scores.max(-1), gate, value, down)


def also_returned(x, indices, weights, *stacks):
    results = each(x, *(stack[indices] for stack in stacks))
    return combine(results, weights), results


def normalized(x, indices, weights, *stacks):
    results = each(x, *(stack[indices] for stack in stacks))
    return combine(results / (results * results).sum(-1, keepdims=True), weights)


def summed_over_tokens(x, indices, weights, *stacks):
    return (each(x, *(stack[indices] for stack in stacks)) * weights[..., None]).sum(0)


def largest(x, indices, weights, *stacks):
    return (each(x, *(stack[indices] for stack in stacks)) * weights[..., None]).max(1)


def scaled_input(x, indices, weights, gate, value, down):
    rows = x[:, None] * weights[..., None]
    g, v = (jnp.einsum("tkd,tkdf->tkf", rows, stack[indices]) for stack in [gate, value])
    return jnp.einsum("tkf,tkfd->tkd", jax.nn.silu(g) * v, down[indices]).sum(1)


def other_bias(x, indices, weights, gate, value, down):
    results = each(x, gate[indices], value[indices], down[indices])
    return combine(results + down[:, 0][indices[:, ::-1]], weights)


def other_indices(x, indices, weights, gate, value, down):
    return combine(each(x, gate[indices], value[indices], down[indices[:, ::-1]]), weights)


def other_clamp(x, indices, weights, gate, value, down):
    clipped = jnp.take(down, indices, axis=0, mode="clip")
    return combine(each(x, gate[indices], value[indices], clipped), weights)


def scaled_matrix(x, indices, weights, gate, value, down):
    scaled = gate[indices] * weights[..., None, None]
    return combine(each(x, scaled, value[indices], down[indices]), weights)


def projected(x, indices, weights, gate):
    return combine(project(x, gate[indices]), weights)


def chained(x, indices, weights, gate, down):
    return combine(jnp.einsum("tkf,tkfd->tkd", project(x, gate[indices]), down[indices]), weights)


def check(function, judge, arguments=ARGUMENTS):
    print(function.__name__, flush=True)
    program = export(function, arguments)
    judge(program)
    wanted = jax.tree.leaves(function(*map(jnp.asarray, arguments)))
    assert_results(program, arguments, *wanted)
    return program, wanted


def mixture(choices, *expected, **options):
    return lambda program: assert_mixture(program, choices, *expected, **options)


def no_mixture(reason):
    def judge(program):
        fused, remarks = fuse(program)
        assert "glu.moe" not in fused and reason in remarks, remarks

    return judge


def unchanged(program):
    assert fuse(program) == (optimize(program), "")


for function in [indexed, taken, mapped, in_one_einsum, one_token, sequences]:
    check(function, mixture(K, "gate<in_out>(%arg", "down<in_out>(%arg"))
packed = [*ARGUMENTS[:3], normal(E, D, 2 * F), normal(E, 2 * F), ARGUMENTS[-1]]
check(packed_with_biases, mixture(K, "gate<in_out, second_half>", "per_expert_unit"), packed)
check(packed_by_view, mixture(K), [*ARGUMENTS[:3], normal(E, D, 2, F), ARGUMENTS[-1]])
check(routed, mixture(K), [ARGUMENTS[0], *ARGUMENTS[3:]])

codes = random.integers(-128, 128, (E, D, F), np.int8)
quantized = [*ARGUMENTS[:3], codes, normal(E, 2, F) / 64, ARGUMENTS[-1]]
for function in [decoded_then_gathered, gathered_then_decoded]:
    check(function, mixture(K, "gate<in_out as <si8, [<scale, group = 16>]>>(%arg3"), quantized)

check(also_returned, mixture(1, reason="the result of each choice also feeds 'func.return'"))
check(normalized, mixture(1, reason="the result of each choice also feeds a reduction"))
check(summed_over_tokens, mixture(1, reason="does not keep tokens and units apart"))
check(largest, mixture(1, reason="the result of each choice also feeds a reduction"))
check(scaled_input, mixture(1, reason="the choices of a token have different inputs"))
check(other_bias, mixture(1, reason="an operand differs for each choice and each unit", gathers=1))
check(other_indices, no_mixture("the matrices are gathered with different indices"))
check(other_clamp, no_mixture("the matrices are gathered with different indices"))
check(scaled_matrix, no_mixture("a matrix is not gathered from a stack"))

check(projected, unchanged, ARGUMENTS[:4])
check(chained, unchanged, [*ARGUMENTS[:4], ARGUMENTS[-1]])

# The masked choice reads the last expert in the program, and nothing in the op.
program, (want,) = check(masked, mixture(K))
arguments = [array.copy() for array in ARGUMENTS]
arguments[-1][E - 1] = np.nan
reaches_last = np.isin(INDICES, [E - 1, -1]).any(-1, keepdims=True)
assert_results(program, arguments, np.where(reaches_last, np.nan, want))

# Each matmul by itself reads the matrices that the gathers made.
for function in [indexed, in_one_einsum, one_token]:
    raised = optimize(export(function, ARGUMENTS), "--glu-raise-matmuls")
    assert "glu.gated_matmul" in raised and "glu.moe" not in raised, raised
    assert_results(raised, ARGUMENTS, function(*map(jnp.asarray, ARGUMENTS)))
