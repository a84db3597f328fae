"""Each form of GPU kernel gives the right result on each layout, at every edge."""

# REQUIRES: numpy, ml_dtypes, cuda-stand-in
# RUN: %{stand-in} %python %s

from dataclasses import replace

import numpy as np
from support.blocks import ACTIVATIONS, Block, typed, write
from support.gpu_schedules import run_in_orders, scheduled, warps, wgmma
from support.runner import TOLERANCES, call, run


def swiglu(g, v):
    return g.apply("glu.swish") * v


def check(block, *tilings, seeds=(0,)):
    program, arguments, (want,) = write(block, "glu")
    program = scheduled(program, *tilings[: 1 if block.outputs is None else 2])
    got = run_in_orders(program, arguments, seeds)
    tolerance = max(TOLERANCES[block.activation_type], TOLERANCES[block.result_type])
    np.testing.assert_allclose(
        got.astype(float), want, 0, tolerance * abs(want).max(), err_msg=f"{block} {tilings}"
    )


IN_OUT = {"out_in": (False, False, False)}
EXTRAS = {
    "hidden_extras": ("per_unit", "per_token"),
    "epilogue_extras": ("per_element", "uniform", "per_unit"),
}

# Hopper: several tiles for each block, more steps than stages, and a tail in every dimension.
aligned = Block((2, 150), 264, 328, 136, swiglu, dynamic=True, **typed("bf16"))
LAYOUTS = [
    aligned,
    replace(aligned, **IN_OUT, **typed("f16"), **EXTRAS),
    replace(aligned, packing="interleaved_gate_odd", **IN_OUT),
    replace(aligned, packing="interleaved", result_type="f32", **EXTRAS),
    replace(aligned, packing="gate_last", outputs=None, result_type="f32", **IN_OUT),
]
for block in LAYOUTS:
    check(block, wgmma("cooperative", 128, 128, cluster=2), wgmma("ping_pong", 64, 64))
    check(block, wgmma("ping_pong", 128, 64, cluster=2), wgmma("cooperative", 256, 128))
check(aligned, wgmma("ping_pong", 64, 64, stages=2), wgmma("ping_pong", 64, 192, 2), seeds=[1, 2])
check(
    aligned, wgmma("cooperative", 128, 64), warps([2, 2, 1], 64, 64, 32, split=2), seeds=[1, 2, 3]
)

# A width that is known only at run time decides there between TMA and the fallback.
for width in [72, 70]:
    block = Block((70,), width, 64, None, ACTIVATIONS["gelu"], plain=True, **typed("bf16"))
    program, arguments, (want,) = write(block, "glu")
    program = program.replace(f"x{width}xbf16", "x?xbf16")
    (got,) = run(scheduled(program, wgmma("ping_pong", 64, 64)), arguments, "--target=sm_90a")
    np.testing.assert_allclose(got.astype(float), want, 0, 0.03)

# The warps form, on rows that are aligned to 16, 4 and 2 bytes, and on every mix of types.
few = replace(aligned, tokens=(13,))
for block in [
    *(replace(block, tokens=(13,)) for block in LAYOUTS),
    replace(few, width=262, hidden=330, **EXTRAS),
    replace(few, width=263, hidden=331, outputs=135, out_in=(True, False, False)),
    replace(few, **typed("f32")),
    replace(few, width=263, hidden=331, packing="interleaved", **IN_OUT, **typed("f32")),
    replace(few, activation_type="f32", down_type="f16", out_in=(False, True, False)),
]:
    check(block, warps([1, 2, 2], 8, 32, 64), warps([2, 1, 2], 16, 16, 32, split=3), seeds=[0, 1])
# More parts than steps.
check(few, warps([1, 1, 1], 8, 16, 16, stages=2), warps([1, 1, 8], 32, 16, 128, split=5))

bf16, f32 = (write(replace(few, **typed(type)), "glu")[0] for type in ["bf16", "f32"])
FINE = warps([1, 1, 1], 8, 16, 16)
for program, target, up, message in [
    (bf16, "sm_80", wgmma("ping_pong", 64, 64), "this form needs sm_90a"),
    (f32, "sm_90a", wgmma("ping_pong", 64, 64), "operands of one 16-bit type"),
    (bf16, "sm_90a", wgmma("ping_pong", 64, 64, depth=32), "'depth' must be 64"),
    (bf16, "sm_90a", wgmma("cooperative", 64, 64), "in multiples of 64"),
    (bf16, "sm_90a", wgmma("ping_pong", 64, 192), "a tile has at most 256"),
    (bf16, "sm_90a", wgmma("ping_pong", 128, 128), "would hold 256 sums"),
    (bf16, "sm_90a", wgmma("ping_pong", 64, 64, stages=9), "bytes of shared memory"),
    (bf16, "sm_90a", wgmma("ping_pong", 64, 64, cluster=4), "must be from 1 to 2"),
    (bf16, "sm_80", warps([1, 1, 1], 24, 16, 16), "'tokens' must be a power of two"),
    (bf16, "sm_80", warps([1, 2, 1], 8, 16, 16), "a multiple of 32"),
    (bf16, "sm_80", warps([4, 4, 2], 32, 64, 32), "at most 16 warps"),
    (bf16, "sm_80", warps([1, 1], 8, 16, 16), "needs a grid"),
    (bf16, "sm_80", warps([1, 1, 1], 8, 16, 16, stages=1), "at least two stages"),
    (bf16, "sm_80", warps([1, 1, 1], 8, 16, 16, split=2), "only a down projection"),
]:
    done = call("glu-opt", f"--glu-plan-gpu=target={target}", stdin=scheduled(program, up, FINE))
    assert done.returncode == 1 and message in done.stderr, (up, done.stderr)
