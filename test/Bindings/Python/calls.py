"""Each kind of argument and result, and the error for each wrong one."""

# REQUIRES: glu_mlir
# RUN: %python %s

import sys

import glu_mlir
import ml_dtypes
import numpy as np
from support import swiglu
from support.raises import raises
from support.runner import identity

ELEMENTS = {
    "i1": ("bool", True),
    "i8": ("int8", -128),
    "i16": ("int16", -300),
    "i32": ("int32", 1 << 30),
    "i64": ("int64", (1 << 62) + 1),
    "index": ("int64", 7),
    "f16": ("float16", 0.5),
    "bf16": ("bfloat16", -1.5),
    "f32": ("float32", 3),
    "f64": ("float64", 0.1),
}


tensors = glu_mlir.compile(identity(*(f"tensor<?x{element}>" for element in ELEMENTS)))
arrays = [np.array([0, value], name) for name, value in ELEMENTS.values()]
for result, array in zip(tensors(*arrays), arrays, strict=True):
    assert result.dtype == array.dtype and np.array_equal(result, array), (result, array)
assert [parameter.dtype for parameter in tensors.arguments] == [
    array.dtype.name for array in arrays
]
assert tensors.results[0].shape == (None,)

assert glu_mlir.compile(identity("tensor<i8>"))(np.uint8(255)) == -1

scalars = glu_mlir.compile(identity(*ELEMENTS))
numbers = [value for _, value in ELEMENTS.values()]
assert [result.item() for result in scalars(*numbers)] == numbers
with raises(ValueError, "argument 1 is out of the range of int8"):
    scalars(True, 128, *numbers[2:])
with raises(TypeError, "argument 1 must be a scalar of int8, not float"):
    scalars(True, 1.5, *numbers[2:])
with raises(TypeError, "argument 0 must be True or False"):
    scalars("no", *numbers[1:])
with raises(TypeError, "argument 9 must be a scalar of float64, not str"):
    scalars(*numbers[:-1], "1")

pair = glu_mlir.compile(identity("tensor<bf16>", "f32"))
assert [parameter.is_scalar for parameter in pair.arguments] == [False, True]
out = np.zeros((), np.float32)
first, second = pair(ml_dtypes.bfloat16(2), np.float32(3), out=(None, out))
assert first == 2 and second is out and out == 3
with raises(TypeError, "out must be a tuple of 2"):
    pair(first, 3, out=out)
assert glu_mlir.compile("func.func @nothing() { return }")() == ()

checked = glu_mlir.compile("""
func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>, %i: index) -> f32 {
  %sum = linalg.add ins(%a, %b : tensor<?xf32>, tensor<?xf32>)
                    outs(%a : tensor<?xf32>) -> tensor<?xf32>
  %element = tensor.extract %sum[%i] : tensor<?xf32>
  return %element : f32
}""")
three = np.arange(3, dtype=np.float32)
assert checked(three, three, 2) == 4
with raises(ValueError, "<input>:3:.* does not match the other operands"):
    checked(three, three[:2], 0)
with raises(ValueError, "out-of-bounds"):
    checked(three, three, 3)

function = glu_mlir.compile(swiglu.program())
x, *weights = swiglu.arguments()
with raises(TypeError, r"takes 4 argument\(s\), not 1"):
    function(x)
with raises(TypeError, "argument 0 must be an array of float32, not of float64"):
    function(x.astype(np.float64), *weights)
with raises(TypeError, "argument 0 must be an array of float32, not of bfloat16"):
    function(x.astype(ml_dtypes.bfloat16), *weights)
with raises(TypeError, "argument 0 must be an array of bfloat16, not of uint16"):
    pair(np.zeros((), np.uint16), 1)
for wrong in [None, x.tolist(), x.tobytes(), x.astype(">f4"), x.astype(object)]:
    with raises(TypeError, "argument 0 must be an array of float32 that supports DLPack"):
        function(wrong, *weights)
with raises(ValueError, r"argument 0 must have the shape \(None, 24\), not \(1, 1, 1, 1, 1, 1, 1,"):
    function(x.reshape((1,) * 10 + x.shape), *weights)
with raises(ValueError, r"argument 3 must have the shape \(24, 40\), not \(40, 24\)"):
    function(x, *weights[:2], weights[0])

with raises(ValueError, r"out 0 must have the shape \(5, 24\), not \(4, 24\)"):
    function(x, *weights, out=x[1:].copy())
with raises(ValueError, "out 0 must be contiguous"):
    function(x, *weights, out=np.asfortranarray(x))
with raises(ValueError, "out is not aligned"):
    function(x, *weights, out=np.ndarray(x.shape, x.dtype, bytearray(x.nbytes + 1), offset=1))
with raises(ValueError, "out is read-only"):
    function(x, *weights, out=np.frombuffer(x.tobytes(), np.float32).reshape(x.shape))

# Calls keep no reference, whether they succeed or not.
references = sys.getrefcount(x)
y = function(x, *weights)
with raises(TypeError, "argument 3"):
    function(x, *weights[:2], None)
assert (sys.getrefcount(x), sys.getrefcount(y)) == (references, 2)

assert "torch" not in sys.modules and "jax" not in sys.modules
