"""Passes depend on nothing but their options, and on no order of threads."""

# REQUIRES: numpy, ml_dtypes
# RUN: %python %s

import re

from support.c_host import make_block
from support.runner import call, optimize, succeed

PIPELINE = "glu-to-cpu{target=x86-64-v3 prepare-weights=true}"

programs = [make_block(type, 3)[0] for type in ["f32", "bf16", "f16"]]


def run(pipeline, program, *flags):
    return optimize(program, f"--pass-pipeline=builtin.module({pipeline})", *flags)


# The pipeline, as it prints itself, does the same.
whole = call(
    "glu-opt",
    f"--pass-pipeline=builtin.module({PIPELINE})",
    "--dump-pass-pipeline",
    stdin=programs[1],
)
printed = re.search(r"builtin\.module\((.*)\)", whole.stderr, re.DOTALL)[1]
assert run(printed, programs[1]) == whole.stdout

# A new process has loaded only the dialects that a pass declares, or that its input has.
steps = re.split(r",\s*(?=glu-)", printed)
assert len(steps) > 10, steps
program = programs[1]
for step in steps:
    program = run(step, program)
assert "llvm.func @glu_main(" in program

modules = "".join(f"module {{ {program} }}" for program in programs * 2)
nested = f"builtin.module({PIPELINE})"
assert run(nested, modules) == run(nested, modules, "--mlir-disable-threading")


def list_flags(tool):
    return set(re.findall(r"^  --([\w-]+)", succeed(tool, "--help-list-hidden"), re.MULTILINE))


assert list_flags("glu-opt") <= list_flags("mlir-opt")
