"""Passes depend on nothing but their options, and on no order of threads."""

# REQUIRES: numpy, ml_dtypes
# RUN: %python %s

import re

from support.blocks import ACTIVATIONS, Block, write
from support.runner import call, optimize, succeed


def make_program(type):
    types = dict.fromkeys(["activation_type", "up_type", "down_type", "result_type"], type)
    block = Block((200,), 64, 128, None, lambda g, v: ACTIVATIONS["silu"](g) * v, **types)
    return write(block, "linalg")[0]


PROGRAM = make_program("bf16")
MODULES = "".join(f"module {{ {make_program(type)} }}" for type in ["f32", "bf16"] * 2)


def as_flag(pipeline):
    return f"--pass-pipeline=builtin.module({pipeline})"


def list_flags(tool):
    return set(re.findall(r"^  --([\w-]+)", succeed(tool, "--help-list-hidden"), re.MULTILINE))


for pipeline in [
    "glu-to-cpu{target=x86-64-v3 prepare-weights=true}",
    "glu-to-nvvm{target=sm_90a}, glu-nvvm-to-ptx",
]:
    # The pipeline, as it prints itself, does the same.
    whole = call("glu-opt", as_flag(pipeline), "--dump-pass-pipeline", stdin=PROGRAM)
    printed = re.search(r"builtin\.module\((.*)\)", whole.stderr, re.DOTALL)[1]
    assert "inline{default-pipeline= " in printed
    assert optimize(PROGRAM, as_flag(printed)) == whole.stdout

    # A new process has loaded only the dialects that a pass declares, or that its input has.
    steps = re.split(r",\s*(?=glu-)", printed)
    assert len(steps) > 10, steps
    program = PROGRAM
    for step in steps:
        program = optimize(program, as_flag(step))
    assert "llvm.func @glu_main(" in program

    nested = as_flag(f"builtin.module({pipeline})")
    assert optimize(MODULES, nested) == optimize(MODULES, nested, "--mlir-disable-threading")

assert list_flags("glu-opt") <= list_flags("mlir-opt")
