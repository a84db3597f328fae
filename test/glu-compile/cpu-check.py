"""On a CPU that lacks the target's instructions, a call fails with a message, not SIGILL."""

# REQUIRES: numpy, ml_dtypes, x86-emulation
# RUN: %python %s %t

import sys

from support.c_host import assert_refused, assert_right, call, link, make_block

DEVICE_ERROR = 4
HOST = sys.argv[1]

program, arguments, wanted = make_block("bf16", 3)


def call_on(cpu):
    return call(["qemu-x86_64", "-cpu", cpu, HOST], arguments, "bf16")


link(program, HOST, "--target=x86-64-v3", "--prepare", emit="so")
assert_right(call_on("Haswell"), wanted, "bf16")
for cpu, message in [
    ("qemu64", "this CPU lacks avx, which code for x86-64-v3 needs"),
    ("SandyBridge", "lacks avx2,"),
    ("Haswell,-xsave", "the operating system has not enabled avx,"),
    ("Haswell,level=6", "lacks avx2,"),
    *((f"Haswell,-{name}", f"lacks {name},") for name in ["fma", "f16c", "popcnt"]),
    ("Haswell,-abm", "lacks lzcnt,"),
]:
    assert_refused(call_on(cpu), DEVICE_ERROR, message)

link(program, HOST, "--target=znver4")
assert_refused(call_on("Haswell"), DEVICE_ERROR, "this CPU lacks avx512f, which code for znver4")
