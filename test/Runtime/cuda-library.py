"""A library for a GPU runs on its caller's stream and memory, and says why if it cannot."""

# REQUIRES: numpy, ml_dtypes, cuda-stand-in
# RUN: rm -rf %t && mkdir -p %t/broken && touch %t/broken/libcuda.so.1
# RUN: %{stand-in} %python %s %t

import ctypes
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_char_p, c_int64, c_size_t, c_ulonglong, c_void_p

import ml_dtypes
import numpy as np
from support import experts, stand_in
from support.blocks import Block, typed, write
from support.runner import call, succeed

DEVICE_ERROR = 4
NON_BLOCKING = 1
FOLDER = sys.argv[1]


class Tensor(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("rank", c_int64), ("sizes", c_int64 * 8))


class Context(ctypes.Structure):
    _fields_ = (
        *[("parallel_for", c_void_p), ("pool", c_void_p), ("threads", c_int64)],
        *[("scratch", c_void_p), ("scratch_bytes", c_int64)],
        *[("message", c_char_p), ("stream", c_void_p)],
    )


def upload(values, offset):
    """A tensor that starts `offset` elements into its allocation."""
    if values.dtype == np.int64:
        return Tensor(stand_in.upload(values), values.ndim, values.shape)
    padded = np.concatenate([np.full(offset, np.nan), values.ravel()]).astype(ml_dtypes.bfloat16)
    return Tensor(stand_in.upload(padded).value + 2 * offset, values.ndim, values.shape)


class Invocation:
    def __init__(self, problem, offset=0):
        _, arguments, self.wanted = problem
        self.arguments = (Tensor * len(arguments))(
            *(upload(values, offset) for values in arguments)
        )
        self.result = upload(self.wanted * np.nan, offset)
        stream = stand_in.create("cuStreamCreate", NON_BLOCKING)
        self.context = Context(threads=1, stream=stream)
        needed = c_int64()
        assert library.glu_main_query(*self.operands(), byref(needed)) == 0
        self.context.scratch = stand_in.upload(np.full(needed.value, 0xFF, np.uint8))
        self.context.scratch_bytes = needed

    def operands(self):
        return byref(self.context), self.arguments, byref(self.result)

    def run(self):
        return library.glu_main(*self.operands())

    def capture(self):
        """Returns a function that launches a graph of two calls."""
        stream, graph = c_void_p(self.context.stream), c_void_p()
        stand_in.call("cuStreamBeginCapture_v2", stream, 0)
        assert self.run() == self.run() == 0, self.context.message
        stand_in.call("cuStreamEndCapture", stream, byref(graph))
        runnable = stand_in.create("cuGraphInstantiateWithFlags", graph, c_ulonglong(0))
        return lambda: stand_in.call("cuGraphLaunch", runnable, stream)

    def overwrite(self, position, array):
        to, size = c_void_p(self.arguments[position].data), c_size_t(array.nbytes)
        stand_in.call("cuMemcpyHtoD_v2", to, c_void_p(array.ctypes.data), size)

    def is_right(self):
        stand_in.call("cuStreamSynchronize", c_void_p(self.context.stream))
        got = stand_in.download(c_void_p(self.result.data), self.wanted.shape, ml_dtypes.bfloat16)
        return abs(got.astype(float) - self.wanted).max() < 0.02 * abs(self.wanted).max()


def make_block(tokens):
    def gate(g, v):
        return g.apply("glu.swish") * v

    block = Block((tokens,), 64, 2304, 64, gate, dynamic=True, **typed("bf16"))
    program, arguments, (wanted,) = write(block, "glu")
    return program, arguments, wanted


def load(program, name):
    path = f"{FOLDER}/lib{name}.so"
    succeed("glu-compile", "-", "--target=sm_90a", "--emit=so", "-o", path, stdin=program)
    needed = re.findall(r"NEEDED.*\[(.*)\]", succeed("llvm-readelf", "--dynamic", path))
    assert needed == ["libc.so.6"], needed
    return ctypes.CDLL(path)


program = make_block(1)[0]
library = load(program, "block")

# Even the first call can be captured. It runs only with the graph, which can run again.
for tokens in [3, 40]:
    invocation = Invocation(make_block(tokens))
    replay = invocation.capture()
    assert not invocation.is_right()
    for _ in range(2):
        replay()
        assert invocation.is_right()

# Tensors need only the alignment of their elements.
for tokens, offset in [(3, 1), (40, 1), (40, 2)]:
    invocation = Invocation(make_block(tokens), offset)
    assert invocation.run() == 0 and invocation.is_right(), (tokens, offset)

with ThreadPoolExecutor() as other_thread:
    assert other_thread.submit(invocation.run).result() == DEVICE_ERROR
assert b"no CUDA context is current" in invocation.context.message


def run_with(target, tokens, **environment):
    settings = [f"{name}={value}" for name, value in environment.items()]
    flags = [f"--target={target}", f"--tokens={tokens}", "--check"]
    return call("env", *settings, "glu-run", "-", *flags, stdin=program)


for chip in [80, 86, 100]:
    assert run_with("sm_80", 40, GLU_STAND_IN_CHIP=chip).returncode == 0

for tokens, environment, message in [
    (3, {"GLU_STAND_IN_CHIP": 100}, "runs only on compute capability 9.0; compile for sm_80"),
    (40, {"GLU_STAND_IN_CHIP": 80}, "runs only on compute capability 9.0; compile for sm_80"),
    (3, {"GLU_STAND_IN_MEMORY": 500_000}, "cannot allocate 294,912 bytes on the GPU"),
    (3, {"LD_LIBRARY_PATH": f"{FOLDER}/broken"}, "there is no NVIDIA driver"),
]:
    done = run_with("sm_90a", tokens, **environment)
    assert done.returncode == 1 and message in done.stderr, (environment, done.stderr)


def route(chosen):
    writer = experts.Writer(
        experts.Mixture((len(chosen),), 3, 1, 64, 64, 64, type="bf16", routing_type="bf16")
    )
    writer.experts[:, 0] = chosen
    return writer.write(lambda x: x)


# A mixture's graph follows the routing that it finds. Here the third expert has no memory at all.
library = load(route([0])[0], "mixture")
for tokens in [3, 70]:
    invocation = Invocation(route(np.zeros(tokens)))
    for stack, values in zip(invocation.arguments[3:], route(np.zeros(tokens))[1][3:], strict=True):
        stack.data = upload(values[:2], 0).data
    replay = invocation.capture()
    for chosen in [np.arange(tokens) % 2, np.ones(tokens)]:
        _, arguments, invocation.wanted = route(chosen)
        invocation.overwrite(1, arguments[1])
        replay()
        assert invocation.is_right()

# The call cannot know of a bad index. The next wait reports it.
invocation.overwrite(1, np.full(tokens, -1))
assert invocation.run() == 0
stand_in.assert_faults("index is out of range.*CUDA_ERROR_ASSERT", lambda: None)
