"""Random glu.moe programs, their arguments and their float64 results."""

from dataclasses import dataclass, replace

import numpy as np

from .blocks import PACKINGS, locate, mix
from .quantized import Format, draw
from .tracing import round_to, sigmoid

ROUTINGS = ["even", "one_expert", "skewed", "with_none"]
EXTENTS = ["uniform", "per_unit", "per_token", "per_element", "per_choice", "per_expert_unit"]


@dataclass
class Mixture:
    tokens: tuple[int, ...]
    experts: int
    choices: int
    width: int
    hidden: int
    outputs: int
    # Of the input, the hidden values, float weights and the result.
    type: str = "f32"
    index_type: str = "i64"
    routing_type: str = "f32"
    routing: str = "even"
    format: Format | None = None
    orders: tuple[str, str, str] = ("out_in", "out_in", "out_in")
    packing: str | None = None
    plain: bool = False
    # Whether the sizes of the tokens and of the choices are unknown.
    dynamic: bool = True
    hidden_extras: tuple[str, ...] = ()
    epilogue_extras: tuple[str, ...] = ()
    seed: int = 0


class Writer:
    """The first three arguments are the input, the experts and their weights."""

    def __init__(self, mixture):
        self.mixture = m = mixture
        self.random = np.random.default_rng(m.seed)
        self.types, self.arguments = [], []
        self.rows = (*m.tokens, m.choices)
        self.x = round_to(m.type, self.random.standard_normal((*m.tokens, m.width)))
        self.experts, self.shares = self.draw_routing()
        self.input = self.argument(self.x, m.type, len(m.tokens))
        self.route = [
            self.argument(self.experts, m.index_type, len(self.rows)),
            self.argument(self.shares, m.routing_type, len(self.rows)),
        ]

    def tensor_type(self, shape, element, unknown=0):
        unknown *= self.mixture.dynamic
        return f"tensor<{'x'.join(['?'] * unknown + [*map(str, shape[unknown:]), element])}>"

    def argument(self, array, element, unknown=0):
        self.types.append(self.tensor_type(array.shape, element, unknown))
        self.arguments.append(array)
        return f"%a{len(self.types) - 1} : {self.types[-1]}"

    def draw_routing(self):
        m = self.mixture
        experts = self.random.integers(0, m.experts + (m.routing == "with_none"), self.rows)
        popular = {"one_expert": 1, "skewed": 0.7}.get(m.routing, 0)
        experts[self.random.random(self.rows) < popular] = self.random.integers(m.experts)
        shares = self.random.uniform(0.1, 1, self.rows) * (experts < m.experts)
        return experts, round_to(m.routing_type, shares / max(m.choices, 1) ** 0.5)

    def stack(self, order, units, features):
        """The layout, with {} for its part, the operands, and the matrices."""
        m = self.mixture
        if m.format is None:
            noise = self.random.standard_normal((m.experts, units, features))
            matrices = round_to(m.type, noise / max(features, 1) ** 0.5)
            stored = matrices if order == "out_in" else matrices.swapaxes(1, 2)
            return order + "{}", self.argument(stored, m.type), matrices
        weights = [draw(self.random, m.format, units, features) for _ in range(m.experts)]
        operands = [
            self.argument(np.stack([array for _, array in each]), each[0][0].split("x")[-1][:-1])
            for each in zip(*(weight.operands(order) for weight in weights), strict=True)
        ]
        matrices = np.stack([weight.matrix for weight in weights])
        return f"{order}{{}} as {m.format}", ", ".join(operands), matrices

    def up_weights(self):
        m = self.mixture
        if not m.packing:
            return [self.stack(order, m.hidden, m.width) for order in m.orders[: 2 - m.plain]]
        layout, operands, packed = self.stack(m.orders[0], 2 * m.hidden, m.width)
        weights = []
        for part in PACKINGS[m.packing]:
            first, step = locate(part, m.hidden)
            matrices = packed[:, first::step][:, : m.hidden]
            weights.append((layout.format(f", {part}"), operands, matrices))
        return weights

    def extra(self, extent, units):
        """The operand, and its values for each choice and unit."""
        m = self.mixture
        shape, unknown, spread = {
            "uniform": ((), 0, lambda a: a),
            "per_unit": ((units,), 0, lambda a: a),
            "per_token": (m.tokens, len(m.tokens), lambda a: a[..., None, None]),
            "per_element": ((*m.tokens, units), len(m.tokens), lambda a: a[..., None, :]),
            "per_choice": (self.rows, len(self.rows), lambda a: a[..., None]),
            "per_expert_unit": ((m.experts, units), 0, lambda a: a[self.experts % m.experts]),
        }[extent]
        array = round_to("f32", self.random.standard_normal(shape))
        return f"{self.argument(array, 'f32', unknown)} {extent}", spread(array)

    def region(self, extents, units, sums):
        """Its text up to where %m, the first sum mixed with the extras, is known; and %m."""
        extras = [self.extra(extent, units) for extent in extents]
        text = f"with({', '.join(operand for operand, _ in extras)})" if extras else ""
        names = [f"%s{i}" for i in range(len(sums))] + [f"%e{i}" for i in range(len(extras))]
        text += f" {{\n  ^bb0({', '.join(f'{name}: f32' for name in names)}):\n"
        mixed = "%s0"
        for i in range(len(extras)):
            text += f"    %m{i} = arith.{'mulf' if i % 2 else 'addf'} {mixed}, %e{i} : f32\n"
            mixed = f"%m{i}"
        return text, mixed, mix(sums[0], [values for _, values in extras])

    def multiply(self, rows, matrices):
        sums = np.zeros((*self.rows, matrices.shape[1]))
        for expert, matrix in enumerate(matrices):
            sums[self.experts == expert] = rows[self.experts == expert] @ matrix.T
        return sums

    def write(self, rounded):
        m = self.mixture
        up, down = self.up_weights(), self.stack(m.orders[2], m.outputs, m.hidden)
        rows = np.broadcast_to(rounded(self.x)[..., None, :], (*self.rows, m.width))
        sums = [self.multiply(rows, matrices) for _, _, matrices in up]

        hidden_text, name, gate = self.region(m.hidden_extras, m.hidden, sums)
        hidden_text += f"    %a = glu.swish {name} : f32\n"
        name, hidden = "%a", gate * sigmoid(gate)
        if len(sums) == 2:
            hidden_text += "    %p = arith.mulf %a, %s1 : f32\n"
            name, hidden = "%p", hidden * sums[1]
        if m.type != "f32":
            hidden_text += f"    %h = arith.truncf {name} : f32 to {m.type}\n"
            name = "%h"
        hidden_text += f"    glu.yield {name} : {m.type}"
        sums = [self.multiply(rounded(hidden), down[2])]
        epilogue_text, name, results = self.region(m.epilogue_extras, m.outputs, sums)

        weights = "\n      ".join(
            f"{keyword}<{layout.format('')}>({operands})"
            for keyword, (layout, operands, _) in [
                *zip(["gate", "value"], up, strict=False),
                ("down", down),
            ]
        )
        result = self.tensor_type((*m.tokens, m.outputs), m.type, len(m.tokens))
        dims = range(len(m.tokens) * m.dynamic)
        sizes = "".join(
            f"  %c{i} = arith.constant {i} : index\n"
            f"  %n{i} = tensor.dim %a0, %c{i} : {self.types[0]}\n"
            for i in dims
        )
        signature = ", ".join(f"%a{i}: {type}" for i, type in enumerate(self.types))
        text = f"""func.func @main({signature}) -> {result} {{
{sizes}  %init = tensor.empty({", ".join(f"%n{i}" for i in dims)}) : {result}
  %y = glu.moe {self.input} route({", ".join(self.route)})
      {weights}
      outs(%init : {result}) hidden {hidden_text}
  }} epilogue {epilogue_text}    glu.yield {name} : f32
  }} -> {result}
  return %y : {result}
}}
"""
        return text, self.arguments, (results * self.shares[..., None]).sum(-2)


def write(mixture, rounded=lambda x: x, **changes):
    """The program, its arguments and its result, if each projection's input is `rounded`."""
    return Writer(replace(mixture, **changes)).write(rounded)
