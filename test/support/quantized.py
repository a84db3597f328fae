"""Random quantized weights, as operands of a glu op and as the float64 matrix that they mean."""

import math
from dataclasses import dataclass

import numpy as np

from .tracing import DTYPES

MXFP4_TABLE = (0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12)
WIDE_TABLE = tuple(range(-128, 128, 17))
FRACTION_TABLE = tuple(math.sinh(code - 7.5) / 128 for code in range(16))


@dataclass(frozen=True)
class Factor:
    role: str
    # 0 for one value a unit.
    group: int = 0
    # An MLIR type, or "u8".
    type: str = "f16"

    def __str__(self):
        group = f", group = {self.group}" if self.group else ""
        return f"<{self.role}{group}{', is_unsigned = true' * (self.type == 'u8')}>"


@dataclass(frozen=True)
class Format:
    code: str
    factors: tuple[Factor, ...]
    zero: int = 0
    per_byte: int = 1
    table: tuple[float, ...] = ()
    result: str = "f32"

    @property
    def bits(self):
        return int(self.code[2:])

    def __str__(self):
        entries = ", ".join(f"{entry:.9e}" for entry in self.table)
        return (
            f"<{self.code}, [{', '.join(map(str, self.factors))}], per_byte = {self.per_byte}, "
            f"zero = {self.zero}, result = {self.result}"
            + (f", table = array<f32: {entries}>>" if self.table else ">")
        )


def two_levels(role):
    return Factor(role, 256), Factor(role, 32, "i8")


FORMATS = {
    "q4_0": Format("ui4", (Factor("scale", 32),), zero=8, per_byte=2),
    "q4_1": Format("ui4", (Factor("scale", 32), Factor("offset", 32))),
    "q5_0": Format("ui5", (Factor("scale", 32),), zero=16),
    "q8_0": Format("si8", (Factor("scale", 32),)),
    "q4_k": Format("ui4", two_levels("scale") + two_levels("offset"), per_byte=2),
    "q6_k": Format("si6", (Factor("scale", 256), Factor("scale", 16, "i8"))),
    "mxfp4": Format("ui4", (Factor("scale", 32, "bf16"),), table=MXFP4_TABLE, per_byte=2),
    "wide_table": Format("ui4", (Factor("scale", 64),), table=WIDE_TABLE),
    "fractions": Format("ui4", (Factor("scale", 64, "f32"),), table=FRACTION_TABLE),
    "channels": Format("ui8", (Factor("scale", 0, "f32"), Factor("zero", 0, "u8"))),
    "zero_points": Format("si4", (Factor("zero", 48, "i32"), Factor("scale", 128)), per_byte=2),
}


@dataclass
class Quantized:
    """All arrays have a row for each unit."""

    format: Format
    bytes: np.ndarray
    factors: list[np.ndarray]
    matrix: np.ndarray

    def operands(self, order):
        """The MLIR type and the array of the codes and of each factor."""
        types = ["i8", *(factor.type.replace("u8", "i8") for factor in self.format.factors)]
        arrays = [a if order == "out_in" else a.T for a in [self.bytes, *self.factors]]
        return [
            (f"tensor<{array.shape[0]}x{array.shape[1]}x{type}>", array)
            for type, array in zip(types, arrays, strict=True)
        ]


def draw_factor(rng, factor, shape, size):
    if factor.type in ["i8", "i32", "u8"]:
        low, high = {"u8": (100, 156), "i8": (-3, 4), "i32": (-3, 4)}[factor.type]
        return rng.integers(low, high, shape).astype(np.uint8 if factor.type == "u8" else np.int8)
    values = rng.uniform(0.5, 1, shape) * rng.choice([-size, size], shape)
    return values.astype(DTYPES[factor.type])


def draw(rng, format, units, features, saturated_units=0):
    """A weight whose sums over inputs near 1 are near 1."""
    codes = rng.integers(0, 1 << format.bits, (units, features))
    codes[:saturated_units] = (1 << format.bits - format.code.startswith("s")) - 1
    if format.per_byte == 2:
        stored = codes[:, ::2] | codes[:, 1::2] << 4
    else:
        stored = codes | rng.integers(0, 256, codes.shape) << format.bits
    if format.code.startswith("s"):
        codes = codes - (codes >> (format.bits - 1) << format.bits)
    numbers = (np.float32(format.table)[codes] if format.table else codes) - float(format.zero)

    size = 1 / (numbers.std() + 1) / math.sqrt(features)
    factors, terms = [], {"zero": [], "scale": [], "offset": []}
    for factor in format.factors:
        group = factor.group or features
        factors.append(draw_factor(rng, factor, (units, -(-features // group)), size))
        terms[factor.role].append(factors[-1].astype(float).repeat(group, 1)[:, :features])
    matrix = (numbers - sum(terms["zero"])) * math.prod(terms["scale"])
    if terms["offset"]:
        matrix += math.prod(terms["offset"])
    return Quantized(format, stored.astype(np.uint8), factors, matrix)


def write_matmul(weight, layout, tokens):
    """A function of the tokens and the operands of `weight`. `layout` is an order and any part."""
    units, features = weight.matrix.shape
    order, _, part = layout.partition(",")
    operands = ", ".join(f"%w{i}: {type}" for i, (type, _) in enumerate(weight.operands(order)))
    x = f"%x: tensor<{tokens}x{features}xf32>"
    result = f"tensor<{tokens}x{units // 2 if part else units}xf32>"
    return f"""func.func @main({x}, {operands}) -> {result} {{
      %init = tensor.empty() : {result}
      %y = glu.gated_matmul {x} gate<{layout} as {weight.format}>({operands})
          outs(%init : {result}) hidden {{
      ^bb0(%sum: f32):
        glu.yield %sum : f32
      }} -> {result}
      return %y : {result}
    }}"""


def round_to_int8(x):
    """As ggml and ONNX Runtime do: blocks of 32, scaled so that the largest is 127."""
    *rows, features = x.shape
    padded = np.pad(x, [(0, 0)] * len(rows) + [(0, -features % 32)])
    blocks = padded.reshape(*rows, padded.shape[-1] // 32, 32)
    scales = np.maximum(abs(blocks).max(-1, keepdims=True) / 127, 1e-300)
    return (np.rint(blocks / scales) * scales).reshape(padded.shape)[..., :features]
