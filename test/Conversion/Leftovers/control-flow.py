"""Loops, branches, scalars and gathers around the kernels run, or fail with a message."""

# REQUIRES: numpy
# RUN: %python %s

import numpy as np
from support.runner import run

# The two tensors change places, and one is computed into a new buffer.
LOOP = """
!t = tensor<?x8xf32>
func.func @main(%x: !t, %y: !t, %w: tensor<8x8xf32>, %steps: index, %flip: i1) -> (!t, !t, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.dim %x, %c0 : !t
  %r:2 = scf.for %i = %c0 to %steps step %c1 iter_args(%a = %x, %b = %y) -> (!t, !t) {
    %empty = tensor.empty(%n) : !t
    %init = linalg.fill ins(%zero : f32) outs(%empty : !t) -> !t
    %next = linalg.matmul ins(%b, %w : !t, tensor<8x8xf32>) outs(%init : !t) -> !t
    scf.yield %next, %a : !t, !t
  }
  %first = scf.if %flip -> !t {
    %negated = arith.negf %r#0 : !t
    scf.yield %negated : !t
  } else {
    scf.yield %r#0 : !t
  }
  return %first, %r#1, %n : !t, !t, index
}"""

GATHER = """
func.func @main(%table: tensor<4xf32>, %at: tensor<index>) -> f32 {
  %i = tensor.extract %at[] : tensor<index>
  %found = tensor.extract %table[%i] : tensor<4xf32>
  return %found : f32
}"""

SIZE_FROM_DATA = """
func.func @main(%size: tensor<index>) -> tensor<?xf32> {
  %n = tensor.extract %size[] : tensor<index>
  %one = arith.constant 1.0 : f32
  %ones = tensor.splat %one[%n] : tensor<?xf32>
  return %ones : tensor<?xf32>
}"""


def assert_refused(program, arguments, message):
    try:
        run(program, arguments)
    except AssertionError as error:
        assert "exited with 1" in str(error) and message in str(error), error
    else:
        raise AssertionError(f"no error: {message}")


x, y, w = np.random.default_rng(0).standard_normal((3, 8, 8))
a, b = x, y
for _ in range(3):
    a, b = b @ w, a
for flip in [False, True]:
    first, second, tokens = run(LOOP, [x, y, w, np.array(3), np.array(flip)], results=3)
    np.testing.assert_allclose(first, -a if flip else a, rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(second, b, rtol=1e-4, atol=1e-4)
    assert tokens == 8

table = np.arange(4.0)
assert run(GATHER, [table, np.array(3)])[0] == 3
assert_refused(GATHER, [table, np.array(4)], "4:12: tensor.extract: out-of-bounds")
assert_refused(SIZE_FROM_DATA, [np.array(3)], "depends on data")
