"""NVIDIA's assembler takes every kernel that the planner picks, and keeps it fast."""

# REQUIRES: numpy, ml_dtypes, triton
# RUN: %python %s

import os
import re
from dataclasses import replace

from support import experts
from support.blocks import ACTIVATIONS, Block, typed, write
from support.runner import call, succeed


def enlarge(program, sizes):
    """Only the types matter, so a program is written small."""
    return re.sub(rf"(?<=[<x])({'|'.join(sizes)})(?=x)", lambda n: str(sizes[n[0]]), program)


def assemble(block, width, hidden, target):
    program = enlarge(write(block, "glu")[0], {"3": width, "5": hidden, "10": 2 * hidden})
    return assemble_text(program, target, f"{width}x{hidden}, {block}")


def assemble_mixture(mixture, shape, target):
    width, hidden, count, choices = shape
    program = enlarge(
        experts.write(mixture)[0], {"3": width, "5": hidden, "10": 2 * hidden, "7": count}
    )
    return assemble_text(program.replace("?x?x", f"?x{choices}x"), target, f"{shape}, {mixture}")


def assemble_text(program, target, title):
    ptx = succeed("glu-compile", "-", f"--target={target}", "--emit=ptx", stdin=program)
    done = call("ptxas", f"-arch={target}", "-v", "-o", os.devnull, "-", stdin=ptx)
    report = f"{title} on {target}:\n{done.stderr}"
    assert done.returncode == 0, report
    # ptxas says so if it serialises wgmma or ignores setmaxnreg.
    assert not re.search("warning|Performance Loss|serializ|ignored", done.stderr), report

    kernels = re.findall(r"entry function '(\w+)'.*?(\d+) bytes stack.*?Used (\d+)", report, re.S)
    assert len(kernels) == ptx.count(".entry") > 0, report
    for name, stack, registers in kernels:
        assert stack == "0", report
        # With fewer, the consumers would wait for ever for the producer's.
        assert "wgmma" not in name or registers == "168", report
    return ptx


def gated(activation):
    return lambda g, v: g.apply(activation) * v


swiglu = Block((2,), 3, 5, 3, gated("glu.swish"), dynamic=True, **typed("bf16"))
for shape in [(576, 1536), (896, 4864), (2048, 8192), (4096, 14336), (1024, 2730)]:
    hopper = assemble(swiglu, *shape, "sm_90a")
    for instruction in ["wgmma.mma_async", "cp.async.bulk.tensor", "setmaxnreg", "griddepcontrol"]:
        assert instruction in hopper, instruction

ampere = assemble(swiglu, 2048, 8192, "sm_80")
for instruction in ["cp.async.cg", "ldmatrix", "mma.sync"]:
    assert instruction in ampere, instruction
# Parts of a tile meet through an atomic, which needs a fence on either side.
assert ampere.count("membar.gl") + ampere.count("fence.sc.gpu") == 2 * ampere.count("atom.") > 0

true_f32 = assemble(replace(swiglu, **typed("f32")), 2048, 8192, "sm_90a")
assert not re.search(r"\bw?g?mma\.|tf32|ex2\.approx", true_f32)

biased = {"hidden_extras": ("per_unit",), "epilogue_extras": ("per_unit", "per_element")}
in_out = {"out_in": (False, False, False)}
for block, target in [
    (replace(swiglu, gate=gated("glu.gelu"), **typed("f16"), **in_out, **biased), "sm_90a"),
    (replace(swiglu, packing="interleaved", result_type="f32", **in_out), "sm_90a"),
    (replace(swiglu, gate=ACTIVATIONS["mish"], plain=True, **biased), "sm_80"),
]:
    assemble(block, 2048, 8192, target)

QWEN3_30B_A3B, MIXTRAL = (2048, 768, 128, 8), (4096, 14336, 8, 2)
mixture = experts.Mixture((2,), 7, 2, 3, 5, 3, type="bf16", packing="gate_first")
for shape in [QWEN3_30B_A3B, MIXTRAL]:
    hopper = assemble_mixture(mixture, shape, "sm_90a")
    for instruction in ["wgmma.mma_async", "cp.async.bulk.tensor.3d", "cp.async.mbarrier.arrive"]:
        assert instruction in hopper, instruction
assemble_mixture(mixture, QWEN3_30B_A3B, "sm_80")
