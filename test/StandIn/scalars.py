"""What LLVM emits for scalar operations gives NumPy's bits, at the edges too."""

# REQUIRES: ml_dtypes
# RUN: %{stand-in} %python %s

import itertools
import re

import ml_dtypes
import numpy as np
from support import stand_in
from support.runner import succeed

FLOATS = {
    "half": np.float16,
    "bfloat": ml_dtypes.bfloat16,
    "float": np.float32,
    "double": np.float64,
}
INTEGERS = {"i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64}
DTYPES = FLOATS | INTEGERS
THREADS = 512

KERNEL = """
define ptx_kernel void @scalar(ptr %x, ptr %y, ptr %z) {{
  %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %xi = getelementptr {source}, ptr %x, i32 %i
  %yi = getelementptr {source}, ptr %y, i32 %i
  %zi = getelementptr {result}, ptr %z, i32 %i
  %a = load {source}, ptr %xi
  %b = load {source}, ptr %yi
  {body}
  store {result} %r, ptr %zi
  ret void
}}
"""


def make_operands(type):
    """Every pair of edge values, and then random ones."""
    dtype, random = DTYPES[type], np.random.default_rng(0)
    if type in FLOATS:
        info = ml_dtypes.finfo(dtype)
        edges = [0.0, -0.0, 1, -1, 0.5, 2.5, np.inf, -np.inf, np.nan]
        edges += [info.max, info.tiny, info.smallest_subnormal]
        rest = random.normal(size=(THREADS, 2)) * 10 ** random.uniform(-3, 4, (THREADS, 2))
    else:
        info = np.iinfo(dtype)
        edges = [0, 1, -1, 7, info.min + 1, info.max]
        rest = random.integers(info.min, info.max, (THREADS, 2)) >> random.integers(
            0, 8, (THREADS, 2)
        )
    pairs = np.array(list(itertools.product(edges, repeat=2)), dtype)
    return np.concatenate([pairs, rest.astype(dtype)])[:THREADS].T


def check(source, result, body, reference, lanes=1):
    """`body` is lines of LLVM IR, separated by semicolons, with T for the source type."""
    types = [f"<{lanes} x {type}>" if lanes > 1 else type for type in (source, result)]
    body = re.sub(r"\bT\b", types[0], body).replace(";", "\n")
    module = KERNEL.format(source=types[0], result=types[1], body=body)
    flags = ["-mtriple=nvptx64-nvidia-cuda", "-mcpu=sm_90", "-mattr=+ptx80", "-O3"]
    kernel = stand_in.load(succeed("llc", *flags, stdin=module))
    a, b = make_operands(source)
    expected = np.asarray(reference(a, b)).astype(DTYPES[result])
    addresses = [stand_in.upload(array) for array in (a, b, np.zeros_like(expected))]
    stand_in.launch(kernel, [1], THREADS // lanes, addresses)
    actual = stand_in.download(addresses[2], THREADS, expected.dtype)
    bits = f"u{expected.itemsize}"
    wrong = (actual.view(bits) != expected.view(bits)) & ~(np.isnan(actual) & np.isnan(expected))
    assert not wrong.any(), f"{body}\n{a[wrong]}\n{b[wrong]}\n{actual[wrong]}\n{expected[wrong]}"


def unsigned(array):
    return array.view(f"u{array.itemsize}")


def saturate(array, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.array(
        [0 if x != x else int(min(max(x, low), high)) for x in map(float, array)], dtype
    )


def check_integers(type):
    bits = np.iinfo(DTYPES[type]).bits
    odd, amount = "%c = or T %b, 1;", f"%c = and T %b, {bits - 1};"
    wide = f"i{2 * bits}"
    for body, reference in [
        ("%c = mul T %a, %b; %r = sub T %c, %a", lambda a, b: a * b - a),
        (odd + "%r = udiv T %a, %c", lambda a, b: unsigned(a) // unsigned(b | 1)),
        (odd + "%r = srem T %a, %c", lambda a, b: np.fmod(a, b | 1)),
        ("%r = sdiv T %a, 7", lambda a, b: (a - np.fmod(a, 7)) // 7),
        (amount + "%r = shl T %a, %c", lambda a, b: a << (b & bits - 1)),
        (amount + "%r = ashr T %a, %c", lambda a, b: a >> (b & bits - 1)),
        ("%c = lshr T %a, 3; %r = and T %c, 15", lambda a, b: a >> 3 & 15),
        ("%c = shl T %a, 2; %r = ashr T %c, 5", lambda a, b: a << 2 >> 5),
        ("%r = call T @llvm.smin(T %a, T %b)", np.minimum),
        ("%r = call T @llvm.umax(T %a, T %b)", lambda a, b: np.maximum(unsigned(a), unsigned(b))),
        ("%r = call T @llvm.abs(T %a, i1 0)", lambda a, b: np.abs(a)),
        ("%r = call T @llvm.ctpop(T %a)", lambda a, b: np.bitwise_count(unsigned(a))),
        (
            "%r = call T @llvm.ctlz(T %a, i1 0)",
            lambda a, b: [bits - int(x).bit_length() for x in unsigned(a)],
        ),
        (
            "%r = call T @llvm.fshl(T %a, T %b, T 3)",
            lambda a, b: unsigned(a) << 3 | unsigned(b) >> bits - 3,
        ),
        (
            f"%c = sext T %a to {wide}; %d = sext T %b to {wide}; %e = mul {wide} %c, %d;"
            f"%f = add {wide} %e, %d; %g = lshr {wide} %f, {bits}; %r = trunc {wide} %g to T",
            lambda a, b: (a.astype(object) + 1) * b.astype(object) >> bits,
        ),
    ]:
        check(type, type, body, reference)
    if bits > 8:
        check(type, type, "%r = call T @llvm.bswap(T %a)", lambda a, b: a.byteswap())
    check(type, "float", "%r = sitofp T %a to float", lambda a, b: a)
    check(type, "double", "%r = uitofp T %a to double", lambda a, b: unsigned(a))


def check_floats(type, lanes):
    select = f"; %r = select {'i1' if lanes == 1 else '<2 x i1>'} %c, T %a, T %b"
    for body, reference in [
        ("%r = fadd T %a, %b", np.add),
        ("%r = fsub T %a, %b", np.subtract),
        ("%r = fmul T %a, %b", np.multiply),
        ("%r = fdiv T %a, %b", np.divide),
        ("%c = call T @llvm.fabs(T %a); %r = fneg T %c", lambda a, b: -np.abs(a)),
        ("%r = call T @llvm.sqrt(T %a)", lambda a, b: np.sqrt(a)),
        ("%r = call T @llvm.floor(T %a)", lambda a, b: np.floor(a)),
        ("%r = call T @llvm.roundeven(T %a)", lambda a, b: np.rint(a)),
        ("%r = call T @llvm.copysign(T %a, T %b)", np.copysign),
        (
            "%r = call T @llvm.maximum(T %a, T %b)",
            lambda a, b: np.where((a == 0) & (b == 0), a + b, np.maximum(a, b)),
        ),
        ("%c = fcmp ult T %a, %b" + select, lambda a, b: np.where(a >= b, b, a)),
        ("%c = fcmp one T %a, %b" + select, lambda a, b: np.where((a < b) | (a > b), a, b)),
    ]:
        check(type, type, body, reference, lanes)


np.seterr(all="ignore")
for type in INTEGERS:
    check_integers(type)
for type in FLOATS:
    check_floats(type, 1)
for type in ["half", "bfloat"]:
    check_floats(type, 2)
    check(type, "float", "%r = fpext T %a to float", lambda a, b: a)
    check("float", type, f"%r = fptrunc T %a to {type}", lambda a, b: a)
    check("float", type, f"%r = fptrunc T %a to <2 x {type}>", lambda a, b: a, lanes=2)
check("double", "float", "%r = fptrunc T %a to float", lambda a, b: a)
for type in ["i32", "i64"]:
    body = f"%r = call {type} @llvm.fptosi.sat(T %a)"
    check("float", type, body, lambda a, b, type=type: saturate(a, DTYPES[type]))
