"""GPU kernels reach rows that lie more than 2^31 elements into their tensor."""

# REQUIRES: numpy, cuda-stand-in
# RUN: %{stand-in} GLU_STAND_IN_MEMORY=8000000000 %python %s

import numpy as np
from support.runner import run

# The first op writes rows that are far apart, and the second reads them.
PROGRAM = """
!dense = memref<34x64xf16>
!sparse = memref<34x64xf16, strided<[67108864, 1]>>
!w = memref<64x64xf16>
func.func @main(%input: tensor<34x64xf16>, %weight: tensor<64x64xf16>) -> tensor<34x64xf16> {
  %x = bufferization.to_buffer %input read_only : tensor<34x64xf16> to !dense
  %w = bufferization.to_buffer %weight read_only : tensor<64x64xf16> to !w
  %vast = memref.alloc() : memref<2214592576xf16>
  %far = memref.reinterpret_cast %vast to offset: [0], sizes: [34, 64], strides: [67108864, 1]
      : memref<2214592576xf16> to !sparse
  %y = memref.alloc() : !dense
  glu.gated_matmul %x : !dense gate<in_out>(%w : !w) outs(%far : !sparse) hidden {
  ^bb0(%g: f32):
    %h = arith.truncf %g : f32 to f16
    glu.yield %h : f16
  }
  glu.gated_matmul %far : !sparse gate<in_out>(%w : !w) outs(%y : !dense) hidden {
  ^bb0(%g: f32):
    %h = arith.truncf %g : f32 to f16
    glu.yield %h : f16
  }
  %result = bufferization.to_tensor %y restrict : !dense to tensor<34x64xf16>
  return %result : tensor<34x64xf16>
}"""

rng = np.random.default_rng(0)
x, w = rng.standard_normal((34, 64)), rng.standard_normal((64, 64)) / 8
for target in ["sm_80", "sm_90a"]:
    (got,) = run(PROGRAM, [x, w], f"--target={target}")
    np.testing.assert_allclose(got, x @ w @ w, atol=0.01)
