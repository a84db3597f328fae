"""Quantized matrices, as the operands of a `#glu.quantization`."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from ._refusal import Refusal

_MLIR_TYPES = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16", torch.int8: "i8"}
_GROUP = 32


def tensor_type(shape: Sequence[int], dtype: torch.dtype) -> str:
    return f"tensor<{'x'.join([*map(str, shape), _MLIR_TYPES[dtype]])}>"


# An operator of its own, since Inductor's loops would leave out a last group that is short.
@torch.library.custom_op("glu_mlir::spread", mutates_args=())
def _spread(values: Tensor, group: int, features: int) -> Tensor:
    """A factor's value for each feature, in f32."""
    return values.float().repeat_interleave(group, -1)[..., :features].contiguous()


@_spread.register_fake
def _spread_fake(values: Tensor, group: int, features: int) -> Tensor:
    return values.new_empty(*values.shape[:-1], features, dtype=torch.float32)


@dataclass(frozen=True)
class Factor:
    #: `scale` or `offset`.
    role: str
    group: int
    dtype: torch.dtype = torch.float16

    def tensor_type(self, rows: Sequence[int], features: int) -> str:
        return tensor_type([*rows, math.ceil(features / self.group)], self.dtype)


@dataclass(frozen=True)
class Format:
    """Codes of 8 bits are signed, and those of 4 come two to a byte."""

    name: str
    bits: int
    factors: tuple[Factor, ...]
    zero: int = 0
    table: tuple[int, ...] = ()

    @property
    def per_byte(self) -> int:
        return 8 // self.bits

    def attribute(self) -> str:
        code = "si8" if self.bits == 8 else f"ui{self.bits}"
        factors = ", ".join(f"<{factor.role}, group = {factor.group}>" for factor in self.factors)
        entries = ", ".join(f"{entry}." for entry in self.table)
        table = f", table = array<f32: {entries}>" if entries else ""
        return f"<{code}, [{factors}], per_byte = {self.per_byte}, zero = {self.zero}{table}>"


@dataclass(frozen=True)
class Matrix:
    format: Format
    #: The bytes of the codes and then each factor, all with a row for each unit, or stacks of such.
    operands: list[Tensor]

    @staticmethod
    def store(format: Format, codes: Tensor, *factors: Tensor) -> "Matrix":
        """Takes a byte for each code."""
        if format.per_byte == 2:
            codes = codes[:, ::2] | codes[:, 1::2] << 4
        return Matrix(format, [each.contiguous() for each in [codes.view(torch.int8), *factors]])

    @staticmethod
    def stack(matrices: Iterable["Matrix"]) -> "Matrix":
        first, *others = matrices
        operands = zip(first.operands, *(each.operands for each in others), strict=True)
        return Matrix(first.format, [torch.stack(each) for each in operands])

    def select_rows(self, rows: Tensor) -> "Matrix":
        return Matrix(self.format, [each.index_select(0, rows) for each in self.operands])

    def decode(self) -> Tensor:
        """In f32."""
        format, (codes, *factors) = self.format, self.operands
        if format.per_byte == 2:
            codes = torch.stack([codes & 15, codes >> 4 & 15], -1).flatten(-2)
        numbers = codes.new_tensor(format.table)[codes.int()] if format.table else codes
        products: dict[str, Tensor] = {}
        for factor, values in zip(format.factors, factors, strict=True):
            spread = _spread(values, factor.group, codes.shape[-1])
            products[factor.role] = spread * products.get(factor.role, 1)
        matrix = (numbers.float() - format.zero) * products["scale"]
        return matrix + products["offset"] if "offset" in products else matrix


SCALE = Factor("scale", _GROUP)
Q4_0 = Format("Q4_0", 4, (SCALE,), zero=8)
Q8_0 = Format("Q8_0", 8, (SCALE,))


def quantize(weight: Tensor, format: Format) -> Matrix:
    """To Q8_0 or Q4_0, with the codes and scales that llama.cpp would choose."""
    if weight.dim() == 3:
        # One expert at a time, since the steps below need several copies in f32.
        return Matrix.stack(quantize(expert, format) for expert in weight)
    features = weight.shape[1]
    if features % format.per_byte:
        raise Refusal(f"4-bit codes come in pairs, and a matrix has {features} features")
    groups = pad(weight.float(), (0, -features % _GROUP)).reshape(len(weight), -1, _GROUP)
    extremes = groups.gather(2, groups.abs().argmax(2, keepdim=True))
    # In 4 bits, the weight that is furthest from zero gets the one number without an opposite.
    scales = extremes.abs() / 127 if format == Q8_0 else extremes / -8
    if not scales.half().isfinite().all():
        raise Refusal("a weight is not finite, or too large for a scale in f16")
    numbers = groups * scales.reciprocal().nan_to_num(0, 0, 0)
    if format == Q8_0:
        whole = numbers.trunc()
        # Halves round away from zero.
        codes = (whole + (2 * (numbers - whole)).trunc()).to(torch.int8)
    else:
        codes = (numbers + 8.5).clamp(max=15).to(torch.int8)
    return Matrix.store(format, codes.flatten(1)[:, :features], scales.squeeze(2).half())
