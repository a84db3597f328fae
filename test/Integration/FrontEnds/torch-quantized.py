"""Dequantization as people write it in PyTorch, through torch-mlir."""

# REQUIRES: torch_mlir, ml_dtypes
# RUN: %python %s

from dataclasses import replace

import numpy as np
import torch
import torch.ao.quantization.fx._decomposed
from support.dequantizing import assert_close, assert_left_alone, assert_quantized, reglu
from support.quantized import FORMATS, FRACTION_TABLE, Factor, Format, draw
from torch_mlir import fx

SIZE = 256
TABLE = torch.tensor(FRACTION_TABLE)
random = np.random.default_rng(0)


def unpack(pairs):
    return torch.stack([pairs & 15, pairs >> 4], -1).flatten(1)


def unpack_signed(pairs):
    return torch.cat([(pairs << 4 >> 4)[..., None], (pairs >> 4)[..., None]], -1).flatten(1)


def repeat(factor):
    return factor.float().repeat_interleave(SIZE // factor.shape[1], 1)


def channels(codes, scale, zero):
    return (codes.int() - zero.int()) * scale


def q4_0(codes, scale):
    groups = (unpack(codes).float() - 8).view(len(codes), -1, 32)
    return (groups * scale[..., None]).flatten(1)


def q4_k(codes, scale, subscale, offset, suboffset):
    return repeat(scale * subscale.float()) * unpack(codes) - repeat(-offset) * repeat(suboffset)


def signed_in_f16(codes, scale):
    groups = unpack_signed(codes).view(len(codes), -1, 64).half()
    return (groups * scale[..., None].half()).flatten(1).float()


def five_bits(codes, scale):
    return ((codes & 31).int() - 16) * repeat(scale)


def table(codes, scale):
    return TABLE[unpack(codes).long()] * repeat(scale)


SIGNED = Format("si4", (Factor("scale", 64, "f32"),), per_byte=2)
SPELLINGS = {
    channels: (FORMATS["channels"], "<ui8, [<zero, is_unsigned = true>, <scale>]>"),
    q4_0: (FORMATS["q4_0"], "<ui4, [<scale, group = 32>], per_byte = 2, zero = 8>"),
    q4_k: (FORMATS["q4_k"], "<ui4, [<scale>, <scale, group = 32>, <offset>, <offset, group = 32>]"),
    signed_in_f16: (SIGNED, "<si4, [<scale, group = 64>], per_byte = 2, result = f16>"),
    five_bits: (FORMATS["q5_0"], "<ui5, [<scale, group = 32>], zero = 16>"),
    table: (replace(FORMATS["fractions"], per_byte=2), "per_byte = 2, table = array<f32: -7.06"),
}


class Block(torch.nn.Module):
    def __init__(self, spellings):
        super().__init__()
        self.spellings = spellings

    def forward(self, x, weights):
        pairs = zip(self.spellings, weights, strict=True)
        return reglu(x, *(spelling(*operands) for spelling, operands in pairs))


def export(module, *inputs):
    return str(fx.export_and_import(module, *inputs, output_type="linalg-on-tensors"))


def get_arrays(weight):
    """In the types that PyTorch would have."""
    types = {"f16": np.float16, "f32": np.float32, "i8": np.int8, "u8": np.uint8}
    codes = weight.bytes.view(np.int8 if weight.format.code.startswith("s") else np.uint8)
    factors = zip(weight.factors, weight.format.factors, strict=True)
    return [codes, *(array.astype(types[factor.type]) for array, factor in factors)]


for spellings, tolerance in [
    ((channels, q4_0, q4_k), 2e-5),
    ((signed_in_f16, five_bits, table), 1e-3),
]:
    weights = [draw(random, SPELLINGS[spelling][0], SIZE, SIZE) for spelling in spellings]
    arrays = [get_arrays(weight) for weight in weights]
    x = random.standard_normal((2, 2, SIZE), np.float32)
    tensors = [list(map(torch.from_numpy, operands)) for operands in arrays]
    program = export(Block(spellings), torch.from_numpy(x), tensors)
    layouts = [SPELLINGS[spelling][1] for spelling in spellings]
    fused = assert_quantized(program, SIZE * SIZE, "glu.ffn", *layouts)
    wanted = reglu(x, *(weight.matrix for weight in weights))
    assert_close(fused, sum(arrays, [x]), wanted, "--prepare", tolerance=tolerance)


class Converted(torch.nn.Module):
    """A layer as PyTorch's own quantization leaves it, with constant zero points of i32."""

    def __init__(self, zeros):
        super().__init__()
        self.weight = torch.nn.Buffer(torch.from_numpy(CODES))
        self.zeros = torch.nn.Buffer(torch.from_numpy(zeros))

    def forward(self, x):
        scales = torch.full((SIZE,), 0.25)
        dequantize = torch.ops.quantized_decomposed.dequantize_per_channel
        return x @ dequantize(self.weight, scales, self.zeros, 0, -128, 127, torch.int8).T


CODES = random.integers(-128, 128, (SIZE, SIZE), np.int8)
zeros = random.integers(-128, 128, SIZE, np.int32)
for first, judge in [
    (0, lambda program: assert_quantized(program, SIZE * SIZE, "<si8, [<zero>, <scale>]>")),
    (-(2**31), lambda program: assert_left_alone(program, "may wrap around")),
]:
    zeros[0] = first
    program = export(Converted(zeros), torch.from_numpy(x))
    assert_close(judge(program), [x], x @ ((CODES - zeros[:, None]) / 4).T)
