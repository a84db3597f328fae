"""Compact weights keep every bit, and a block gives the same bits with and without them."""

# REQUIRES: numpy, ml_dtypes
# RUN: %python %s

import platform

import numpy as np
from support.blocks import Block, typed, write
from support.runner import optimize, run
from support.tracing import DTYPES

TARGETS = ["native", "x86-64-v3"] if platform.machine() == "x86_64" else ["native"]
# A multiple of every target's lanes.
WIDTH = 48
rng = np.random.default_rng(0)


def bell(*shape):
    return (rng.standard_normal(shape) / 20).astype(DTYPES["bf16"])


def bits(array):
    return array.view(f"u{array.itemsize}")


def round_trip(matrix, element, depth, order, target):
    """What a compact copy of `matrix` expands to, and whether it was encoded."""
    units, features = matrix.shape
    panels, steps, padded = -(-units // WIDTH), -(-features // depth), -(-features // 8) * 8
    stored = matrix if order == "out_in" else matrix.T
    source = f"tensor<{stored.shape[0]}x{stored.shape[1]}x{element}>"
    compact = f"tensor<{panels}x{padded // depth + 1}x{WIDTH}x{depth}x{element}>"
    plain = f"tensor<{panels}x{steps}x{WIDTH}x{depth}x{element}>"
    # Files hold integers, so that no conversion touches a NaN.
    word = f"i{matrix.itemsize * 8}"
    source_bits, compact_bits, plain_bits = (
        type.replace(element, word) for type in [source, compact, plain]
    )
    program = f"""func.func @main(%bits: {source_bits}) -> ({compact_bits}, {plain_bits}) {{
      %w = arith.bitcast %bits : {source_bits} to {source}
      %0 = tensor.empty() : {compact}
      %1 = glu.pack <{order}>(%w : {source}) compact outs(%0 : {compact}) -> {compact}
      %2 = tensor.empty() : {plain}
      %3 = glu.pack <compact of [{features}, {units}]>(%1 : {compact})
          outs(%2 : {plain}) -> {plain}
      %4 = arith.bitcast %1 : {compact} to {compact_bits}
      %5 = arith.bitcast %3 : {plain} to {plain_bits}
      return %4, %5 : {compact_bits}, {plain_bits}
    }}"""
    integers = stored.view(f"i{matrix.itemsize}")
    buffer, got = run(program, [integers], f"--target={target}", "--threads=3", results=2)
    tag = buffer.ravel()[panels * padded * WIDTH :].view(np.int32)[0]
    return bits(got).swapaxes(1, 2).reshape(panels * WIDTH, -1)[:units, :features], tag >= 0


every_pattern = bell(2100, 1001)
bits(every_pattern)[:64, -512:] = np.arange(1 << 15).reshape(64, 512) * 2
bits(every_pattern)[-80:-16, -512:] = np.arange(1 << 15).reshape(64, 512) * 2 + 1
# The smallest of a window, which look like the mark of an exception.
marks = bell(96, 512)
bits(marks)[:, 8:16] = (bits(marks) & 0x7F00).max() - 0x700
one_true_f32 = bell(96, 512).astype(np.float32)
one_true_f32[95, 510] = 0.1
noise = rng.integers(0, 1 << 16, (96, 512), np.uint16).view(DTYPES["bf16"])

for target in TARGETS:
    for matrix, depth, order, is_encoded in [
        (every_pattern, 2, "out_in", True),
        (every_pattern, 1, "in_out", True),
        ((bits(every_pattern).astype(np.uint32) << 16).view(np.float32), 1, "out_in", True),
        (marks, 2, "in_out", True),
        (one_true_f32, 1, "out_in", False),
        (noise, 2, "out_in", False),
    ]:
        element = "f32" if matrix.itemsize == 4 else "bf16"
        got, was_encoded = round_trip(matrix, element, depth, order, target)
        np.testing.assert_array_equal(got, bits(matrix))
        assert was_encoded == is_encoded, (target, element, depth, order)


def with_rare_values(features, units):
    matrix = bell(features, units).astype(float)
    matrix.ravel()[rng.integers(matrix.size, size=40)] *= 2.0 ** rng.choice([-60, -20, 6], 40)
    return matrix


for tokens, type, target, is_trained in [
    (1, "bf16", "native", True),
    (3, "f32", "native", True),
    (7, "bf16", "native", True),
    (43, "f32", "native", False),
    (300, "bf16", "native", True),
    (2, "f32", TARGETS[-1], True),
    (21, "bf16", TARGETS[-1], True),
]:
    data = {name: with_rare_values(523, 523) for name in ["gate", "value", "down"] * is_trained}
    block = Block((tokens,), 523, 523, 523, lambda g, v: g * v, dynamic=True, data=data)
    vars(block).update(typed(type))
    program, arguments, _ = write(block, "glu")
    assert optimize(program, "--glu-pack").count("<compact of") == 3
    flags = ["--prepare", f"--target={target}", "--threads=3"]
    (compact,), (plain,) = (run(program, arguments, *flags, f"--compact={on}") for on in [1, 0])
    assert compact.any() and compact.tobytes() == plain.tobytes(), (tokens, type, target)
