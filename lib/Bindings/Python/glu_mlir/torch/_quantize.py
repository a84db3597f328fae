"""Replaces the matrices of blocks by quantized ones, which are rounded here or come from a file."""

import os
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, Protocol, cast

from torch import Tensor, nn

from .._compiler import Activations, check_activations
from . import _freeze
from ._formats import Q4_0, Q8_0, Format, Matrix, quantize
from ._kernel import kernels
from ._parallel import local
from ._quantized import Encoding
from ._quantized_kernel import QuantizedKernel, find_matrices, specialize
from ._refusal import Refusal
from ._search import Block, Search
from ._trace import fetch, plain_inference

Weights = Literal["int8", "int4"]
_FORMATS = {"int8": Q8_0, "int4": Q4_0}


class Source(Protocol):
    def load(self) -> None:
        """Gives the model its values, as floats."""

    def find_obstacle(self, weight: Tensor) -> str | None:
        """Why the module of `weight` must stay with PyTorch."""

    def encode(self, weight: Tensor, order: str) -> Matrix | None:
        """With a row for each unit. None for a weight that stays in floats."""


class _Rounding:
    def __init__(self, format: Format) -> None:
        self._format = format

    def load(self) -> None:
        """The model has them."""

    def find_obstacle(self, weight: Tensor) -> None:
        return None

    def encode(self, weight: Tensor, order: str) -> Matrix:
        return quantize(weight if order == "out_in" else weight.mT, self._format)


def open_source(
    model: nn.Module,
    weights: Weights | None,
    path: str | os.PathLike[str] | None,
    activations: Activations,
) -> Source | None:
    """Checks these arguments of `fuse_`, and changes nothing."""
    check_activations(activations)
    if weights not in (None, *_FORMATS):
        raise ValueError(f"weights must be 'int8' or 'int4', not {weights!r}")
    if path is None and weights is None and activations != "float":
        raise ValueError("only quantized weights take int8 activations; pass weights or gguf too")
    if path is None:
        return _Rounding(_FORMATS[weights]) if weights else None
    if weights:
        raise ValueError("pass weights or gguf, not both: a file's weights are never requantized")
    try:
        from ._gguf import GgufFile
    except ModuleNotFoundError as fault:
        raise ImportError("reading a GGUF file needs the gguf extra of glu-mlir") from fault
    return GgufFile(path, model)


def skip_other_formats(search: Search, source: Source) -> None:
    for module in list(search.blocks):
        if obstacle := next(filter(None, map(source.find_obstacle, module.parameters())), None):
            del search.blocks[module]
            search.reasons[module] = obstacle


def quantize_blocks(
    model: nn.Module,
    blocks: Iterable[Block],
    source: Source,
    activations: Activations,
    shared: set[int],
) -> dict[nn.Module, str]:
    """Returns a note for each block, except those that `source` has no codes for."""
    holders: dict[int, list[tuple[nn.Module, str]]] = defaultdict(list)
    for module in model.modules():
        for name, weight in module._parameters.items():
            if weight is not None:
                holders[id(local(weight))].append((module, name))

    notes = {}
    for block in blocks:
        weights = [fetch(block.module, path) for path in block.trace.weights]
        try:
            with plain_inference(block.trace.input.device):
                if not (matrices := _encode(block, weights, source)):
                    continue
                encodings = {
                    index: Encoding(matrix.format, activations, weights[index].dtype)
                    for index, matrix in matrices.items()
                }
                kernel = cast(QuantizedKernel, kernels[specialize(block.trace.digest, encodings)])
                _freeze.check_replaceable(block, kernel.packing.layouts, shared)
                for index, frozen in kernel.packing.prepare_codes(weights, matrices):
                    for holder, name in holders[id(weights[index])]:
                        _freeze.freeze(holder, name, frozen)
        except Refusal as refusal:
            notes[block.module] = f"not quantized: {refusal}"
        else:
            names = " and ".join(sorted({matrix.format.name for matrix in matrices.values()}))
            notes[block.module] = names + ", int8 activations" * (activations == "int8")
    return notes


def _encode(block: Block, weights: list[Tensor], source: Source) -> dict[int, Matrix]:
    if block.trace.input.device.type != "cpu":
        raise Refusal("it is not on the CPU")
    if not (orders := find_matrices(block.kernel.program)):
        raise Refusal("it multiplies only by views of its weights")
    matrices = {index: source.encode(weights[index], order) for index, order in orders.items()}
    return {index: matrix for index, matrix in matrices.items() if matrix}
