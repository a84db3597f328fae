"""Schedules written by hand, strided operands and thread counts do not change the result."""

# REQUIRES: numpy
# RUN: %python %s

import numpy as np
from support.runner import call, run

# Every operand is a view with NaN in its gaps.
PROGRAM = """
func.func @main(%xs: tensor<?x300xf32>, %ws: tensor<{rows}x{columns}xf32>) -> tensor<?x140xf32> {{
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.dim %xs, %c0 : tensor<?x300xf32>
  %x = tensor.extract_slice %xs[0, 1] [%n, 149] [1, 2] : tensor<?x300xf32> to tensor<?x149xf32>
  %w = tensor.extract_slice %ws[1, 0] [{size}] [2, {stride}]
      : tensor<{rows}x{columns}xf32> to {w}
  %empty = tensor.empty(%n) : tensor<?x140xf32>
  %all = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x140xf32>) -> tensor<?x140xf32>
  %init = tensor.extract_slice %all[0, 0] [%n, 70] [1, 2] : tensor<?x140xf32> to tensor<?x70xf32>
  %y = glu.gated_matmul %x : tensor<?x149xf32> gate<{order}>(%w : {w})
      outs(%init : tensor<?x70xf32>) {schedules} hidden {{
  ^bb0(%g: f32):
    glu.yield %g : f32
  }} -> tensor<?x70xf32>
  %r = tensor.insert_slice %y into %all[0, 0] [%n, 70] [1, 2]
      : tensor<?x70xf32> into tensor<?x140xf32>
  return %r : tensor<?x140xf32>
}}"""

rng = np.random.default_rng(0)
x, weight = rng.standard_normal((45, 149)), rng.standard_normal((149, 70))
wanted = np.zeros((45, 140))
wanted[:, ::2] = x @ weight
xs = np.full((45, 300), np.nan)
xs[:, 1:298:2] = x


def write(order, stride=1, tiling=None):
    matrix = weight.T if order == "out_in" else weight
    rows, columns = matrix.shape
    ws = np.full((2 * rows, stride * (columns - 1) + 1), np.nan)
    ws[1::2, ::stride] = matrix
    program = PROGRAM.format(
        rows=ws.shape[0],
        columns=ws.shape[1],
        size=f"{rows}, {columns}",
        w=f"tensor<{rows}x{columns}xf32>",
        stride=stride,
        order=order,
        schedules=f"schedules [#glu.schedule<block 20, [<{tiling}>]>]" if tiling else "",
    )
    return program, [xs, ws]


def tiling(form, tokens=3, vectors=2, depth=48, width=64):
    return f"{form}, tokens = {tokens}, vectors = {vectors}, depth = {depth}, width = {width}"


for order, direct in [("out_in", "inner"), ("in_out", "outer")]:
    for stride, choice, flags in [
        (1, tiling(direct) + ", prefetch = 48", []),
        (2, tiling(direct, tokens=7, vectors=1), []),
        (3, tiling(direct), []),
        (3, tiling("staged"), []),
        (2, tiling("staged", tokens=1, vectors=4), ["--prepare"]),
        (3, None, ["--prepare"]),
    ]:
        (got,) = run(*write(order, stride, choice), *flags)
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4)

    alone, *shared = (run(*write(order), f"--threads={n}")[0] for n in [1, 3, 16, 64])
    assert all(np.array_equal(alone, other) for other in shared)

for choice, message in [
    (tiling("outer"), "this form does not read gate, which is out_in"),
    (tiling("inner", tokens=8), "16 accumulators leave none of the 16 registers free"),
    (tiling("inner", vectors=3), "'vectors' must divide 8"),
    (tiling("inner", depth=12), "'depth' must be a multiple of 8"),
    (tiling("staged", width=24), "'width' must be a multiple of 16"),
    (tiling("staged", width=16384), "bytes of stack"),
]:
    done = call("glu-opt", "--glu-plan=target=x86-64-v3", stdin=write("out_in", 1, choice)[0])
    assert done.returncode == 1 and message in done.stderr, (choice, done.stderr)
