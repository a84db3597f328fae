"""The NEON kernels give the reference's results under emulation."""

# REQUIRES: numpy, ml_dtypes, aarch64-emulation
# RUN: %python %s %t

import sys

from support.c_host import AARCH64_FLAGS, assert_right, call, link, make_block

for type, activation, out_in, prepare in [
    ("f32", "silu", True, False),
    ("f32", "gelu", False, True),
    ("bf16", "gelu_tanh", True, True),
    ("bf16", "silu", False, False),
    ("f16", "sigmoid", True, False),
]:
    changes = {"activation": activation, "out_in": (out_in,) * 3, "hidden_extras": ("per_unit",)}
    program, (x, *weights), wanted = make_block(type, 47, **changes)
    flags = ["--target=neoverse-n1", f"--prepare={prepare}"]
    link(program, sys.argv[1], *flags, clang_flags=[*AARCH64_FLAGS, "-static"])
    for tokens in [0, 3, 15, 47]:
        done = call(["qemu-aarch64", sys.argv[1]], [x[:tokens], *weights], type)
        assert_right(done, wanted[:tokens], type)
