"""Undoes how llama.cpp's converter has split, transposed and permuted a model's parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gguf
import numpy as np
import torch
from torch import Tensor

from . import _ggml
from ._formats import Matrix

_FLOATS = ["F32", "F16", "BF16"]


class Entry:
    """A tensor of the file."""

    def __init__(self, tensor: gguf.ReaderTensor) -> None:
        self.name, self.type = tensor.name, tensor.tensor_type
        self.shape = tuple(reversed(tensor.shape.tolist()))
        #: If not 0, the file interleaves the two halves of each head's rows.
        self.heads = 0
        self._data = tensor.data

    def read_rows(self, expert: int | None) -> Any:
        """A copy, in the model's order."""
        data = rows = self._data if expert is None else self._data[expert]
        if self.heads:
            rows = data.reshape(self.heads, -1, 2, *data.shape[1:]).swapaxes(1, 2)
        return np.array(rows, order="C").reshape(data.shape)

    def is_readable(self) -> bool:
        try:
            gguf.dequantize(self._data.reshape(-1, self._data.shape[-1])[:1], self.type)
        except NotImplementedError:
            return False
        return True


@dataclass(frozen=True)
class Origin:
    """The tensors that hold one parameter: the gates and the values of experts, or else one."""

    entries: tuple[Entry, ...]
    is_stack: bool = False
    #: Whether the parameter takes rows from its entries in turn.
    is_interleaved: bool = False
    #: Whether the parameter has a column for each of their rows.
    is_transposed: bool = False

    @property
    def name(self) -> str:
        return " with ".join(entry.name for entry in self.entries)

    @property
    def shape(self) -> tuple[int, ...]:
        shape = self.entries[0].shape
        if not self.is_stack or len(shape) < 2:
            return shape
        experts, units, *features = shape
        sizes = [units * len(self.entries), *features]
        return experts, *(reversed(sizes) if self.is_transposed else sizes)

    def find_obstacle(self) -> str | None:
        first, *others = dict.fromkeys(entry.type.name for entry in self.entries)
        if others and not {first, *others} <= {*_FLOATS}:
            return f"its gates are {first} and its values {others[0]}, in one parameter"
        if first not in [*_FLOATS, *_ggml.TYPES]:
            return f"there are no kernels for its format, {first}"
        return None

    def copy_to(self, weight: Tensor) -> None:
        """One expert at a time, since a stack in f32 may take gigabytes."""
        for expert, target in enumerate(weight) if self.is_stack else [(None, weight)]:
            parts = [gguf.dequantize(each.read_rows(expert), each.type) for each in self.entries]
            rows = self._join(parts)
            target.copy_(rows.t() if self.is_transposed else rows)

    def encode(self) -> Matrix | None:
        type_name = self.entries[0].type.name
        if type_name not in _ggml.TYPES:
            return None

        def unpack(expert: int | None) -> Matrix:
            rows = self._join([each.read_rows(expert) for each in self.entries])
            return _ggml.unpack(type_name, rows.view(-1, rows.shape[-1]))

        return Matrix.stack(map(unpack, range(self.shape[0]))) if self.is_stack else unpack(None)

    def _join(self, arrays: Sequence[Any]) -> Tensor:
        parts = [torch.from_numpy(array) for array in arrays]
        if len(parts) == 1:
            return parts[0]
        return torch.stack(parts, int(self.is_interleaved)).flatten(0, 1)
