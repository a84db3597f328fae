"""Dequantization in one linalg.generic: what fuses, what nearly does, and the way back."""

# REQUIRES: numpy, ml_dtypes
# RUN: %python %s

import re
from dataclasses import replace

import numpy as np
from support.dequantizing import assert_close, assert_left_alone, assert_quantized
from support.quantized import FORMATS, draw, write_matmul
from support.runner import optimize

# As IREE has it, the features stay two loops: the groups, and the codes of each.
PROGRAM = """
!codes = tensor<24x4x16xi8>
!matrix = tensor<24x4x16xf32>
!result = tensor<3x24xf32>
#all = affine_map<(n, g, k) -> (n, g, k)>
func.func @main(%x: tensor<3x4x16xf32>, %codes: !codes, %zeros: tensor<24x4xi8>,
    %scales: tensor<24x16xf32>, %table: tensor<256xf32>, %init: !result) -> !result {
  %empty = tensor.empty() : !matrix
  %matrix = linalg.generic {iterator_types = ["parallel", "parallel", "parallel"], indexing_maps =
      [#all, affine_map<(n, g, k) -> (n, g)>, affine_map<(n, g, k) -> (n, GROUP)>, #all]}
      ins(%codes, %zeros, %scales : !codes, tensor<24x4xi8>, tensor<24x16xf32>)
      outs(%empty : !matrix) {
  ^bb0(%q: i8, %z: i8, %s: f32, %_: f32):
    BODY
    %w = arith.mulf %n, %s : f32
    linalg.yield %w : f32
  } -> !matrix
  %y = linalg.contract indexing_maps = [affine_map<(t, n, g, k) -> (t, g, k)>,
      affine_map<(t, n, g, k) -> (n, g, k)>, affine_map<(t, n, g, k) -> (t, n)>]
      ins(%x, %matrix : tensor<3x4x16xf32>, !matrix) outs(%init : !result) -> !result
  return %y : !result
}"""
random = np.random.default_rng(0)
q, z = (random.integers(-128, 128, shape, np.int8) for shape in [(24, 4, 16), (24, 4, 1)])
x, scales, table, init = (
    random.standard_normal(shape) for shape in [(3, 4, 16), (24, 16), 256, (3, 24)]
)


def check(body, numbers, layout=None, reason=None, group="g floordiv 2"):
    program = PROGRAM.replace("BODY", body).replace("GROUP", group)
    fused = (
        assert_quantized(program, q.size, layout) if layout else assert_left_alone(program, reason)
    )
    g, k = np.indices(q.shape[1:])
    matrix = numbers * scales[:, eval(group.replace("floordiv", "//"), {"g": g, "k": k})]
    wanted = init + np.einsum("tgk,ngk->tn", x, matrix)
    assert_close(fused, [x, q, z[..., 0], scales, table, init], wanted)


def narrowed(bits):
    return f"%c = arith.trunci %q : i8 to i{bits} %n = arith.sitofp %c : i{bits} to f32"


def less_zero(widen, type, convert):
    return f"""%a = {widen} %q : i8 to {type} %b = {widen} %z : i8 to {type}
               %d = arith.subi %a, %b : {type} %n = {convert} %d : {type} to f32"""


PLAIN = "%n = arith.sitofp %q : i8 to f32"
IN_A_BYTE = "%d = arith.subi %q, %z : i8 %n = arith.sitofp %d : i8 to f32"
LOOKUP = "%i = arith.index_castui %q : i8 to index %n = tensor.extract %table[%i] : tensor<256xf32>"
check(narrowed(6), q << 2 >> 2, "<si6, [<scale, group = 32>]>")
check(less_zero("arith.extsi", "i9", "arith.sitofp"), q.astype(int) - z, "[<zero, group = 16>, <s")
check(
    "%k = arith.constant -128 : i8 " + IN_A_BYTE.replace("%z", "%k"),
    q ^ -128,
    "<ui8, [<scale, group = 32>], zero = 128>",
)
check(IN_A_BYTE, q - z, reason="'arith.subi' may wrap around")
check("%k = arith.constant 8 : i8 " + IN_A_BYTE.replace("%z", "%k"), q - 8, reason="may wrap")
check(
    less_zero("arith.extsi", "i16", "arith.uitofp"),
    (q.astype(int) - z) % 2**16,
    reason="'arith.uitofp' may wrap around",
)
check(narrowed(3), q << 5 >> 5, reason="'arith.trunci' gives neither a code")
check(PLAIN, q, reason="2 tensors change within 16 features", group="g * 2 + k floordiv 8")
check(LOOKUP, table[q.view(np.uint8)], reason="the table is not a constant")
check("%f = arith.sitofp %q : i8 to f32 %n = arith.mulf %f, %f : f32", q**2.0, reason="of a factor")


def describe(program):
    """The operands of the only op. The order of its factors does not matter."""
    layout, operands = re.search(r"gate<(.*)>\((.*)\)", program).groups()
    return sorted(re.findall(r"[\w.+-]+", layout)), sorted(operands.split(", "))


for number, format in enumerate([*FORMATS.values(), replace(FORMATS["q4_1"], result="bf16")]):
    layout = ["out_in", "in_out, odd", "in_out", "out_in, second_half"][number % 4]
    program = optimize(write_matmul(draw(random, format, 8, 290), layout, tokens=1))
    fused = assert_quantized(optimize(program, "--glu-decompose"), 4 * 290)
    assert describe(fused) == describe(program), (program, fused)
