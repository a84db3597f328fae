"""GPU functions take their memory and their stream from the caller's array library."""

# REQUIRES: glu_mlir, cuda-stand-in
# RUN: %{stand-in} %python %s

from concurrent.futures import ThreadPoolExecutor
from ctypes import c_int64

import glu_mlir
import numpy as np
from support import stand_in, swiglu
from support.gpu_array import GpuArray
from support.raises import raises

NON_BLOCKING = 1
GpuArray.stream = stream = stand_in.create("cuStreamCreate", NON_BLOCKING)


def fetch(array):
    stand_in.call("cuStreamSynchronize", stream)
    return array.numpy()


for element, tokens, cached in [("f32", 2, False), ("bf16", 20, False), ("bf16", 0, True)]:
    function = glu_mlir.compile(swiglu.program(element), target="sm_80", prepare=True)
    assert function.cached or not cached
    arrays = swiglu.arguments(element, tokens)
    x, *weights = map(GpuArray, arrays)
    GpuArray.allocated.clear()
    y = function.bind(*weights)(x)
    scratch, result = GpuArray.allocated
    assert y is result and y.dtype == x.dtype and scratch.dtype == np.uint8
    assert y.shape == x.shape
    if tokens:
        swiglu.check(fetch(y), arrays, element)

arrays = swiglu.arguments("bf16")
x, *weights = map(GpuArray, arrays)
out = GpuArray(np.zeros_like(arrays[0]))
assert function(x, *weights, out=out) is out
swiglu.check(fetch(out), arrays, "bf16")

scale = glu_mlir.compile(
    """
func.func @main(%factor: f32, %x: tensor<4xf32>) -> tensor<4xf32> {
  %factors = tensor.splat %factor : tensor<4xf32>
  %y = arith.mulf %x, %factors : tensor<4xf32>
  return %y : tensor<4xf32>
}""",
    target="sm_80",
)
four, out = GpuArray(np.arange(4, dtype=np.float32)), GpuArray(np.zeros(4, np.float32))
assert fetch(scale(1.5, four)).tolist() == [0, 1.5, 3, 4.5]


def call_without_context():
    """As with PyTorch, whose allocator may serve a new thread without calling CUDA."""
    scale(2, four, out=out)
    return stand_in.create("cuCtxGetCurrent").value


with ThreadPoolExecutor() as other_thread:
    assert other_thread.submit(call_without_context).result() is None
assert fetch(out).tolist() == [0, 2, 4, 6]

with raises(ValueError, "argument 1 must be on a CUDA device"):
    function(x, *arrays[1:])
with raises(ValueError, "argument 0 must be on the CPU"):
    glu_mlir.compile(swiglu.program("bf16"))(x, *weights)
with raises(ValueError, "argument 1 is on GPU 0, but others are on GPU 1"):
    function(GpuArray(arrays[0], device=1), *weights)
with raises(RuntimeError, "DEVICE|device"):
    scale(1, GpuArray(np.zeros(4, np.float32), device=1))
four.strides = (c_int64 * 1)(0)
with raises(ValueError, "must be contiguous"):
    scale(1, four)

# The launch is on the library's stream, or it would not miss it.
stand_in.call("cuStreamDestroy_v2", stream)
with raises(RuntimeError, "HANDLE|handle"):
    function(x, *weights)
