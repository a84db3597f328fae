"""Quantized matrices: made once by the driver, and read from its files by the peers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from .suite import GROUP_FEATURES, Block, Quantization, count_groups

Bytes = npt.NDArray[np.uint8]


def pad(matrix: npt.NDArray[Any], rows: int, columns: int) -> npt.NDArray[Any]:
    return np.pad(matrix, [(0, rows - matrix.shape[0]), (0, columns - matrix.shape[1])])


def whole_groups(features: int) -> int:
    return count_groups(features) * GROUP_FEATURES


@dataclass(frozen=True)
class QuantizedMatrix:
    quantization: Quantization
    codes: Bytes
    """[out, in], one to a byte."""
    scales: npt.NDArray[np.float16]

    @classmethod
    def nearest(cls, matrix: npt.NDArray[np.float32], quantization: Quantization) -> Self:
        units, features = matrix.shape
        groups = pad(matrix, units, whole_groups(features)).reshape(units, -1, GROUP_FEATURES)
        largest = quantization.zero - 1
        scales = (np.abs(groups).max(axis=2) / largest).astype(np.float16)
        groups /= scales[..., None].astype(np.float32)
        np.rint(groups, out=groups).clip(-largest, largest, out=groups)
        groups += quantization.zero
        return cls(quantization, groups.astype(np.uint8).reshape(units, -1)[:, :features], scales)

    def decode(self) -> npt.NDArray[np.float32]:
        """Exactly: a code times an f16 fits an f32."""
        weights = self.scales.astype(np.float32).repeat(GROUP_FEATURES, axis=1)
        weights = weights[:, : self.codes.shape[1]]
        weights *= self.signed_codes()
        return weights

    def signed_codes(self) -> npt.NDArray[np.int8]:
        return (self.codes - np.uint8(self.quantization.zero)).view(np.int8)

    def code_bytes(self) -> Bytes:
        if self.quantization.per_byte == 1:
            return self.codes
        return (self.codes[:, ::2] | self.codes[:, 1::2] << 4).astype(np.uint8, copy=False)

    def padded(self, units: int, features: int) -> Self:
        """With zero weights after the last unit and feature."""
        codes = pad(self.signed_codes(), units, features).view(np.uint8)
        codes += self.quantization.zero
        return type(self)(self.quantization, codes, pad(self.scales, units, count_groups(features)))


def read_matrices(block: Block, paths: list[str]) -> list[QuantizedMatrix]:
    """The gate, value and down matrix, from a file of `code_bytes` and one of `scales` each."""
    assert block.quantization
    matrices = []
    shapes = block.file_shapes()
    for (units, _), code_path, scale_path in zip(shapes, paths[::2], paths[1::2], strict=True):
        codes = np.fromfile(code_path, np.uint8)
        if block.quantization.per_byte == 2:
            codes = np.stack([codes & 15, codes >> 4], axis=1)
        scales = np.fromfile(scale_path, np.float16).reshape(units, -1)
        matrices.append(QuantizedMatrix(block.quantization, codes.reshape(units, -1), scales))
    return matrices


def read_whole_groups(block: Block, paths: list[str]) -> list[QuantizedMatrix]:
    """The same block with idle hidden units and features, for peers that need whole groups."""
    width, hidden = map(whole_groups, (block.width, block.hidden))
    gate, value, down = read_matrices(block, paths)
    return [
        gate.padded(hidden, width),
        value.padded(hidden, width),
        down.padded(block.width, hidden),
    ]
