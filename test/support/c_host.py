"""Compiles a program ahead of time and calls it from C, with nothing but libc."""

import os
import re
import struct
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np

from .blocks import ACTIVATIONS, Block, typed, write
from .runner import TOLERANCES, succeed

TESTS = Path(__file__).parents[1]
HOST_SOURCE = [TESTS / "Compiler/Inputs/host.c", "-I", TESTS.parent / "include"]
AARCH64_FLAGS = ["--target=aarch64-linux-gnu", "-fuse-ld=lld"]
DTYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}


def link(program, path, *flags, emit="obj", clang_flags=()):
    """Builds the host at `path`, around what glu-compile makes of `program`."""
    code = f"{path}.{'o' if emit == 'obj' else emit}"
    succeed("glu-compile", "-", f"--emit={emit}", *flags, "-o", code, stdin=program)
    succeed("clang", *clang_flags, *HOST_SOURCE, code, "-o", path)


def call(command, arguments, type, *fault):
    tensors = b""
    for argument in arguments:
        data = argument.tobytes()
        sizes = [*argument.shape, *[0] * (8 - argument.ndim)]
        tensors += struct.pack("10q", len(data), argument.ndim, *sizes) + data
    command = [*map(os.fspath, command), str(np.dtype(DTYPES[type]).itemsize), *fault]
    return subprocess.run(command, input=tensors, capture_output=True, timeout=120)


def make_block(type, tokens, activation="silu", **changes):
    """A program, arguments and result, with tails in every dimension."""

    def gate(g, v):
        return ACTIVATIONS[activation](g) * v

    block = Block((tokens,), 149, 277, 149, gate, dynamic=True, **typed(type), **changes)
    program, arguments, (wanted,) = write(block, "linalg")
    signature = re.findall(r"x(b?f\d+)>", program)
    arrays = [data.astype(DTYPES[name]) for data, name in zip(arguments, signature, strict=False)]
    return program, arrays, wanted


def assert_refused(done, status, message):
    assert (done.returncode, done.stdout) == (status, b""), done
    assert message in done.stderr.decode(), done.stderr


def assert_right(done, wanted, type):
    assert done.returncode == 0, done.stderr.decode()
    got = np.frombuffer(done.stdout, DTYPES[type]).astype(float).reshape(wanted.shape)
    assert np.linalg.norm(got - wanted) <= TOLERANCES[type] * np.linalg.norm(wanted)
