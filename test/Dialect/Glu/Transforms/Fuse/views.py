"""Fusion keeps the result of blocks wrapped in random transposes, reshapes, slices and casts.

Sizes are small and often equal, so that a wrong index shows in the numbers and not in the types.
Upstream's loops run the decomposed output, which leaves the matcher alone under test.
"""

# REQUIRES: numpy
# RUN: %python %s 0 100

import random
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from support.runner import optimize, succeed
from support.tensor_ir import Function, letters, literal

LOWER = [
    "--glu-decompose",
    "--one-shot-bufferize=bufferize-function-boundaries",
    "--convert-linalg-to-loops",
    "--memref-expand",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]


class Block(Function):
    def __init__(self, seed):
        super().__init__()
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.batch = self.chance(0.2)
        tokens = [self.pick(1, 2, 2, 3, 4) for _ in range(self.pick(0, 1, 1, 2, 2, 3))]
        width, units = self.pick(1, 2, 4, 4), self.pick(1, 2, 4, 4)
        x = self.disguise(self.draw(*tokens, width))
        if self.chance(0.5):
            gate, value = self.project(x, units), self.project(x, units)
        else:
            gate, value = self.split(self.project(x, 2 * units), units)
        gate = self.disguise(self.tanh(gate))
        hidden = self.decorate(self.combine("mulf", gate, value))
        output = self.project(hidden, width) if self.chance(0.8) else hidden
        if output.shape == x.shape and self.chance(0.5):
            output = self.combine("addf", output, x)
        if self.chance(0.2):
            output = self.transpose(output, self.shuffled(range(len(output.shape))))
        self.results = [output] + [y for y in (gate, value, hidden) if self.chance(0.05)]

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def shuffled(self, items):
        return self.random.sample(list(items), len(items))

    def draw(self, *shape):
        return self.argument(self.numbers.uniform(-1, 1, shape))

    def disguise(self, x):
        """Returns the same shape, and mostly the same elements."""
        shape, rank = x.shape, len(x.shape)
        if rank == 0 or self.chance(0.6):
            return x
        dim, order = self.random.randrange(rank), self.shuffled(range(rank))
        match self.pick("cast", "transpose", "collapse", "expand", "reshape", "slice", "shuffle"):
            case "cast":
                return self.cast(x, [self.chance(0.5) for _ in shape])
            case "transpose":
                return self.transpose(self.disguise(self.transpose(x, order)), np.argsort(order))
            case "collapse" if dim + 1 < rank:
                return self.expand(self.disguise(self.collapse(x, dim)), dim, shape[dim + 1])
            case "expand" if rank < 5:
                inner = self.pick(1, shape[dim], 2 - shape[dim] % 2)
                return self.collapse(self.disguise(self.expand(x, dim, inner)), dim)
            case "reshape":
                return self.reshape(self.reshape(x, [x.array.size // shape[-1], shape[-1]]), shape)
            case "slice":
                return self.slice(x, dim, 0, shape[dim], 1)
            case "shuffle":
                return self.reshape(self.transpose(x, order), shape)
        return x

    def operand(self, shape):
        """An argument, or part of a larger one."""
        if not shape or self.chance(0.8):
            return self.disguise(self.draw(*shape))
        dim = self.random.randrange(len(shape))
        larger = self.draw(*[2 * n if d == dim else n for d, n in enumerate(shape)])
        return self.disguise(self.cut(larger, dim, shape[dim], self.pick(0, 1), self.pick(1, 2)))

    def cut(self, x, dim, count, part, stride):
        return self.slice(x, dim, part * (count if stride == 1 else 1), count, stride)

    def decorate(self, x):
        """Adds or multiplies by something that has any of the dimensions."""
        while self.chance(0.3):
            dims = letters(x)
            read = self.pick("", dims[-1], dims[:-1], dims, self.shuffled(dims)[:2])
            other = self.operand([x.shape[dims.index(d)] for d in read])
            x = self.combine(self.pick("addf", "mulf"), x, other, "".join(read))
        return self.disguise(x)

    def project(self, x, units):
        tokens = letters(x)[:-1]
        sizes = dict(zip(tokens + "ku", [*x.shape, units], strict=True))
        held = "".join(self.shuffled("ku" + (tokens[:1] if self.batch else "")))
        weight = self.operand([sizes[d] for d in held])
        order = list(range(len(x.shape)))
        if self.chance(0.2):
            order = self.shuffled(order)
        written = "".join((tokens + "u")[d] for d in order)
        if self.chance(0.7):
            sums = self.contract(f"{tokens}k,{held}->{written}", x, weight)
        else:
            sums = self.contract(f"{held},{tokens}k->{written}", weight, x)
        return self.decorate(
            sums if order == sorted(order) else self.transpose(sums, np.argsort(order))
        )

    def split(self, packed, units):
        last, stride = len(packed.shape) - 1, self.pick(1, 2)
        if self.chance(0.5):
            halves = [self.cut(packed, last, units, part, stride) for part in (0, 1)]
        else:
            pairs = self.expand(packed, last, units if stride == 1 else 2)
            slices = [self.slice(pairs, last + stride - 1, part, 1, 1) for part in (0, 1)]
            halves = [self.collapse(half, last) for half in slices]
        return [self.decorate(half) for half in self.shuffled(halves)]


def write_check(name, block):
    """Ops that call the block and print the largest error of each result."""
    main = Function()
    inputs = [main.emit(f"arith.constant {literal(x.array)} : {x.type}") for x in block.arguments]
    types = [", ".join(x.type for x in xs) for xs in (block.arguments, block.results)]
    main.lines.append(
        f"%got:{len(block.results)} = call @{name}({', '.join(inputs)})"
        f" : ({types[0]}) -> ({types[1]})"
    )
    for number, x in enumerate(block.results):
        got = replace(x, name=f"%got#{number}")
        op = f"arith.constant {literal(-x.array)} : RESULT"
        error = main.combine("addf", got, main.result(x.array, [False] * x.array.ndim, op))
        body = "%a = math.absf %x0 : f32 %y = arith.maximumf %a, %s : f32"
        total = main.generic(f"{letters(x)}->", [error], body, np.zeros(()))
        scalar = main.emit(f"tensor.extract {total.name}[] : tensor<f32>")
        main.lines.append(f"vector.print {scalar} : f32")
    return "\n".join([f"func.func @check_{name}() {{", *main.lines, "return", "}"])


blocks = {f"seed{seed}": Block(seed) for seed in range(*map(int, sys.argv[1:]))}
functions = [block.text(name, block.results) for name, block in blocks.items()]
checks = [write_check(name, block) for name, block in blocks.items()]
calls = [f"call @check_{name}() : () -> ()" for name in blocks]
source = "\n".join([*functions, *checks, "func.func @main() {", *calls, "return", "}"])

fused = optimize(source, "--glu-fuse")
assert optimize(fused, "--glu-fuse") == fused, "a second fusion changed the module"
assert fused.count("value<") > len(blocks) / 3, "too few blocks were fused to prove anything"

lowered = optimize(fused, "--glu-raise-matmuls", *LOWER)
libraries = Path(shutil.which("mlir-runner")).resolve().parents[1] / "lib"
support = next(libraries.glob("libmlir_c_runner_utils.*"))
printed = succeed(
    "mlir-runner", "--entry-point-result=void", f"--shared-libs={support}", stdin=lowered
)
names = [name for name, block in blocks.items() for _ in block.results]
errors = zip(names, map(float, printed.split()), strict=True)
wrong = [(name, error) for name, error in errors if not error < 1e-4]
assert not wrong, wrong
