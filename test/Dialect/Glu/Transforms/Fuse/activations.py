"""Which spellings become named activations, and which stay as written."""

# REQUIRES: numpy
# RUN: %python %s

import re

from support.runner import optimize

# A spelling is a formula in x, in prefix notation, over arith and math ops.
SIGMOID = "divf 1 addf exp negf {} 1"
TANH_GELU = "mulf mulf 0.5 x addf 1 tanh {}"
CUBIC = "addf x mulf 0.044715 {}"
CASES = [
    ("f32", SIGMOID.format("x"), "glu.sigmoid %gate"),
    ("f32", "mulf x " + SIGMOID.format("x"), "glu.swish %gate :"),
    ("f32", "divf x addf 1 exp negf x", "glu.swish %gate :"),
    ("f32", "mulf x " + SIGMOID.format("mulf 1.5 x"), "glu.swish %gate beta 1.5"),
    ("f32", "divf x addf 1 exp mulf x -1.5", "glu.swish %gate beta 1.5"),
    ("f32", "mulf x divf 1 addf 1 exp x", "glu.sigmoid"),
    ("f32", "mulf x divf 1 addf 1.0001 exp negf x", None),
    ("f32", "mulf x mulf 0.5 addf 1 erf divf x 1.41421356237", "glu.gelu %gate"),
    ("f32", "mulf mulf x 0.5 addf erf mulf x 0.70710678118 1", "glu.gelu %gate"),
    ("f32", "mulf mulf x 0.5 erfc mulf negf x 0.70710678118", "glu.gelu %gate"),
    ("f32", "mulf mulf x 0.5 erfc mulf x 0.70710678118", None),
    ("f32", "mulf mulf x 0.5 addf 1 erf mulf x 0.7071", None),
    ("f32", "mulf x addf 1 erf mulf x 0.70710678118", None),
    ("bf16", "mulf mulf x 0.5 addf 1 erf mulf x 0.7071", "glu.gelu %gate"),
    *[
        (dtype, TANH_GELU.format(f"mulf {scale} {CUBIC.format(cube)}"), expected)
        for dtype, scale, cube, expected in [
            ("f32", "0.7978845608", "powf x 3", "glu.gelu_tanh %gate"),
            ("f32", "0.7978845608", "mulf x mulf x x", "glu.gelu_tanh %gate"),
            ("f32", "0.7978845608", "mulf x x", None),
            ("f32", "0.7977240352", "powf x 3", None),
            ("bf16", "0.7977240352", "powf x 3", "glu.gelu_tanh %gate"),
        ]
    ],
    (
        "f32",
        TANH_GELU.format("mulf mulf x 0.7978845608 addf 1 mulf mulf 0.044715 x x"),
        "glu.gelu_tanh %gate",
    ),
]


def emit(words, tensor, lines):
    """Appends the ops of the next subformula, and returns the name of its value."""
    word = next(words)
    if word == "x":
        return "%x"
    if not word.isalpha():
        op = f"arith.constant dense<{float(word)}>"
    else:
        arity = 2 if word in ("addf", "mulf", "divf", "powf") else 1
        dialect = "arith" if word in ("addf", "mulf", "divf", "negf") else "math"
        op = f"{dialect}.{word} " + ", ".join(emit(words, tensor, lines) for _ in range(arity))
    lines.append(f"%{len(lines)} = {op} : {tensor}")
    return f"%{len(lines) - 1}"


for dtype, formula, expected in CASES:
    t, lines = f"tensor<4x4x{dtype}>", []
    activated = emit(iter(formula.split()), t, lines)
    source = f"""
      func.func @main(%in: {t}, %wg: {t}, %wv: {t}) -> {t} {{
        %zero = arith.constant dense<0.0> : {t}
        %x = linalg.matmul ins(%in, %wg : {t}, {t}) outs(%zero : {t}) -> {t}
        %v = linalg.matmul ins(%in, %wv : {t}, {t}) outs(%zero : {t}) -> {t}
        {" ".join(lines)}
        %h = arith.mulf {activated}, %v : {t}
        return %h : {t}
      }}"""
    fused = optimize(source, "--glu-fuse")
    named = re.findall(r"glu\.(?:sigmoid|swish|gelu).*", fused)
    assert "glu.gated_matmul" in fused, (formula, fused)
    assert len(named) == bool(expected), (formula, fused)
    assert not expected or named[0].startswith(expected), (formula, fused)
