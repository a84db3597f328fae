"""Feed-forward blocks, written as linalg or as glu ops, with their float64 results.

Axes: b, t tokens; d width; f hidden units; p both halves of a packed weight; o outputs.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from support.tracing import Program, Value, take


def sigmoid(x, one=1.0):
    return 1.0 / ((-x).apply("math.exp") + one)


def gelu(x, scale=0.5**0.5):
    return x * 0.5 * ((x * scale).apply("math.erf") + 1.0)


def gelu_tanh(x, cubic=0.044715):
    inner = x + x.apply("math.powf", 3.0) * cubic
    return x * 0.5 * ((inner * math.sqrt(2 / math.pi)).apply("math.tanh") + 1.0)


def clamp(x, low, high):
    return x.apply("arith.maximumf", low).apply("arith.minimumf", high)


ACTIVATIONS = {
    "sigmoid": sigmoid,
    "silu": lambda g: g * sigmoid(g),
    "quick_gelu": lambda g: g * sigmoid(g * 1.702),
    "gelu": gelu,
    "gelu_tanh": gelu_tanh,
    "relu": lambda g: g.apply("arith.maximumf", 0.0),
    "relu_squared": lambda g: g.apply("arith.maximumf", 0.0).apply("math.powf", 2.0),
    "mish": lambda g: g * g.apply("math.exp").apply("math.log1p").apply("math.tanh"),
    "hardswish": lambda g: g * clamp(g + 3.0, 0.0, 6.0) / 6.0,
}

# Constants that are slightly off, which a matcher must not take for the true ones.
NEARLY_NAMED = {
    "nearly_silu": lambda g: g * sigmoid(g, one=1.002),
    "nearly_gelu": lambda g: gelu(g, scale=0.71),
    "nearly_gelu_tanh": lambda g: gelu_tanh(g, cubic=0.046),
}

# The parts of a packed weight that hold the gate and the value.
PACKINGS = {
    "gate_first": ("first_half", "second_half"),
    "gate_last": ("second_half", "first_half"),
    "interleaved": ("even", "odd"),
    "interleaved_gate_odd": ("odd", "even"),
}
NEAR_MISSES = [
    "accumulator",
    "another_input",
    "overlapping_halves",
    "gate_returned",
    "hidden_returned",
    "row_statistic",
]


@dataclass
class Block:
    tokens: tuple[int, ...]
    width: int
    hidden: int
    # None for a block that stops after the gate.
    outputs: int | None
    # Takes the gate's sum and, unless the block is plain, the value's.
    gate: Callable[..., Value]
    plain: bool = False
    dynamic: bool = False
    packing: str | None = None
    # Which of the gate, value and down weights are stored as PyTorch does, units first.
    out_in: tuple[bool, bool, bool] = (True, True, True)
    # The types of the input and the hidden values, the up and down weights, and the result.
    activation_type: str = "f32"
    up_type: str = "f32"
    down_type: str = "f32"
    result_type: str = "f32"
    # Linalg only: the gate runs in the activations' type, as PyTorch has it.
    narrow_gate: bool = False
    # Linalg only: a packed weight is multiplied whole, and the product is sliced.
    slice_product: bool = False
    near_miss: str | None = None
    # The extents of what is added to the gate's sum, and of what scales and shifts the result.
    hidden_extras: tuple[str, ...] = ()
    epilogue_extras: tuple[str, ...] = ()
    # Data for "x", "gate", "value" and "down" (features by units). The rest is random.
    data: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    seed: int = 0


def typed(type):
    """The fields that give a block one type throughout."""
    return dict.fromkeys(["activation_type", "up_type", "down_type", "result_type"], type)


def locate(part, units):
    """The first unit of a part, and the step."""
    return {"first_half": (0, 1), "second_half": (units, 1), "even": (0, 2), "odd": (1, 2)}[part]


def mix(total, extras):
    """Adds and multiplies by turns, so that the extras' order matters."""
    for i, extra in enumerate(extras):
        total = total * extra if i % 2 else total + extra
    return total


class Writer:
    """The arguments of a block, and its two spellings. Each writer writes one."""

    def __init__(self, block):
        self.block = block
        self.random = np.random.default_rng(block.seed)
        self.leading = "bt"[2 - len(block.tokens) :]
        sizes = dict(zip(self.leading, block.tokens, strict=True))
        sizes |= {"d": block.width, "f": block.hidden, "p": 2 * block.hidden, "o": block.outputs}
        self.program = Program(sizes, self.leading if block.dynamic else "")

        self.x = self.argument("x", self.leading + "d", block.activation_type)
        names = ["gate"] if block.plain or block.packing else ["gate", "value"]
        axes = "dp" if block.packing else "df"
        self.up = [
            self.weight(n, axes, block.up_type, block.out_in[i]) for i, n in enumerate(names)
        ]
        self.hidden_extras = [self.extra(extent, "f") for extent in block.hidden_extras]
        if block.outputs is not None:
            self.down = self.weight("down", "fo", block.down_type, block.out_in[2])
            self.epilogue_extras = [self.extra(extent, "o") for extent in block.epilogue_extras]

    def argument(self, name, axes, element):
        noise = self.random.standard_normal(self.program.shape(axes or ""))
        return self.program.argument(axes, element, self.block.data.get(name, noise))

    def weight(self, name, axes, element, out_in):
        shape = self.program.shape(axes)
        noise = self.random.standard_normal(shape) / math.sqrt(max(shape[0], 1))
        data = np.asarray(self.block.data.get(name, noise))
        if out_in:
            return self.program.argument(axes[::-1], element, data.T)
        return self.program.argument(axes, element, data)

    def extra(self, extent, units):
        axes = {"uniform": None, "per_unit": units, "per_token": self.leading}
        element = self.random.choice(["f32", self.block.activation_type])
        return self.argument(None, axes.get(extent, self.leading + units), str(element))

    def hidden_type(self):
        return self.block.result_type if self.block.outputs is None else self.block.activation_type

    def project(self, x, weight, start=0.0):
        features = x.axes[-1]
        if len(self.leading) == 1 and weight.axes[0] != features:
            weight = self.program.transpose(weight)
        init = self.program.full(self.leading + weight.axes.replace(features, ""), start)
        return self.program.contract(x, weight, init)

    def project_up(self):
        block, program, miss = self.block, self.program, self.block.near_miss
        inputs = [self.x, self.x]
        if miss == "another_input":
            inputs[1] = self.argument(None, self.x.axes, self.x.element)
        start = 0.25 if miss == "accumulator" else 0.0
        if not block.packing:
            return [self.project(x, w, start) for x, w in zip(inputs, self.up, strict=False)]
        places = [locate(part, block.hidden) for part in PACKINGS[block.packing]]
        if miss == "overlapping_halves":
            places[1] = (block.hidden // 2, 1)
        if block.slice_product:
            product = self.project(self.x, self.up[0], start)
            return [program.slice(product, "p", "f", *place) for place in places]
        weights = [program.slice(self.up[0], "p", "f", *place) for place in places]
        return [self.project(x, w, start) for x, w in zip(inputs, weights, strict=True)]

    def as_linalg(self):
        block, program, miss = self.block, self.program, self.block.near_miss
        sums = self.project_up()
        if block.narrow_gate:
            sums = [total.to(block.activation_type) for total in sums]
        g = mix(sums[0], self.hidden_extras)
        if miss == "row_statistic":
            row_sum = program.generic([g], program.full(self.leading, 0), lambda x: x.to("f32"))
            g = g - row_sum * (1 / max(block.hidden, 1))
        result = hidden = block.gate(g, *sums[1:]).to(self.hidden_type())
        if block.outputs is not None:
            result = mix(self.project(hidden, self.down), self.epilogue_extras)
        others = {"gate_returned": [g], "hidden_returned": [hidden]}.get(miss, [])
        return [result.to(block.result_type), *others]

    def operand(self, keyword, weight, x, units, part=None):
        """The text of a weight operand, and its sums."""
        features = x.axes[-1]
        layout = "in_out" if weight.axes[0] == features else "out_in"
        matrix = weight.data
        if part:
            layout += f", {part}"
            matrix = take(weight, "p", *locate(part, self.block.hidden), self.block.hidden)
        data = x.data @ (matrix if weight.axes[0] == features else matrix.T)
        sums = Value(self.program, "", "f32", data, self.leading + units)
        return f"{keyword}<{layout}>({weight})", sums

    def region(self, keyword, sums, extras, extents, build):
        """The text of a scalar region, and the tensor of what it yields."""
        axes = sums[0].axes
        body, result = self.program.region([*sums, *extras], axes, build)
        pairs = [f"{extra} {extent}" for extra, extent in zip(extras, extents, strict=True)]
        operands = f" with({', '.join(pairs)})" if pairs else ""
        data = np.broadcast_to(result.data, sums[0].data.shape)
        text = f"{keyword}{operands} {{ {body}\n    glu.yield {result} }}"
        return text, replace(result, data=data, axes=axes)

    def as_glu(self):
        block = self.block
        if block.packing:
            weights = [(self.up[0], part) for part in PACKINGS[block.packing]]
        else:
            weights = [(weight, None) for weight in self.up]
        up = [
            self.operand(keyword, weight, self.x, "f", part)
            for keyword, (weight, part) in zip(["gate", "value"], weights, strict=False)
        ]
        operands, sums = map(list, zip(*up, strict=True))

        def gate(g, *rest):
            values, extras = rest[: len(sums) - 1], rest[len(sums) - 1 :]
            return block.gate(mix(g, extras), *values).to(self.hidden_type())

        regions, result = self.region("hidden", sums, self.hidden_extras, block.hidden_extras, gate)
        if block.outputs is not None:
            down, total = self.operand("down", self.down, result, "o")
            epilogue, result = self.region(
                " epilogue",
                [total],
                self.epilogue_extras,
                block.epilogue_extras,
                lambda total, *extras: mix(total, extras).to(block.result_type),
            )
            operands.append(down)
            regions += epilogue
        init = self.program.empty(result.axes, block.result_type)
        op = "glu.gated_matmul" if block.outputs is None else "glu.ffn"
        text = f"{op} {self.x} {' '.join(operands)} outs({init}) {regions} -> {init.type}"
        return [replace(result, name=self.program.emit(text))]


def write(block, form):
    """The program as "linalg" or "glu", its arguments, and its results in float64."""
    writer = Writer(block)
    with np.errstate(all="ignore"):
        results = writer.as_glu() if form == "glu" else writer.as_linalg()
    arguments = [argument.data for argument in writer.program.arguments]
    return writer.program.text(results), arguments, [result.data for result in results]
