"""NVIDIA's libdevice and Triton's shuffles and atomics give NumPy's results."""

# REQUIRES: ml_dtypes, triton
# RUN: %{stand-in} %python %s

import math

import numpy as np
import triton
import triton.language as tl
from support import stand_in
from triton.language.extra.cuda import libdevice
from triton_kernels import compile_kernel, launch

SIZE = tl.constexpr(512)


@triton.jit
def apply(x, y, FUNCTION: tl.constexpr):
    index = tl.arange(0, SIZE)
    tl.store(y + index, FUNCTION(tl.load(x + index)))


@triton.jit
def histogram(x, y):
    tl.atomic_add(y + tl.load(x + tl.arange(0, SIZE)).to(tl.int32), 1.0)


@triton.jit
def subtract_largest(x):
    return x - tl.max(x)


@triton.jit
def running_sum(x):
    return tl.cumsum(x)


def run(function, x, **constants):
    compiled = compile_kernel(function, 90, ["*fp32"] * 2, constants)
    addresses = [stand_in.upload(x), stand_in.upload(np.zeros_like(x))]
    launch(compiled, compiled.asm["ptx"], [1], addresses)
    return stand_in.download(addresses[1], x.shape, x.dtype)


random = np.random.default_rng(0)
small = random.normal(0, 3, SIZE.value).astype(np.float32)
# Above 105615, sinf and cosf take a path with a table, local memory and 64-bit products.
large = np.geomspace(1e-3, 1e30, SIZE.value, dtype=np.float32)
whole = random.integers(0, 100, SIZE.value).astype(np.float32)

for function, reference, x in [
    (libdevice.sin, np.sin, large),
    (libdevice.cos, np.cos, large),
    (libdevice.log, np.log, large),
    (libdevice.log1p, np.log1p, large),
    (libdevice.cbrt, np.cbrt, large),
    (libdevice.exp, np.exp, small),
    (libdevice.tanh, np.tanh, small),
    (libdevice.atan, np.arctan, small),
    (libdevice.erf, np.vectorize(math.erf), small),
    (subtract_largest, lambda x: x - x.max(), whole),
    (running_sum, np.cumsum, whole),
]:
    actual = run(apply, x, FUNCTION=function)
    np.testing.assert_array_max_ulp(actual, reference(x.astype(np.float64)).astype(np.float32), 3)

np.testing.assert_array_equal(
    run(histogram, whole), np.bincount(whole.astype(int), minlength=len(whole))
)
