"""Arrays of NumPy, PyTorch, JAX and any other DLPack library go in and come out, uncopied."""

# REQUIRES: glu_mlir, torch, jax
# RUN: %python %s

import glu_mlir
import jax
import jax.numpy as jnp
import numpy as np
import torch
from support import swiglu
from support.raises import raises
from support.runner import identity


def to_torch(array):
    bits = torch.from_numpy(array.view(f"int{8 * array.itemsize}"))
    return bits.view(getattr(torch, array.dtype.name))


def to_numpy(array):
    return array.double().numpy() if isinstance(array, torch.Tensor) else np.asarray(array)


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def aligned(array):
    """A copy that JAX can share."""
    memory = np.empty(array.nbytes + 64, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, memory, -memory.ctypes.data % 64)
    copy[...] = array
    return copy


FRAMEWORKS = {np.ndarray: np.asarray, torch.Tensor: to_torch, jax.Array: jax.device_put}

for element in swiglu.DTYPES:
    function = glu_mlir.compile(swiglu.program(element))
    arrays = swiglu.arguments(element)
    for kind, convert in FRAMEWORKS.items():
        x = convert(arrays[0])
        for weights in [arrays[1:], map(convert, arrays[1:])]:
            y = function(x, *weights)
            assert isinstance(y, kind) and y.dtype == x.dtype, (kind, y)
            swiglu.check(to_numpy(y), arrays, element)
        assert function(x[:0], *arrays[1:]).shape == (0, 24)

        # The kernel sees the very memory of the argument, since it finds the result on top of it.
        shared = aligned(arrays[0])
        with raises(ValueError, "overlaps"):
            function(convert(shared), *arrays[1:], out=shared)

    for convert in [np.asarray, to_torch]:
        x, gate, value, down = arrays
        strided = [
            convert(np.repeat(x, 2, axis=1))[:, ::2],
            convert(np.ascontiguousarray(gate.T)).T,
            convert(np.hstack([gate, value]))[:, 24:],
            convert(np.vstack([down, down]))[24:],
        ]
        swiglu.check(to_numpy(function(*strided)), arrays, element)

        out = convert(np.zeros_like(x))
        assert function(*arrays, out=out) is out
        swiglu.check(to_numpy(out), arrays, element)

function = glu_mlir.compile(swiglu.program())
x, *weights = arrays = swiglu.arguments()

# Odd ways for NumPy to hold the same kind of array.
read_only = np.frombuffer(x.tobytes(), np.float32).reshape(x.shape)
unaligned = np.frombuffer(b"." + x.tobytes(), np.float32, offset=1).reshape(x.shape)
record = np.zeros(x.shape, [("flag", np.int8), ("x", np.float32)])
record["x"] = x
for odd in [read_only, unaligned, record["x"], x[::-1, ::-1], np.broadcast_to(x[0], x.shape)]:
    swiglu.check(function(odd, *weights), [odd, *weights])

for other in [x, np.asfortranarray(x)]:
    y = function(OnlyDLPack(other), *weights)
    assert type(y) is np.ndarray
    swiglu.check(y, arrays)

# PyTorch's tensors stay ordinary ones.
parameter = torch.nn.Parameter(torch.tensor(x))
with raises(RuntimeError, "requires gradients"):
    function(parameter, *weights)
with torch.inference_mode():
    swiglu.check(function(parameter, *weights), arrays)
with torch.no_grad(), torch.device("meta"):
    y = function(parameter, *weights)
assert type(y) is torch.Tensor and y.resize_(100, 24).shape == (100, 24)

out = torch.zeros(5, 24)
loss = (parameter * out).sum()
function(*arrays, out=out)
with raises(RuntimeError, "modified by an inplace operation"):
    loss.backward()

single = glu_mlir.compile(identity("tensor<1xf32>"))
negated = torch.tensor([1 + 2j]).conj().imag
assert single(negated).item() == -2
with raises(ValueError, "negated"):
    single(torch.ones(1), out=negated)

# Tensors without memory, which tracers make, are errors and not crashes.
with torch._subclasses.FakeTensorMode():
    fake = torch.ones(4)
for hollow in [fake[:1], fake[2:3], torch.ones(1, device="meta"), torch.ones(1).to_sparse()]:
    with raises((ValueError, RuntimeError, BufferError), "."):
        single(hollow)
freed = torch.ones(4)[2:3]
freed.untyped_storage().resize_(0)
with raises((ValueError, RuntimeError), "."):
    single(freed)
with raises(TypeError, "argument 0 must be an array"):
    jax.jit(single)(jnp.ones(1))

with raises(TypeError, "never change"):
    single(jnp.ones(1), out=jnp.ones(1))
with raises(TypeError, "jax_enable_x64"):
    glu_mlir.compile(identity("tensor<1xf32>", "f64"))(jnp.ones(1), 1.0)
