"""Bound arrays are read as they lie, or packed and let go."""

# REQUIRES: glu_mlir, torch
# RUN: %python %s

import copy
import weakref

import glu_mlir
import numpy as np
import torch
from support import swiglu
from support.raises import raises

x, *weights = arrays = swiglu.arguments()

function = glu_mlir.compile(swiglu.program())
tensors = [torch.tensor(weight) for weight in weights]
live = function.bind(tensors[2]).bind(*tensors[:2])
assert len(live.arguments) == 1 and live.prepared == ()
swiglu.check(live(x), arrays)
twin = copy.deepcopy(live)
tensors[0].mul_(2)
tensors[2].data = -tensors[2]
swiglu.check(live(x), [x, 2 * weights[0], weights[1], -weights[2]])
swiglu.check(twin(x), arrays)
assert isinstance(live.bind(x)(), np.ndarray)

with raises(ValueError, "argument 3 must have the shape"):
    function.bind(x)
with raises(TypeError, r"takes 1 argument\(s\), not 2"):
    live.bind(x, x)

for element in ["f32", "bf16"]:
    function = glu_mlir.compile(swiglu.program(element), prepare=True)
    x, *weights = arrays = swiglu.arguments(element)
    originals = [weight.copy() for weight in weights]
    watchers = [weakref.ref(original) for original in originals]
    packed = function.bind(*originals)
    for original in originals:
        original[...] = 0
    del original, originals
    assert not any(watcher() is not None for watcher in watchers)
    swiglu.check(packed(x), arrays, element)
    swiglu.check(packed.bind(x)(), arrays, element)

    # Until all weights are bound, each call packs them.
    swiglu.check(function(*arrays), arrays, element)
    partly = function.bind(weights[2])
    assert partly.prepared == ()
    swiglu.check(partly(*arrays[:3]), arrays, element)
    swiglu.check(partly.bind(*weights[:2])(x), arrays, element)

    dtype = getattr(torch, x.dtype.name)
    packed = function.bind(*(torch.tensor(w.astype(np.float32)).to(dtype) for w in weights))
    swiglu.check(packed(x), arrays, element)
    assert [panels.dtype for panels in packed.prepared] == [dtype] * 3
    packed.prepared[-1].zero_()
    assert not packed(x).any()

# A slice of a weight is packed too. A bias stays in place, as does a matrix with a second use.
linear = glu_mlir.compile(
    """
func.func @main(%x: tensor<2x8xf32>, %wide: tensor<8x16xf32>, %bias: tensor<2x8xf32>,
                %twice: tensor<8x8xf32>) -> (tensor<2x8xf32>, tensor<8x8xf32>) {
  %zero = arith.constant dense<0.0> : tensor<2x8xf32>
  %w = tensor.extract_slice %wide[0, 3] [8, 8] [1, 1] : tensor<8x16xf32> to tensor<8x8xf32>
  %a = linalg.matmul ins(%x, %w : tensor<2x8xf32>, tensor<8x8xf32>)
                     outs(%zero : tensor<2x8xf32>) -> tensor<2x8xf32>
  %b = linalg.matmul ins(%a, %twice : tensor<2x8xf32>, tensor<8x8xf32>)
                     outs(%zero : tensor<2x8xf32>) -> tensor<2x8xf32>
  %y = arith.addf %b, %bias : tensor<2x8xf32>
  return %y, %twice : tensor<2x8xf32>, tensor<8x8xf32>
}""",
    prepare=True,
)
assert [parameter.is_unread for parameter in linear.arguments] == [False, True, False, False]
random = np.random.default_rng(0)
x, wide, bias, twice = (random.random(p.shape, np.float32) for p in linear.arguments)
packed = linear.bind(wide, bias, twice)
bias += 1
y, same = packed(x)
np.testing.assert_allclose(y, x @ wide[:, 3:11] @ twice + bias, rtol=1e-5)
assert np.array_equal(same, twice)
