"""What `compile` and `optimize` take, and how they refuse the rest."""

# REQUIRES: glu_mlir
# RUN: %python %s

import platform
import subprocess

import glu_mlir
import numpy as np
from glu_mlir import CompileError
from support import swiglu
from support.raises import raises
from support.runner import identity

program, arrays = swiglu.program(), swiglu.arguments()

bytecode = subprocess.check_output(["glu-opt", "--emit-bytecode"], input=program.encode())
swiglu.check(glu_mlir.compile(bytecode)(*arrays), arrays)
is_x86 = platform.machine() == "x86_64"
here, elsewhere = ("x86-64-v3", "neoverse-v1") if is_x86 else ("cortex-a53", "x86-64-v3")
swiglu.check(glu_mlir.compile(program, target=here)(*arrays), arrays)

two = identity("f32").replace("@main", "@one") + identity("i32").replace("@main", '@"zwölf"')
assert glu_mlir.compile(two, entry="zwölf")(12).dtype == np.int32

REFUSED = {
    "choose the entry among one, zwölf": (two, {}),
    "there is no function @three": (two, {"entry": "three"}),
    r"<input>:2:8: error: use of undeclared SSA value name\nreturn %x": (
        "func.func @main() -> f32 {\nreturn %x : f32 }",
        {},
    ),
    "linalg-on-tensors": ("func.func @main(%x: !torch.int) { return }", {}),
    "unsupported type tensor<2xcomplex<f32>>": (identity("tensor<2xcomplex<f32>>"), {}),
    "no public one": ("", {}),
    "unexpected character": (b"\xff\xfe", {}),
    "error": (bytecode[: len(bytecode) // 2], {}),
    "unknown target 'z80'": (program, {"target": "z80"}),
    "cannot run code for": (program, {"target": elsewhere}),
}
for message, (ir, options) in REFUSED.items():
    with raises(CompileError, message):
        glu_mlir.compile(ir, **options)
for threads in [0, -1, 1025]:
    with raises(ValueError, "threads must be from 1 to 1024"):
        glu_mlir.compile(program, threads=threads)
with raises(TypeError, "MLIR text or bytecode, not a PosixPath"):
    glu_mlir.compile(swiglu.EXAMPLE)

for pipeline in ["inline,glu-fuse", "builtin.module(glu-fuse,func.func(cse))"]:
    fused = glu_mlir.optimize(bytecode, pipeline)
    assert "glu.ffn" in fused.ir
    (remark,) = fused.remarks
    assert (remark.kind, remark.category) == ("passed", "glu-fuse"), remark
    assert (remark.name, remark.function) == ("glu.ffn", "main"), remark
    assert remark.message == "Variant=SwiGLU, Sizes=?x24 -> 40 -> 24", remark
    assert remark.location.startswith('loc("<stdin>":'), remark
swiglu.check(glu_mlir.compile(fused.ir)(*arrays), arrays)

# With f64, which has no kernel, the reason comes back as it was written.
missed = glu_mlir.optimize(swiglu.program("f64"), "glu-fuse").remarks
assert missed and all(r.kind == "missed" and "f64" in r.message for r in missed), missed

with raises(CompileError, "invalid pipeline: .*'no-such-pass' does not refer to a registered"):
    glu_mlir.optimize(program, "no-such-pass")
with raises(CompileError, "unknown target 'z80'"):
    glu_mlir.optimize(program, "glu-to-cpu{target=z80}")
