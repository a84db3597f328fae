"""Random blocks with quantized weights give what their float matrices give in float64.

For a longer run, with build/bin on PATH and test/ on PYTHONPATH: quantized.py --count=1000
"""

# REQUIRES: numpy, ml_dtypes
# RUN: %python %s --count=22

import platform
import random
from dataclasses import replace

import numpy as np
from support.blocks import PACKINGS, locate
from support.quantized import FORMATS, draw, round_to_int8
from support.runner import TOLERANCES, optimize, run
from support.seeds import try_seeds
from support.tracing import round_to

TARGETS = ["native", "native", "x86-64-v3"] if platform.machine() == "x86_64" else ["native"]
TOKENS = [1, 2, 3, 4, 5, 7, 13, 33, 70, 300]
SIZES = [2, 16, 30, 32, 48, 64, 100, 128, 256, 290, 512, 1100]


class Program:
    def __init__(self, rng, seed, gpu):
        self.rng, self.numbers, self.gpu = rng, np.random.default_rng(seed), gpu
        self.arguments = []
        self.type = rng.choice(["f32", "bf16", "f16"] if gpu else ["f32", "f32", "bf16"])

    def argument(self, type, array):
        self.arguments.append((type, array))
        return f"%a{len(self.arguments) - 1} : {type}"

    def weight(self, format, units, features):
        """The layout, with {} for its part, the operands, and the matrix."""
        order = self.rng.choice(["out_in", "in_out"])
        if format is None:
            matrix = round_to(
                "f16", self.numbers.standard_normal((units, features)) / features**0.5
            )
            stored = matrix if order == "out_in" else matrix.T
            type = f"tensor<{stored.shape[0]}x{stored.shape[1]}xf16>"
            return order + "{}", self.argument(type, stored), matrix
        if self.gpu and self.rng.random() < 0.8:
            format = replace(format, result=self.type)
        weight = draw(self.numbers, format, units, features)
        operands = ", ".join(self.argument(*operand) for operand in weight.operands(order))
        return f"{order}{{}} as {format}", operands, weight.matrix

    def write(self, first_format):
        """The text, the inputs of both projections and the matrices that they meet."""
        rng, type = self.rng, self.type
        width, hidden, outputs = rng.choices(SIZES, k=3)
        x = round_to(type, self.numbers.standard_normal((rng.choice(TOKENS), width)))
        input = self.argument(f"tensor<?x{width}x{type}>", x)
        others = [first_format] * 12 + [*FORMATS.values(), None, None]

        if rng.random() < 0.3:
            layout, operands, packed = self.weight(first_format, 2 * hidden, width)
            up = []
            for part in PACKINGS[rng.choice(list(PACKINGS))]:
                first, step = locate(part, hidden)
                up.append((layout.format(f", {part}"), operands, packed[first::step][:hidden]))
        else:
            up = [
                self.weight(format, hidden, width) for format in [first_format, rng.choice(others)]
            ]
        weights = [*up, self.weight(rng.choice(others), outputs, hidden)]
        clauses = [
            f"{name}<{layout.format('')}>({operands})"
            for name, (layout, operands, _) in zip(["gate", "value", "down"], weights, strict=True)
        ]
        signature = ", ".join(f"%a{i}: {type}" for i, (type, _) in enumerate(self.arguments))
        result = f"tensor<?x{outputs}xf32>"
        rounding = f"%h = arith.truncf %p : f32 to {type}" if type != "f32" else ""
        text = f"""func.func @main({signature}) -> {result} {{
          %c0 = arith.constant 0 : index
          %n = tensor.dim %a0, %c0 : {self.arguments[0][0]}
          %init = tensor.empty(%n) : {result}
          %y = glu.ffn {input} {" ".join(clauses)} outs(%init : {result}) hidden {{
          ^bb0(%g: f32, %v: f32):
            %t = math.tanh %g : f32
            %p = arith.mulf %t, %v : f32
            {rounding}
            glu.yield {"%h" if rounding else "%p"} : {type}
          }} -> {result}
          return %y : {result}
        }}"""
        return text, x, [matrix for _, _, matrix in weights]


def evaluate(x, gate, value, down, rounded=lambda x: x):
    x = rounded(x)
    return rounded(np.tanh(x @ gate.T) * (x @ value.T)) @ down.T


def check(seed, gpu):
    rng = random.Random(seed)
    name = list(FORMATS)[seed % len(FORMATS)]
    program = Program(rng, seed, gpu)
    text, x, matrices = program.write(FORMATS[name])
    arrays = [array for _, array in program.arguments]
    want = evaluate(x, *matrices)
    scale = max(np.linalg.norm(want), want.size**0.5 / 4)
    allowed = TOLERANCES[program.type] / 2 * scale
    flags = [
        f"--target={rng.choice(['sm_80', 'sm_90a'] if gpu else TARGETS)}",
        f"--threads={rng.choice([1, 2, 3])}",
        f"--prepare={rng.choice(['true', 'false'])}",
    ]

    def assert_right(text, allowed, *more_flags):
        (got,) = run(text, arrays, *flags, *more_flags)
        error = np.linalg.norm(got - want)
        assert error <= allowed, f"{more_flags}: the error is {error:.2g}, not {allowed:.2g}"

    try:
        assert_right(optimize(text), allowed)
        if not gpu:
            # Few elements may round luckily for the peers.
            theirs = np.linalg.norm(evaluate(x, *matrices, round_to_int8) - want)
            luck = 1.25 * theirs + 0.01 * scale / min(want.shape[1], *matrices[0].shape) ** 0.5
            assert_right(text, allowed + luck, "--activations=int8")
        if not gpu and rng.random() < 0.3:
            assert_right(optimize(text, "--glu-decompose"), allowed)
    except AssertionError as fault:
        print(f"--first={seed} --count=1 fails: {name} {' '.join(flags)}\n{text}\n{fault}\n")
        return False
    return True


try_seeds(__doc__, check)
