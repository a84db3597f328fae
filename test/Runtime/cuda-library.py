"""A library for a GPU runs on its caller's stream and memory, and says why if it cannot."""

# REQUIRES: numpy, ml_dtypes, cuda-stand-in
# RUN: rm -rf %t && mkdir -p %t/broken && touch %t/broken/libcuda.so.1
# RUN: %{stand-in} %python %s %t

import ctypes
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_char_p, c_int64, c_ulonglong, c_void_p

import ml_dtypes
import numpy as np
from support import stand_in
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
    padded = np.concatenate([np.full(offset, np.nan), values.ravel()]).astype(ml_dtypes.bfloat16)
    return Tensor(stand_in.upload(padded).value + 2 * offset, values.ndim, values.shape)


class Invocation:
    def __init__(self, tokens, offset=0):
        _, arguments, (self.wanted,) = make_block(tokens)
        self.arguments = (Tensor * 4)(*(upload(values, offset) for values in arguments))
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

    def is_right(self):
        stand_in.call("cuStreamSynchronize", c_void_p(self.context.stream))
        got = stand_in.download(c_void_p(self.result.data), self.wanted.shape, ml_dtypes.bfloat16)
        return abs(got.astype(float) - self.wanted).max() < 0.02 * abs(self.wanted).max()


def make_block(tokens):
    def gate(g, v):
        return g.apply("glu.swish") * v

    return write(Block((tokens,), 64, 2304, 64, gate, dynamic=True, **typed("bf16")), "glu")


program = make_block(1)[0]
path = f"{FOLDER}/libblock.so"
succeed("glu-compile", "-", "--target=sm_90a", "--emit=so", "-o", path, stdin=program)
needed = re.findall(r"NEEDED.*\[(.*)\]", succeed("llvm-readelf", "--dynamic", path))
assert needed == ["libc.so.6"], needed
library = ctypes.CDLL(path)

# Even the first call can be captured. It runs only with the graph, which can run again.
for tokens in [3, 40]:
    invocation = Invocation(tokens)
    stream, graph = c_void_p(invocation.context.stream), c_void_p()
    stand_in.call("cuStreamBeginCapture_v2", stream, 0)
    assert invocation.run() == invocation.run() == 0, invocation.context.message
    stand_in.call("cuStreamEndCapture", stream, byref(graph))
    assert not invocation.is_right()
    runnable = stand_in.create("cuGraphInstantiateWithFlags", graph, c_ulonglong(0))
    for _ in range(2):
        stand_in.call("cuGraphLaunch", runnable, stream)
        assert invocation.is_right()

# Tensors need only the alignment of their elements.
for tokens, offset in [(3, 1), (40, 1), (40, 2)]:
    invocation = Invocation(tokens, offset)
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
