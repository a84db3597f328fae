"""Stock tools run the kernels, in a host's own signatures and on OpenMP's threads."""

# REQUIRES: numpy, ml_dtypes
# Stock tools lack the sanitizers' runtime.
# UNSUPPORTED: sanitize
# RUN: %python %s %{build}/lib/GluPlugin.so %{llvm_libs}

import re
import sys

import numpy as np
from support.c_host import make_block
from support.runner import TOLERANCES, succeed

PLUGIN = [f"--load-{kind}-plugin={sys.argv[1]}" for kind in ["dialect", "pass"]]
LIBRARIES = ["libomp.so", "libmlir_runner_utils.so", "libmlir_c_runner_utils.so"]
BUFFERIZE = (
    "one-shot-bufferize{bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map}"
)
TO_VECTOR = f"""glu-fuse, {BUFFERIZE}, buffer-deallocation-pipeline,
    glu-plan, glu-to-vector{{threads=3}}, glu-expand-math"""
TO_LLVM = """
    --scf-forall-to-parallel --convert-scf-to-openmp --canonicalize --expand-strided-metadata
    --lower-affine --convert-scf-to-cf --convert-vector-to-llvm=enable-x86vector --convert-to-llvm
    --reconcile-unrealized-casts"""


def add_caller(program, arguments, type):
    """Adds a function that calls @main on constants and prints the result."""
    declared, result = re.search(r"@main\((.*)\) -> \(?(tensor<.*?>)", program).groups()
    types = re.findall(r"tensor<.*?>", declared)
    lines = []
    for i, (data, dynamic) in enumerate(zip(arguments, types, strict=True)):
        static = dynamic.replace("?", str(len(data)))
        lines.append(f'%c{i} = arith.constant dense<"0x{data.tobytes().hex()}"> : {static}')
        lines.append(f"%a{i} = tensor.cast %c{i} : {static} to {dynamic}")
    names = ", ".join(f"%a{i}" for i in range(len(types)))
    body = "\n".join(lines)
    return f"""{program}
    func.func private @printMemref{type.upper()}(tensor<*x{type}>)
        attributes {{llvm.emit_c_interface}}
    func.func @start() {{
      {body}
      %y = call @main({names}) : ({", ".join(types)}) -> {result}
      %any = tensor.cast %y : {result} to tensor<*x{type}>
      call @printMemref{type.upper()}(%any) : (tensor<*x{type}>) -> ()
      return
    }}"""


for type in ["f32", "bf16"]:
    program, arguments, wanted = make_block(type, 37)
    pipeline = f"--pass-pipeline=builtin.module({TO_VECTOR})"
    vector = succeed("mlir-opt", *PLUGIN, pipeline, stdin=add_caller(program, arguments, type))
    assert re.search(rf"@main\((%\w+: memref<[^>]*>(, )?){{4}}\) -> memref<\?x149x{type}>", vector)
    assert "scf.forall" in vector
    assert vector.count("memref.alloc(") == vector.count("memref.dealloc ")

    # Without the plugin, a glu op would not parse.
    lowered = succeed("mlir-opt", *TO_LLVM.split(), stdin=vector)
    flags = [f"--shared-libs={sys.argv[2]}/{name}" for name in LIBRARIES]
    output = succeed(
        "mlir-runner", "-O1", "-e=start", "--entry-point-result=void", *flags, stdin=lowered
    )
    got = np.array(re.findall(r"[^][,\s]+", output.split("data =")[1]), float).reshape(wanted.shape)
    assert np.linalg.norm(got - wanted) <= TOLERANCES[type] * np.linalg.norm(wanted)
