"""Three copies of LLVM each compile something in one process. The argument says who loads first."""

import importlib
import sys

if sys.argv[1] == "glu_mlir":
    importlib.import_module("glu_mlir").compile("func.func @main() { return }", cache=False)

import torch
import triton
import triton.language as tl
from torch_mlir import fx
from triton.backends.compiler import GPUTarget


@triton.jit
def store_one(pointer):
    tl.store(pointer, 1.0)


class Gated(torch.nn.Module):
    def forward(self, x, gate, value):
        return torch.relu(x @ gate) * (x @ value)


def compile_with_triton(capability):
    source = triton.compiler.ASTSource(store_one, {"pointer": "*fp32"})
    kernel = triton.compile(source, GPUTarget("cuda", capability, 32), {"enable_fp_fusion": False})
    assert "st.global" in kernel.asm["ptx"]


compile_with_triton(80)
tensors = [torch.randn(8, 8) for _ in range(3)]
ir = str(fx.export_and_import(Gated(), *tensors, output_type="linalg-on-tensors"))

glu_mlir = importlib.import_module("glu_mlir")
assert "glu.gated_matmul" in glu_mlir.optimize(ir, "glu-fuse").ir
torch.testing.assert_close(glu_mlir.compile(ir, cache=False)(*tensors), Gated()(*tensors))

block = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.GLU(), torch.nn.Linear(16, 8)).eval()
report = importlib.import_module("glu_mlir.torch").fuse_(torch.nn.Sequential(block))
assert report.fused, report
compile_with_triton(90)
print(glu_mlir.__file__)
