"""A C caller gets right results, and a status and a message for each mistake."""

# REQUIRES: numpy, ml_dtypes, clang
# RUN: %python %s %t

import re
import sys

from support.c_host import HOST_SOURCE, assert_refused, assert_right, call, link, make_block
from support.runner import optimize, succeed

BAD_ARGUMENT, CHECK_FAILED, OUT_OF_MEMORY = 1, 2, 3
HOST = [sys.argv[1]]


for prepare in [True, False]:
    program, arguments, wanted = make_block("f32", 41)
    link(program, HOST[0], f"--prepare={prepare}")
    pooled = call(HOST, arguments, "f32")
    assert_right(pooled, wanted, "f32")
    assert call(HOST, arguments, "f32", "no-pool").stdout == pooled.stdout

for fault, status, message in [
    ("overlap", BAD_ARGUMENT, "a result overlaps an argument"),
    ("no-threads", BAD_ARGUMENT, "at least one thread"),
    ("odd-scratch", BAD_ARGUMENT, "not aligned"),
    ("small-result", BAD_ARGUMENT, "result 0 does not have the sizes"),
    ("small-scratch", OUT_OF_MEMORY, "smaller than the query asks for"),
]:
    assert_refused(call(HOST, arguments, "f32", fault), status, message)

for wrong in [arguments[2][:-1], arguments[2][0]]:
    changed = [*arguments[:2], wrong, *arguments[3:]]
    assert_refused(call(HOST, changed, "f32"), BAD_ARGUMENT, "argument 2 does not have the shape")

# Upstream's tools can take over from the LLVM dialect.
lowered = optimize(program, "--glu-to-cpu=prepare-weights")
code = succeed("mlir-translate", "--mlir-to-llvmir", stdin=lowered)
succeed("clang", "-O2", "-w", "-march=native", *HOST_SOURCE, "-xir", "-", "-o", *HOST, stdin=code)
assert_right(call(HOST, arguments, "f32"), wanted, "f32")

ADD = """
func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %sum = linalg.add ins(%a, %b : tensor<?xf32>, tensor<?xf32>) outs(%a : tensor<?xf32>)
      -> tensor<?xf32>
  return %sum : tensor<?xf32>
}"""
link(ADD, HOST[0])
row = arguments[0][0]
assert_right(call(HOST, [row, row], "f32"), 2 * row, "f32")
assert_refused(call(HOST, [row, row[1:]], "f32"), CHECK_FAILED, "3:10: linalg.add: dimension 0")

link(re.sub(r"linalg.add.*?-> ", "arith.addf %a, %b : ", ADD, flags=re.DOTALL), HOST[0])
assert_right(call(HOST, [row, row], "f32"), 2 * row, "f32")
assert_refused(call(HOST, [row, row[1:]], "f32"), CHECK_FAILED, "3:10: linalg.generic: dimension 0")
