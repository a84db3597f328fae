"""Each bad input gets one error that names the cause, exit status 1, and no output file."""

# REQUIRES: numpy
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s

import io
import json
import re
import struct
from pathlib import Path

import numpy as np
from support.runner import call, identity, succeed

VECTOR = identity("tensor<4xf32>")
NAMED = VECTOR.replace("xf32>", 'xf32> {glu.name = "w"}', 1)
BLOCK = """
func.func @main(%x: tensor<?x?xf32>, %w: tensor<?x8xf32>, %y: tensor<?x8xf32>) -> tensor<?x8xf32> {
  %h = glu.gated_matmul %x : tensor<?x?xf32> gate<in_out>(%w : tensor<?x8xf32>)
      outs(%y : tensor<?x8xf32>) SCHEDULES hidden {
  ^bb0(%g: f32):
    glu.yield %g : f32
  } -> tensor<?x8xf32>
  return %h : tensor<?x8xf32>
}
"""
ASSERTING = """
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %never = arith.constant false
  cf.assert %never, "the program's own words"
  return %x : tensor<4xf32>
}
"""


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def npy_with_header(header):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode()


def safetensors(header, data=bytes(16)):
    text = header if isinstance(header, str) else json.dumps(header)
    return struct.pack("<Q", len(text)) + text.encode() + data


def entry(**changes):
    return {"dtype": "F32", "shape": [4], "data_offsets": [0, 16]} | changes


GOOD = npy(np.ones(4, "f4"))


def refused(pattern, program=VECTOR, *flags, inputs=(GOOD,), weights=(), outputs=("y.npy",)):
    Path("p.mlir").write_bytes(program if isinstance(program, bytes) else program.encode())
    Path("y.npy").write_text("from an earlier run")
    command = ["glu-run", "p.mlir", *flags, *(f"--output={path}" for path in outputs)]
    for flag, files in {"input": inputs, "weights": weights}.items():
        for index, contents in enumerate(files):
            Path(f"{flag}{index}").write_bytes(contents)
            command.append(f"--{flag}={flag}{index}")
    before = set(Path().iterdir())
    done = call(*command)
    assert done.returncode == 1, f"{pattern}: exit status {done.returncode}\n{done.stderr}"
    assert done.stderr.count("error:") == 1 and re.search(pattern, done.stderr), done.stderr
    assert set(Path().iterdir()) == before, f"{pattern}: a file was left behind"
    assert Path("y.npy").read_text() == "from an earlier run", f"{pattern}: the output changed"


def bad_input(pattern, contents, type="tensor<4xf32>"):
    refused(f"'input0', for argument 0: .*{pattern}", identity(type), inputs=[contents])


def bad_weights(pattern, *files, program=NAMED):
    refused(pattern, program, inputs=[], weights=files)


# Programs.
refused(r"p.mlir:1:\d+: error: expected", "func.func @main(")
refused(r"p.mlir:1:.*type of return operand", VECTOR.replace("-> (tensor<4", "-> (tensor<5"))
refused("linalg-on-tensors", identity("!torch.vtensor<[4],f32>"))
refused("p.mlir.*no function @main", "")
refused("among a, b", VECTOR.replace("main", "a") + VECTOR.replace("main", "b"))
refused("no function @other", VECTOR, "--entry=other")
refused("@main has no body", "func.func private @main()")
for type in ["tensor<4xf8E5M2>", "tensor<4xcomplex<f32>>", "tensor<*xf32>", "memref<4xf32>", "i4"]:
    refused(f"argument 0 of @main has the unsupported type {re.escape(type)}", identity(type))
refused("up to rank 8", identity(f"tensor<{'1x' * 9}f32>"))
succeed("glu-opt", "--emit-bytecode", "-o", "p.mlirbc", stdin=VECTOR)
bytecode = Path("p.mlirbc").read_bytes()
# The version follows the magic number, as a varint.
refused("bytecode version 99 is newer", bytecode[:4] + bytes([2 * 99 + 1]) + bytecode[5:])
refused("p.mlir", bytecode[: len(bytecode) // 2])

# Flags.
refused("pentium9", VECTOR, "--target=pentium9")
refused("unknown GPU target 'sm_75'", VECTOR, "--target=sm_75")
refused("--threads must be from 1 to 1024", VECTOR, "--threads=0")
refused("--threads must be from 1 to 1024", VECTOR, "--threads=1000000")
refused("--tokens must not be negative", VECTOR, "--tokens=-1")
refused("--tokens is for random inputs", VECTOR, "--tokens=3")
refused("--tolerance needs --check", VECTOR, "--tolerance=1")
refused("nothing to do", outputs=[])
refused("needs 1 input file.*got 0", inputs=[])
refused("needs 1 input file.*got 2", inputs=[GOOD, GOOD])
refused("needs 1 output file.*got 2", outputs=["y.npy", "z.npy"])
refused("'absent.npy'.*No such file", VECTOR, "--input=absent.npy", inputs=[])
refused("'/dev/zero'.*a device", VECTOR, "--input=/dev/zero", inputs=[])
pair = identity("tensor<4xf32>", "tensor<4xf32>")
refused("'no/z.npy': No such file", pair, inputs=[GOOD] * 2, outputs=["y.npy", "no/z.npy"])
refused("'/dev/full': No space", pair, inputs=[GOOD] * 2, outputs=["y.npy", "/dev/full"])
refused("an output twice", pair, inputs=[GOOD] * 2, outputs=["z.npy", "./z.npy"])

# .npy files.
bad_input("not a .npy file", b"")
bad_input("zip archive", b"PK\x03\x04")
bad_input("truncated in the .npy header", GOOD[:20])
bad_input("truncated: float32 of shape .4. takes 16 bytes, but there are 15", GOOD[:-1])
bad_input("too long", GOOD + b"\0")
bad_input("version 9", GOOD[:6] + b"\x09" + GOOD[7:])
bad_input("the limit is 65535", GOOD[:6] + b"\x02\x00\xff\xff\xff\xff")
bad_input("'<c8' is not supported", npy(np.ones(4, "c8")))
bad_input("'.O' is not supported", npy(np.array([None])))
bad_input("not that of a plain array", npy(np.zeros(4, "f4,f4")))
for shape in ["(-4,)", f"({2**62}, {2**62}, 0)"]:
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}"
    bad_input("out of range", npy_with_header(header))
bad_input(r"shape \[5\] does not fit tensor<4xf32>", npy(np.ones(5)))
bad_input(r"shape \[4, 1\] does not fit tensor<\?xf32>", npy(np.ones((4, 1))), "tensor<?xf32>")
bad_input("element 1 is 70000, which f16 cannot", npy(np.array([1, 7e4])), "tensor<2xf16>")
bad_input("element 0 is 0.5, which i32 cannot", npy(np.array(0.5)), "i32")
bad_input("element 0 is 300, which i8 cannot", npy(np.array(300)), "i8")
bad_input("element 0 is 2, which i1 cannot", npy(np.array(2)), "i1")
bad_input("the values or the bits of bf16", npy(np.ones(4, "u2")), "tensor<4xbf16>")

# safetensors files.
good = safetensors({"w": entry()})
bad_weights("'weights0': not a safetensors file", GOOD)
bad_weights("truncated in the safetensors header", good[:20])
bad_weights("'weights0': 'w', for argument 0: truncated", good[:-1])
bad_weights("the limit is 100000000", struct.pack("<Q", 2**63) + b"{}")
bad_weights("not JSON", safetensors("{w}"))
bad_weights("nests more than", safetensors('{"w":' + "[" * 1_000_000))
bad_weights("shape", safetensors({"w": entry(shape="four")}))
bad_weights("F8_E4M3.* is not supported", safetensors({"w": entry(dtype="F8_E4M3")}))
bad_weights("not a start and an end", safetensors({"w": entry(data_offsets=[16, 0])}))
bad_weights("does not fit", safetensors({"w": entry(shape=[2, 2])}))
bad_weights("'weights1': 'w' is in an earlier file too", good, good)
bad_weights("no 'w', for argument 0.*layer.w", safetensors({"layer.w": entry()}))
bad_weights("give each weight argument a glu.name", good, program=VECTOR)

# Compiling and running.
unscheduled = BLOCK.replace("SCHEDULES", "")
matrices = [npy(np.ones(shape)) for shape in [(2, 3), (4, 8), (2, 8)]]
refused("p.mlir:3.*(features|size)", unscheduled, inputs=matrices)
refused("the program's own words", ASSERTING)
schedule = "#glu.schedule<block 64, [<outer, tokens = 32, vectors = 8, depth = 64, width = 7>]>"
refused("p.mlir:[34]", BLOCK.replace("SCHEDULES", f"schedules [{schedule}]"), inputs=matrices)
for tokens in [10**7, 2**62]:
    refused("not enough memory", unscheduled, "--check", f"--tokens={tokens}", inputs=[])
refused("check failed.*should be", unscheduled, "--check", "--tolerance=0", inputs=[])
