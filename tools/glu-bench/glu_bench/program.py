"""Writes the block as a front end would: plain linalg on tensors, one op for each step.

A mixture, or a block with quantized weights, is written as the one op that holds it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from .gates import Gate
from .suite import GROUP_FEATURES, Block, Orientation

WEIGHT_NAMES = ("gate", "value", "down")


@dataclass(frozen=True)
class Matrix:
    name: str
    rows: int | None
    """None for the number of tokens."""
    columns: int
    element: str
    experts: int = 0
    """Unless 0, it is a stack of so many."""

    @property
    def type(self) -> str:
        stack = f"{self.experts}x" if self.experts else ""
        return f"tensor<{stack}{self.rows or '?'}x{self.columns}x{self.element}>"

    def __str__(self) -> str:
        return f"{self.name} : {self.type}"


class Writer:
    """Collects the ops of a function body."""

    def __init__(self, x: Matrix) -> None:
        self.lines = [
            "%c0 = arith.constant 0 : index",
            "%fill = arith.constant 0.0 : f32",
            f"%tokens = tensor.dim {x.name}, %c0 : {x.type}",
        ]

    def define(self, like: Matrix, op: str) -> Matrix:
        result = Matrix(f"%{len(self.lines)}", like.rows, like.columns, like.element)
        self.lines.append(f"{result.name} = {op}")
        return result

    def empty(self, rows: int | None, columns: int, element: str) -> Matrix:
        like = Matrix("", rows, columns, element)
        return self.define(like, f"tensor.empty({'' if rows else '%tokens'}) : {like.type}")

    def transpose(self, matrix: Matrix) -> Matrix:
        init = self.empty(matrix.columns, matrix.rows or 0, matrix.element)
        op = f"linalg.transpose ins({matrix}) outs({init}) permutation = [1, 0]"
        return self.define(init, op)

    def elementwise(self, inputs: dict[str, Matrix], body: list[str], element: str) -> Matrix:
        """`body` computes %a, of type `element`, from the keys of `inputs`."""
        matrices = list(inputs.values())
        init = self.empty(None, matrices[0].columns, element)
        maps = ", ".join(["affine_map<(t, u) -> (t, u)>"] * (len(inputs) + 1))
        arguments = ", ".join(f"{name}: {matrix.element}" for name, matrix in inputs.items())
        lines = [
            f"linalg.generic {{indexing_maps = [{maps}],",
            '    iterator_types = ["parallel", "parallel"]}',
            f"    {ins(*matrices)} outs({init}) {{",
            f"^bb0({arguments}, %out: {element}):",
            *(f"  {line}" for line in body),
            f"  linalg.yield %a : {element}",
            f"}} -> {init.type}",
        ]
        return self.define(init, "\n  ".join(lines))

    def linear(self, x: Matrix, weight: Matrix, orientation: Orientation) -> Matrix:
        if orientation == "out_in":
            weight = self.transpose(weight)
        init = self.empty(None, weight.columns, "f32")
        zeros = self.define(init, f"linalg.fill ins(%fill : f32) outs({init}) -> {init.type}")
        sums = self.define(init, f"linalg.matmul {ins(x, weight)} outs({zeros}) -> {init.type}")
        if x.element == "f32":
            return sums
        rounding = f"%a = arith.truncf %sum : f32 to {x.element}"
        return self.elementwise({"%sum": sums}, [rounding], x.element)

    def block(
        self, x: Matrix, weights: list[Matrix], gate: Gate, orientation: Orientation
    ) -> Matrix:
        element = x.element
        gates = self.linear(x, weights[0], orientation)
        if gate.ops:
            gates = self.elementwise({"%g": gates}, typed_ops(gate, element), element)
        values = self.linear(x, weights[1], orientation)
        product = f"%a = arith.mulf %g, %v : {element}"
        hidden = self.elementwise({"%g": gates, "%v": values}, [product], element)
        return self.linear(hidden, weights[2], orientation)

    def fused_block(
        self, x: Matrix, routing: list[Matrix], weights: list[Matrix], gate: Gate, block: Block
    ) -> Matrix:
        """A quantized weight is two of `weights`: its codes and its scales."""
        layout = "out_in"
        if quantization := block.quantization:
            layout += (
                f" as <ui{quantization.bits}, [<scale, group = {GROUP_FEATURES}>], "
                f"per_byte = {quantization.per_byte}, zero = {quantization.zero}>"
            )
        each = len(weights) // len(WEIGHT_NAMES)
        init = self.empty(None, x.columns, x.element)
        rounding = [f"  %rounded = arith.truncf %h : f32 to {x.element}"] * (x.element != "f32")
        lines = [
            f"glu.moe {x} route({listed(routing)})" if routing else f"glu.ffn {x}",
            *(
                f"  {name}<{layout}>({listed(weights[index * each :][:each])})"
                for index, name in enumerate(WEIGHT_NAMES)
            ),
            f"  outs({init}) hidden {{",
            "^bb0(%g: f32, %v: f32):",
            *(f"  {op}" for op in typed_ops(gate, "f32")),
            f"  %h = arith.mulf {'%a' if gate.ops else '%g'}, %v : f32",
            *rounding,
            f"  glu.yield {'%rounded' if rounding else '%h'} : {x.element}",
            f"}} -> {init.type}",
        ]
        return self.define(init, "\n  ".join(lines))


def listed(matrices: list[Matrix]) -> str:
    return ", ".join(map(str, matrices))


def typed_ops(gate: Gate, element: str) -> list[str]:
    return [f"{op.strip()} : {element}" for op in gate.ops.splitlines() if op.strip()]


def declare_weights(block: Block, orientation: Orientation, layer: int) -> Iterator[Matrix]:
    for name, shape in zip(WEIGHT_NAMES, block.weight_shapes(orientation), strict=True):
        if block.quantization:
            codes, scales = block.quantization.stored_shapes(*shape)
            yield Matrix(f"%{name}{layer}", *codes, "i8", block.experts)
            yield Matrix(f"%{name}_scales{layer}", *scales, "f16", block.experts)
        else:
            yield Matrix(f"%{name}{layer}", *shape, block.stored_type, block.experts)


def ins(*matrices: Matrix) -> str:
    names = ", ".join(matrix.name for matrix in matrices)
    return f"ins({names} : {', '.join(matrix.type for matrix in matrices)})"


def write_program(block: Block, gate: Gate, orientation: Orientation, layers: int = 1) -> str:
    """`main` takes the tokens, any routing, then the gate, value and down matrix of each layer."""
    x = Matrix("%x", None, block.width, block.input_type)
    routing = [
        Matrix(name, None, block.choices, element)
        for name, element in [("%experts", "i64"), ("%expert_weights", "f32")]
        if block.experts
    ]
    arguments = [x, *routing]
    writer = Writer(x)
    for layer in range(layers):
        weights = list(declare_weights(block, orientation, layer))
        arguments += weights
        if block.quantization or block.experts:
            x = writer.fused_block(x, routing, weights, gate, block)
        else:
            x = writer.block(x, weights, gate, orientation)
    body = "\n  ".join([*writer.lines, f"return {x}"])
    return f"func.func @main({listed(arguments)}) -> {x.type} {{\n  {body}\n}}\n"
