"""Installs kernels in a model, and removes them."""

import os
from collections import Counter
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from .._compiler import Activations
from . import _freeze, _quantize
from ._forward import FusedForward, install, uninstall
from ._parallel import local
from ._refusal import Refusal
from ._report import Report
from ._search import Block, Search
from ._trace import fetch, list_tensors, plain_inference


def fuse_(
    model: nn.Module,
    *,
    linears: bool = False,
    freeze: bool = False,
    weights: _quantize.Weights | None = None,
    gguf: str | os.PathLike[str] | None = None,
    activations: Activations = "float",
) -> Report:
    """Runs the gated blocks of `model` on compiled kernels, and says which.

    A call that needs gradients, or whose block has changed since, takes the original forward.
    Calling `fuse_` again starts afresh from the model as it is then.

    Args:
        model: Changed in place.
        linears: Also take over each `nn.Linear` outside the blocks.
        freeze: Replace the weights by a form that the kernels read faster. After that, only
            `load_state_dict` can write to them.
        weights: Round the matrices of each fused module to 8 or 4 bits, for good.
        gguf: Take all weights from this file, and run its quantized ones as they are. Implies
            `linears`.
        activations: With `int8`, kernels also round the inputs of quantized weights.
    """
    _check_model(model)
    source = _quantize.open_source(model, weights, gguf, activations)
    unfuse_(model)
    if source:
        source.load()
    search = Search(model)
    search.find_blocks()
    if linears or gguf:
        search.find_linears()

    formats = {}
    if source:
        _quantize.skip_other_formats(search, source)
        # Modules that hold the very same parameter all get the quantized one.
        shared = _find_shared(set(list_tensors(model).values()), search.blocks)
        formats = _quantize.quantize_blocks(
            model, search.blocks.values(), source, activations, shared
        )
    shared = _find_shared(list_tensors(model).values(), search.blocks) if freeze else set()
    report = Report()
    for name, module in model.named_modules():
        if reason := search.reasons.get(module):
            report.skipped[name] = reason
        if block := search.blocks.get(module):
            notes = [block.kernel.program.describe()]
            if module in formats:
                notes.append(formats[module])
            if freeze and not _freeze.is_frozen(module):
                notes.append(_try_to_freeze(block, shared))
            if block.trace.sharding.rows:
                notes.append("one all-reduce")
            install(module, forward := FusedForward(module, block.trace))
            if not any(part.training for part in module.modules()):
                forward.assume_unchanged()
            report.kernels[name] = ", ".join(notes)
    return report


def unfuse_(model: nn.Module) -> None:
    """Gives `model` its original forwards and ordinary weights again."""
    _check_model(model)
    for module in model.modules():
        _freeze.thaw(module)
        uninstall(module)


def _check_model(model: object) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"expected a torch.nn.Module, not {type(model).__name__}")


def _find_shared(tensors: Iterable[Tensor], blocks: Iterable[nn.Module]) -> set[int]:
    """The ids of the tensors whose memory has a second reader, as a tied embedding's has."""
    readers = Counter(id(local(weight)) for block in blocks for weight in block.parameters())
    shared = {key for key, count in readers.items() if count > 1}
    spans = sorted(
        (value.data_ptr(), value.data_ptr() + _extent(value), id(value))
        for value in map(local, tensors)
        if type(value) in (Tensor, nn.Parameter) and value.layout == torch.strided
    )
    furthest_end, furthest = 0, 0
    for begin, end, key in spans:
        if begin < furthest_end:
            shared |= {key, furthest}
        if end > furthest_end:
            furthest_end, furthest = end, key
    return shared


def _extent(tensor: Tensor) -> int:
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return (last + 1) * tensor.itemsize


def _try_to_freeze(block: Block, shared: set[int]) -> str:
    paths = block.trace.weights
    weights = [fetch(block.module, path) for path in paths]
    try:
        packing = block.kernel.packing
        _freeze.check_replaceable(block, packing.layouts, shared)
    except Refusal as refusal:
        return f"not frozen: {refusal}"
    with plain_inference(block.trace.input.device):
        for index, frozen in packing.prepare(weights):
            owner, _, name = paths[index].rpartition(".")
            _freeze.freeze(block.module.get_submodule(owner), name, frozen)
    return "frozen"
