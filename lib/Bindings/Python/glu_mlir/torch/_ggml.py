"""Takes ggml's blocks apart into codes and factors, with no loss."""

from collections.abc import Callable

import torch
from torch import Tensor

from ._formats import Q4_0, Q8_0, SCALE, Factor, Format, Matrix

_OFFSET = Factor("offset", 32)
_TWO_LEVELS = (
    Factor("scale", 256),
    Factor("scale", 32, torch.int8),
    Factor("offset", 256),
    Factor("offset", 32, torch.int8),
)
# Twice the values of E2M1, so that integer dot products can take them.
_FP4_MAGNITUDES = (0, 1, 2, 3, 4, 6, 8, 12)
_FP4 = (*_FP4_MAGNITUDES, *(-magnitude for magnitude in _FP4_MAGNITUDES))


def _fields(data: Tensor, bits: int, run: int) -> Tensor:
    """Each `run` bytes hold as many values in their lowest `bits`, then in their next ones."""
    shifts = torch.arange(0, 8, bits, dtype=torch.uint8, device=data.device)[:, None]
    return (data.reshape(len(data), -1, 1, run) >> shifts & (1 << bits) - 1).flatten(1)


def _half(data: Tensor) -> Tensor:
    return data.clone(memory_format=torch.contiguous_format).view(torch.float16)


def _two_levels(scale: Tensor, minimum: Tensor, sixes: Tensor) -> list[Tensor]:
    """Eight bytes hold four scales, four minimums, and the top bits of the other four of each."""
    whole, rest = sixes[:, :8], sixes[:, 8:]
    first, second = whole & 63, _fields(rest, 4, 4) | whole >> 6 << 4
    scales, minimums = torch.stack([first, second], 1).view(torch.int8).chunk(2, 2)
    return [_half(scale), scales, -_half(minimum), minimums]


def _q4(*fields: Tensor) -> list[Tensor]:
    *factors, codes = fields
    return [_fields(codes, 4, 16), *map(_half, factors)]


def _q5(*fields: Tensor) -> list[Tensor]:
    *factors, high, low = fields
    return [_fields(low, 4, 16) | _fields(high, 1, 1) << 4, *map(_half, factors)]


def _q8(scale: Tensor, codes: Tensor) -> list[Tensor]:
    return [codes, _half(scale)]


def _q4_k(scale: Tensor, minimum: Tensor, sixes: Tensor, codes: Tensor) -> list[Tensor]:
    return [_fields(codes, 4, 32), *_two_levels(scale, minimum, sixes)]


def _q5_k(scale: Tensor, minimum: Tensor, sixes: Tensor, high: Tensor, low: Tensor) -> list[Tensor]:
    return [_fields(low, 4, 32) | _fields(high, 1, 32) << 4, *_two_levels(scale, minimum, sixes)]


def _q6_k(low: Tensor, high: Tensor, scales: Tensor, scale: Tensor) -> list[Tensor]:
    return [_fields(low, 4, 64) | _fields(high, 2, 32) << 4, _half(scale), scales.view(torch.int8)]


def _mxfp4(exponent: Tensor, codes: Tensor) -> list[Tensor]:
    # The bias is 127, and one more halves the table. bf16 holds each of these powers.
    return [_fields(codes, 4, 16), (exponent.double() - 128).exp2().bfloat16()]


#: A format, the bytes of each field of its blocks, and what makes codes and factors of those.
_BLOCKS: list[tuple[Format, list[int], Callable[..., list[Tensor]]]] = [
    (Q4_0, [2, 16], _q4),
    (Format("Q4_1", 4, (SCALE, _OFFSET)), [2, 2, 16], _q4),
    (Format("Q5_0", 5, (SCALE,), zero=16), [2, 4, 16], _q5),
    (Format("Q5_1", 5, (SCALE, _OFFSET)), [2, 2, 4, 16], _q5),
    (Q8_0, [2, 32], _q8),
    (Format("Q4_K", 4, _TWO_LEVELS), [2, 2, 12, 128], _q4_k),
    (Format("Q5_K", 5, _TWO_LEVELS), [2, 2, 12, 32, 128], _q5_k),
    (
        Format("Q6_K", 6, (Factor("scale", 256), Factor("scale", 16, torch.int8)), zero=32),
        [128, 64, 16, 2],
        _q6_k,
    ),
    (Format("MXFP4", 4, (Factor("scale", 32, torch.bfloat16),), table=_FP4), [1, 16], _mxfp4),
]
#: By ggml's name for the type.
TYPES = {block[0].name: block for block in _BLOCKS}


def unpack(type_name: str, rows: Tensor) -> Matrix:
    """Takes a row of bytes for each unit."""
    format, sizes, take_apart = TYPES[type_name]
    operands = take_apart(*rows.reshape(-1, sum(sizes)).split_with_sizes(sizes, 1))
    return Matrix.store(format, *(each.reshape(len(rows), -1) for each in operands))
