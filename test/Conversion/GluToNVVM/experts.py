"""Each form of GPU kernel gives a mixture's result, whatever the sizes of its groups."""

# REQUIRES: numpy, ml_dtypes, cuda-stand-in
# RUN: %{stand-in} %python %s

from dataclasses import replace

import numpy as np
from support.experts import EXTENTS, Mixture, Writer, write
from support.gpu_schedules import run_in_orders, scheduled, warps, wgmma
from support.runner import TOLERANCES, call


def assert_right(mixture, program, arguments, want, seeds=(0,)):
    got = run_in_orders(program, arguments, seeds).astype(float)
    tolerance = TOLERANCES[mixture.type] * abs(want).max()
    np.testing.assert_allclose(got, want, 0, tolerance, err_msg=f"{mixture}\n{program}")


def check(mixture, groups, *tilings, seeds=(0,)):
    """`groups` counts the choices of each expert, and then those of none."""

    class Routed(Writer):
        def draw_routing(self):
            experts = self.random.permutation(np.repeat(range(len(groups)), groups))
            experts = experts.reshape(self.rows)
            return experts, self.random.integers(2, 8, self.rows) / 8 * (experts < len(groups) - 1)

    mixture = replace(mixture, tokens=(sum(groups) // mixture.choices,), experts=len(groups) - 1)
    program, arguments, want = Routed(mixture).write(lambda x: x)
    assert_right(mixture, scheduled(program, *tilings), arguments, want, seeds)


IN_OUT = {"orders": ("in_out",) * 3}
EXTRAS = {"hidden_extras": tuple(EXTENTS), "epilogue_extras": tuple(EXTENTS[::-1])}

# Hopper: groups that are empty, that end with a box or a tile, and that pass one by a row.
GROUPS = [0, 1, 16, 65, 0, 128, 17, 273, 0, 10]
base = Mixture((), 0, choices=2, width=200, hidden=136, outputs=72, type="bf16")
check(base, GROUPS, wgmma("ping_pong", 64, 64, stages=2), wgmma("ping_pong", 128, 64), seeds=[1, 2])
for mixture, up, down in [
    (
        replace(base, type="f16", **IN_OUT, **EXTRAS),
        wgmma("cooperative", 128, 128, cluster=2),
        wgmma("cooperative", 256, 128),
    ),
    (
        replace(base, packing="interleaved_gate_odd", **IN_OUT),
        wgmma("ping_pong", 128, 64, cluster=2),
        wgmma("ping_pong", 64, 192, cluster=2),
    ),
    (
        replace(base, packing="interleaved"),
        wgmma("cooperative", 256, 64),
        warps([2, 2, 1], 64, 64, 32, split=2),
    ),
]:
    check(mixture, GROUPS, up, down)
# Fewer tiles than blocks.
check(base, [0, 0, 1, 0, 0, 41], wgmma("ping_pong", 64, 64), wgmma("cooperative", 128, 64, 2))

# The warps form: a tile at each size to which it shrinks, on rows aligned to 16, 4 and 2 bytes.
GROUPS = [0, 3, 8, 9, 17, 33, 70, 4]
small = replace(base, width=72, hidden=40, outputs=24)
for mixture in [
    replace(small, **EXTRAS),
    replace(small, width=70, hidden=42, packing="gate_last", **IN_OUT),
    replace(small, width=71, hidden=41, outputs=23),
    replace(small, type="f32", orders=("in_out", "out_in", "in_out")),
]:
    up, down = warps([2, 1, 1], 64, 16, 32), warps([1, 1, 2], 32, 16, 32, split=3)
    check(mixture, GROUPS, up, down, seeds=[0, 1])
NARROW = [warps([1, 1, 1], 8, 16, 16), warps([1, 1, 1], 16, 16, 16, split=2)]
check(small, [0, 0, 6], *NARROW)

# The grouping takes 512 experts, and 2,048 choices, at a time.
tiny = Mixture((), 0, choices=4, width=4, hidden=4, outputs=4)
check(tiny, [3, *[0] * 510, 9, 18, 0, 1, 1], *NARROW)
check(tiny, [300, 1, 0, 299, 2000], *NARROW)

# Even the number of experts may be unknown, and then none is a number too.
mixture = Mixture((5,), experts=7, choices=2, width=16, hidden=24, outputs=8, type="bf16")
program, (x, experts, shares, *stacks), want = write(mixture)
program = scheduled(program.replace("<7x", "<?x"), *[wgmma("ping_pong", 64, 64)] * 2)
assert_right(mixture, program, [x, experts, shares, *stacks], want)
assert_right(mixture, program, [x, 0 * experts, 0 * shares, *(s[:0] for s in stacks)], 0 * want)

# Stacks of panels are read too, but compact ones are for CPUs.
PANELS = """
!stack = tensor<3x2x{steps}x16x2xbf16>
func.func @main(%x: tensor<4x20xbf16>, %e: tensor<4x1xi32>, %s: tensor<4x1xf32>,
                %w: tensor<3x20x20xbf16>) -> tensor<4x20xbf16> {{
  %room = tensor.empty() : !stack
  %p = glu.pack <out_in>(%w : tensor<3x20x20xbf16>) {flag} outs(%room : !stack) -> !stack
  %init = tensor.empty() : tensor<4x20xbf16>
  %y = glu.moe %x : tensor<4x20xbf16> route(%e : tensor<4x1xi32>, %s : tensor<4x1xf32>)
      gate<{order} of [20, 20]>(%p : !stack) down<out_in>(%w : tensor<3x20x20xbf16>)
      outs(%init : tensor<4x20xbf16>) hidden {{
  ^bb0(%g: f32):
    %h = arith.truncf %g : f32 to bf16
    glu.yield %h : bf16
  }} -> tensor<4x20xbf16>
  return %y : tensor<4x20xbf16>
}}"""
rng = np.random.default_rng(0)
x, w, experts = rng.standard_normal((4, 20)), rng.standard_normal((3, 20, 20)), [2, 0, 2, 1]
want = np.einsum("tnu,tuk,tk->tn", w[experts], w[experts], x)
arguments = [x, np.array(experts)[:, None], np.ones((4, 1)), w]
assert_right(mixture, PANELS.format(steps=10, flag="", order="panels"), arguments, want)


REPACK = """
func.func @main(%w: {0}, %room: {1}) -> {1} {{
  %p = glu.pack <{2}>(%w : {0}) {3} outs(%room : {1}) -> {1}
  return %p : {1}
}}"""
DENSE, PLAIN, COMPACT = (f"tensor<{shape}xbf16>" for shape in ["20x20", "2x10x16x2", "2x13x16x2"])
for program, message in [
    (
        PANELS.format(steps=13, flag="compact", order="compact"),
        "gate is compact, which is a layout",
    ),
    (REPACK.format(DENSE, COMPACT, "out_in", "compact"), "makes compact panels, which are"),
    (REPACK.format(COMPACT, PLAIN, "compact of [20, 20]", ""), "reads compact panels, which are"),
]:
    done = call("glu-opt", "--glu-to-nvvm", stdin=program)
    assert done.returncode == 1 and f"{message} for CPUs" in done.stderr, done.stderr
