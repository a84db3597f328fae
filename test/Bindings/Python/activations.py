"""`activations="int8"` reaches the kernel, and the cache tells the two modes apart."""

# REQUIRES: glu_mlir
# RUN: rm -rf %t && env GLU_CACHE_DIR=%t %python %s

import platform

import glu_mlir
import numpy as np
from support.quantized import FORMATS, draw
from support.raises import raises

rng = np.random.default_rng(0)
weight = draw(rng, FORMATS["q8_0"], 48, 64)
(codes_type, codes), (scales_type, scales) = weight.operands("out_in")
program = f"""
func.func @main(%x: tensor<5x64xf32>, %w: {codes_type}, %s: {scales_type}) -> tensor<5x48xf32> {{
  %init = tensor.empty() : tensor<5x48xf32>
  %y = glu.gated_matmul %x : tensor<5x64xf32>
      gate<out_in as {weight.format}>(%w : {codes_type}, %s : {scales_type})
      outs(%init : tensor<5x48xf32>) hidden {{
  ^bb0(%sum: f32):
    glu.yield %sum : f32
  }} -> tensor<5x48xf32>
  return %y : tensor<5x48xf32>
}}"""
x = rng.standard_normal((5, 64), np.float32)
want = x @ weight.matrix.T

errors = {}
for is_cached in [False, True]:
    for activations in ["float", "int8"]:
        function = glu_mlir.compile(program, prepare=True, activations=activations)
        assert function.cached == is_cached
        got = function.bind(codes.view(np.int8), scales)(x)
        errors[activations] = np.linalg.norm(got - want) / np.linalg.norm(want)
    assert errors["float"] < 1e-6 and errors["int8"] < 1e-2, errors
    # Some other processors have no integer dot product.
    assert errors["int8"] > 1e-3 or platform.machine() != "x86_64", errors

with raises(ValueError, "activations must be 'float' or 'int8', not 'int4'"):
    glu_mlir.compile(program, activations="int4")
