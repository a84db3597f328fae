"""The ops around a block run on a GPU too, or are refused with the reason."""

# REQUIRES: numpy, cuda-stand-in
# RUN: %{stand-in} %python %s

import os

import numpy as np
from support.runner import call, run

LAYER = """
#all = affine_map<(t, d) -> (t, d)>
#row = affine_map<(t, d) -> (t)>
#column = affine_map<(t, d) -> (d)>
!x = tensor<?x50xf32>
func.func @main(%x: !x, %w: tensor<50x50xf32>, %scale: f32)
    -> (!x, tensor<50xf32>, tensor<?xi64>, tensor<2x2xf32>, f32) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %none = arith.constant 0 : i64
  %n = tensor.dim %x, %c0 : !x
  %rows = tensor.empty(%n) : tensor<?xf32>
  %ones = linalg.fill ins(%one : f32) outs(%rows : tensor<?xf32>) -> tensor<?xf32>
  %squares = linalg.generic {indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !x) outs(%ones : tensor<?xf32>) {
  ^bb0(%a: f32, %sum: f32):
    %square = arith.mulf %a, %a : f32
    %next = arith.addf %sum, %square : f32
    linalg.yield %next : f32
  } -> tensor<?xf32>
  %empty = tensor.empty(%n) : !x
  %normed = linalg.generic {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x, %squares : !x, tensor<?xf32>) outs(%empty : !x) {
  ^bb0(%a: f32, %s: f32, %out: f32):
    %r = math.rsqrt %s : f32
    %p = arith.mulf %a, %r : f32
    %q = arith.mulf %p, %scale : f32
    linalg.yield %q : f32
  } -> !x
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !x) -> !x
  %y = linalg.matmul ins(%normed, %w : !x, tensor<50x50xf32>) outs(%zeros : !x) -> !x

  %floor = arith.constant dense<-9.0> : tensor<50xf32>
  %largest = linalg.reduce {arith.maximumf} ins(%x : !x) outs(%floor : tensor<50xf32>) dimensions = [0]

  %places = tensor.empty(%n) : tensor<?xi64>
  %unset = linalg.fill ins(%none : i64) outs(%places : tensor<?xi64>) -> tensor<?xi64>
  %last = linalg.generic {indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !x) outs(%unset : tensor<?xi64>) {
  ^bb0(%a: f32, %before: i64):
    %d = linalg.index 1 : index
    %here = arith.index_cast %d : index to i64
    %positive = arith.cmpf ogt, %a, %zero : f32
    %place = arith.select %positive, %here, %before : i64
    linalg.yield %place : i64
  } -> tensor<?xi64>

  %table = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %changed = tensor.insert %scale into %table[%c0, %c0] : tensor<2x2xf32>
  %twice = arith.addf %scale, %scale : f32
  return %y, %largest, %last, %changed, %twice : !x, tensor<50xf32>, tensor<?xi64>, tensor<2x2xf32>, f32
}"""  # noqa: E501

rng = np.random.default_rng(0)
w = rng.standard_normal((50, 50)).astype(np.float32)
for target, tokens in [("sm_80", 45), ("sm_90a", 45), ("sm_90a", 0)]:
    x = rng.standard_normal((tokens, 50)).astype(np.float32)
    wanted = [
        3 * x / np.sqrt(1 + (x * x).sum(1, keepdims=True)) @ w,
        x.max(0, initial=-9),
        np.where(x > 0, np.arange(50), 0).max(1),
        [[3, 2], [3, 4]],
        6,
    ]
    results = run(LAYER, [x, w, np.float32(3)], f"--target={target}", results=5)
    for got, want in zip(results, wanted, strict=True):
        np.testing.assert_allclose(got, want, atol=1e-5)

# Panels are made for CPUs, but a program that has them still runs.
PANELS = """
func.func @main(%x: tensor<9x50xf32>, %w: tensor<50x50xf32>) -> tensor<9x25xf32> {
  %room = tensor.empty() : tensor<2x17x16x3xf32>
  %p = glu.pack <out_in, odd>(%w : tensor<50x50xf32>) outs(%room : tensor<2x17x16x3xf32>)
      -> tensor<2x17x16x3xf32>
  %init = tensor.empty() : tensor<9x25xf32>
  %y = glu.gated_matmul %x : tensor<9x50xf32> gate<panels of [50, 25]>(%p : tensor<2x17x16x3xf32>)
      outs(%init : tensor<9x25xf32>) hidden {
  ^bb0(%g: f32):
    glu.yield %g : f32
  } -> tensor<9x25xf32>
  return %y : tensor<9x25xf32>
}"""
(got,) = run(PANELS, [w[:9], w], "--target=sm_80")
np.testing.assert_allclose(got, w[:9] @ w[1::2].T, atol=1e-4)

# An index is checked on the device.
GATHER = """
func.func @main(%x: tensor<50xf32>, %i: tensor<2xi64>) -> tensor<2xf32> {
  %init = tensor.empty() : tensor<2xf32>
  %y = linalg.map ins(%i : tensor<2xi64>) outs(%init : tensor<2xf32>) (%n: i64, %out: f32) {
    %at = arith.index_cast %n : i64 to index
    %element = tensor.extract %x[%at] : tensor<50xf32>
    linalg.yield %element : f32
  }
  return %y : tensor<2xf32>
}"""
(got,) = run(GATHER, [w[0], np.array([49, 3])], "--target=sm_80")
np.testing.assert_array_equal(got, w[0, [49, 3]])
with np.testing.assert_raises_regex(AssertionError, "device-side assert triggered"):
    run(GATHER, [w[0], np.array([50, 3])], "--target=sm_80")


def refused(message, body):
    program = f"func.func @main(%x: tensor<4xf32>, %i: tensor<4xindex>) -> tensor<4xf32> {{{body}}}"
    done = call("glu-compile", "-", "--target=sm_80", "--emit=ptx", stdin=program)
    assert done.returncode == 1 and message in done.stderr and not done.stdout, done.stderr


refused(
    "the host would read or write the contents of a tensor",
    """%c0 = arith.constant 0 : index
    %first = tensor.extract %x[%c0] : tensor<4xf32>
    %y = linalg.fill ins(%first : f32) outs(%x : tensor<4xf32>) -> tensor<4xf32>
    return %y : tensor<4xf32>""",
)
refused(
    "at most 16 MiB of constants",
    """%table = arith.constant dense_resource<__elided__> : tensor<4x5000000xf32>
    %y = linalg.reduce {arith.addf} ins(%table : tensor<4x5000000xf32>) outs(%x : tensor<4xf32>)
        dimensions = [1]
    return %y : tensor<4xf32>""",
)
os.environ["CUDA_ROOT"] = os.devnull
refused(
    "needs __nv_sinf of CUDA's libdevice",
    "%y = math.sin %x : tensor<4xf32> return %y : tensor<4xf32>",
)

done = call("glu-opt", "--glu-to-nvvm", stdin=PANELS.replace("@main", "@gluCudaLaunch"))
assert done.returncode == 1 and "reserved for the launcher" in done.stderr, done.stderr
