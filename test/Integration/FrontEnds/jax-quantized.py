"""Dequantization as people write it in JAX. Each function runs in NumPy too, in float64."""

# REQUIRES: jax
# RUN: %python %s

from functools import partial

import jax.numpy as jnp
import ml_dtypes
import numpy as np
from support.dequantizing import assert_close, assert_left_alone, assert_quantized, fuse
from support.jax_export import export

K, N = 64, 96
random = np.random.default_rng(0)
NIBBLES = random.integers(-8, 8, (K, N)).astype(ml_dtypes.int4)
TABLE = random.standard_normal(16, np.float32)


def codes(*shape):
    return random.integers(-128, 128, shape, np.int8)


def floats(*shape):
    return random.standard_normal(shape, np.float32)


def unpack(xp, pairs, order=1):
    pairs = pairs.astype(xp.uint8)
    return xp.stack([pairs & 15, pairs >> 4][::order], 1).reshape(K, -1).astype(xp.int8)


def halves(xp, x, pairs, scale, down, down_scale):
    both = x @ ((unpack(xp, pairs) - 8) * xp.repeat(scale, 32, 0))
    return (xp.tanh(both[:, :N] / 64) * both[:, N:]) @ down.astype(x.dtype) * down_scale


def interleaved(xp, x, packed, scale, zero):
    both = x @ ((packed.astype(x.dtype) - zero) * scale / 127.5)
    return xp.tanh(both[:, ::2]) * both[:, 1::2]


def shifts_and_table(xp, x, pairs, scale):
    nibbles = pairs[:, None] >> np.int8([[0], [4]]) & 15
    return x @ (xp.asarray(TABLE)[nibbles.reshape(K, N)] * scale)


def int4(xp, x, scale):
    groups = xp.asarray(NIBBLES).astype(x.dtype).reshape(-1, 16, N) * scale[:, None]
    return x @ groups.reshape(K, N)


def square_blocks(xp, x, weight, scale):
    return (weight * xp.repeat(xp.repeat(scale, 32, 0), 32, 1)) @ x.T


def experts(xp, x, weight, scale):
    return xp.einsum("etk,enk->etn", x[:, None], weight * scale[..., None])


def exponents(xp, x, weight, exponent):
    """With a clamped index, the table has an entry for each byte."""
    numbers = xp.asarray(TABLE)[weight.astype(xp.uint8).clip(max=15)]
    return x @ (numbers * xp.exp2(exponent.astype(x.dtype) / 64))


def shuffled(xp, x, weight, scale):
    matrix = weight.transpose(1, 0, 2)[:N] * scale.T[:N, :, None]
    return x @ matrix.reshape(N, K).T


def in_bf16(xp, x, weight, scale):
    narrow = xp.bfloat16 if xp is jnp else float
    return x @ (weight.astype(narrow) * scale.astype(narrow)).astype(x.dtype)


def halves_of_groups(xp, x, pairs, scale):
    groups = pairs.reshape(-1, 16, N)
    nibbles = xp.concatenate([groups & 15, groups >> 4 & 15], 1)
    return x @ (nibbles * scale[:, None]).reshape(K, N)


def high_first(xp, x, pairs, scale):
    return x @ (unpack(xp, pairs, order=-1) * scale)


def check(function, arguments, judge, tolerance=2e-5):
    arguments = [floats(3, K), *arguments]
    fused = judge(export(partial(function, jnp), arguments))
    wide = [array.astype(float) if array.dtype == np.float32 else array for array in arguments]
    assert_close(fused, arguments, function(np, *wide), "--prepare", tolerance=tolerance)


def having(*layouts):
    return lambda program: assert_quantized(program, K * N, *layouts)


check(
    halves,
    [codes(K // 2, 2 * N), floats(2, 2 * N), codes(N, K), floats(K)],
    having(
        "gate<in_out, first_half as <ui4, [<scale, group = 32>], per_byte = 2, zero = 8>>(%arg1",
        "down<in_out as <si8, []>>(%arg3",
    ),
)
check(
    interleaved,
    [codes(K, 2 * N), floats(2 * N), floats(2 * N)],
    having("<si8, [<zero>, <scale>, <scale>]>"),
)
check(
    shifts_and_table, [codes(K // 2, N), floats()], having("<ui4, [<scale>], per_byte = 2, table")
)
check(int4, [floats(4, N)], having("<si4, [<scale, group = 16>]>"))
check(square_blocks, [codes(N, K), floats(3, 2)], having("<out_in as <si8, [<scale, group = 32>]>"))
check(experts, [codes(3, N, K), floats(3, N)], having("scf.for", "<out_in as <si8, [<scale>]>"))
check(exponents, [codes(K, N), codes(N)], having("<ui8, [<scale>], table", "math.exp"))
check(shuffled, [codes(2, 100, 32), floats(2, 100)], having("<si8, [<scale, group = 32>]>"))
check(in_bf16, [codes(K, N), floats(N)], having("<si8, [<scale>], result = bf16>"), 1e-2)
check(halves_of_groups, [codes(K // 2, N), floats(2, N)], having("<si8, [<scale, group = 32>]>"))
check(high_first, [codes(K // 2, N), floats(N)], partial(assert_left_alone, reason="low half"))

# Entry points take no ui8, so this one is not run.
arguments = [floats(3, K), codes(K // 2, N).view(np.uint8)]
program = export(lambda x, pairs: x @ unpack(jnp, pairs).astype(x.dtype), arguments)
assert "<ui4, [], per_byte = 2>" in fuse(program)[0]
