"""A shared library for a recent AArch64 CPU links here, and runs on the oldest."""

# REQUIRES: numpy, ml_dtypes, aarch64-emulation
# RUN: %python %s %t

import sys

from support.c_host import AARCH64_FLAGS, assert_right, call, link, make_block

program, arguments, wanted = make_block("f16", 7)
link(program, sys.argv[1], "--target=neoverse-v1", emit="so", clang_flags=AARCH64_FLAGS)
qemu = ["qemu-aarch64", "-cpu", "cortex-a53", "-L", "/usr/aarch64-linux-gnu"]
assert_right(call([*qemu, sys.argv[1]], arguments, "f16"), wanted, "f16")
