"""Gives a model the weights of a GGUF file."""

import math
import os
from collections.abc import Iterator
from typing import Any

import gguf
import numpy as np
import torch
from gguf import MODEL_ARCH, MODEL_TENSOR, TENSOR_NAMES, Keys
from torch import Tensor, nn

from . import _ggml
from ._formats import Matrix
from ._refusal import first_line

# llama.cpp's converter rewrites tensors in ways that a file does not record, such as adding 1 to
# Gemma's norms. For these architectures, with their `model_type`s, all that it does is undone here.
_ARCHITECTURES = {
    "llama": (MODEL_ARCH.LLAMA, ["llama", "mistral"]),
    "qwen2": (MODEL_ARCH.QWEN2, ["qwen2"]),
    "qwen3": (MODEL_ARCH.QWEN3, ["qwen3"]),
}
_HEAD_COUNTS = {
    MODEL_TENSOR.ATTN_Q: Keys.Attention.HEAD_COUNT,
    MODEL_TENSOR.ATTN_K: Keys.Attention.HEAD_COUNT_KV,
}
_FLOATS = ["F32", "F16", "BF16"]
_HEAD, _EMBEDDING, _ROPE_FACTORS = (
    f"{TENSOR_NAMES[kind]}.weight"
    for kind in [MODEL_TENSOR.OUTPUT, MODEL_TENSOR.TOKEN_EMBD, MODEL_TENSOR.ROPE_FREQS]
)


class _Entry:
    """A tensor of the file."""

    def __init__(self, tensor: gguf.ReaderTensor) -> None:
        self.name, self.type = tensor.name, tensor.tensor_type
        self.shape = tuple(reversed(tensor.shape.tolist()))
        #: If not 0, the file interleaves the two halves of each head's rows.
        self.heads = 0
        self._data = tensor.data

    def read_rows(self) -> Any:
        """A copy, in the model's order."""
        data = self._data
        if self.heads:
            data = data.reshape(self.heads, -1, 2, *data.shape[1:]).swapaxes(1, 2)
        return np.array(data, order="C").reshape(self._data.shape)

    def read_floats(self) -> Tensor:
        return torch.from_numpy(gguf.dequantize(self.read_rows(), self.type))

    def is_readable(self) -> bool:
        try:
            gguf.dequantize(np.atleast_2d(self._data)[:1], self.type)
        except NotImplementedError:
            return False
        return True


class GgufFile:
    """Only `load` changes the model, and all that can go wrong does so before."""

    def __init__(self, path: str | os.PathLike[str], model: nn.Module) -> None:
        try:
            self._reader = gguf.GGUFReader(os.fspath(path))
        except (ValueError, IndexError, KeyError) as fault:
            raise ValueError(f"{path} is not a whole GGUF file: {first_line(fault)}") from fault
        self._model = model
        self._architecture = str(self._read_field(Keys.General.ARCHITECTURE))
        self._by_path: dict[str, _Entry] = {}
        self._by_weight: dict[Tensor, _Entry] = {}
        if misfit := next(self._find_misfits(), None):
            raise ValueError(f"cannot load {path} into this model: {misfit}")

    def load(self) -> None:
        for path, entry in self._by_path.items():
            weight = self._model.get_parameter(path)
            if self._by_weight.get(weight, entry) is not entry:
                # The model ties these two, and the file has a tensor for each.
                owner, _, name = path.rpartition(".")
                weight = nn.Parameter(torch.empty_like(weight), weight.requires_grad)
                self._model.get_submodule(owner).register_parameter(name, weight)
            if weight not in self._by_weight:
                self._by_weight[weight] = entry
                with torch.inference_mode(weight.is_inference()), torch.no_grad():
                    weight.copy_(entry.read_floats())

    def find_obstacle(self, weight: Tensor) -> str | None:
        entry = self._by_weight.get(weight)
        if entry and entry.type.name not in [*_FLOATS, *_ggml.TYPES]:
            return f"there are no kernels for its format, {entry.type.name}"
        return None

    def encode(self, weight: Tensor) -> Matrix | None:
        entry = self._by_weight.get(weight)
        if entry and entry.type.name in _ggml.TYPES:
            return _ggml.unpack(entry.type.name, torch.from_numpy(entry.read_rows()))
        return None

    def _read_field(self, key: str, arch: str = "") -> Any:
        field = self._reader.get_field(key.format(arch=arch))
        return field.contents() if field else None

    def _find_misfits(self) -> Iterator[str]:
        """Each step relies on those before it, so take only the first."""
        if self._reader.byte_order != "I":
            yield "its byte order is not this machine's"
        if self._architecture not in _ARCHITECTURES:
            yield f"its architecture is {self._architecture}, not {' or '.join(_ARCHITECTURES)}"
        yield from self._compare_configs()
        yield from self._match_tensors()

    def _compare_configs(self) -> Iterator[str]:
        config = getattr(self._model, "config", None)
        kind = getattr(config, "model_type", None)
        if kind and kind not in _ARCHITECTURES[self._architecture][1]:
            yield f"its architecture is {self._architecture}, and the model's is {kind}"
        rope = getattr(config, "rope_parameters", None) or {}
        for key, ours in {
            Keys.Attention.HEAD_COUNT: getattr(config, "num_attention_heads", None),
            Keys.Attention.HEAD_COUNT_KV: getattr(config, "num_key_value_heads", None),
            Keys.Attention.LAYERNORM_RMS_EPS: getattr(config, "rms_norm_eps", None),
            Keys.Rope.FREQ_BASE: rope.get("rope_theta"),
        }.items():
            theirs = self._read_field(key, self._architecture)
            if ours and theirs and not math.isclose(ours, theirs, rel_tol=1e-6):
                name = key.format(arch=self._architecture)
                yield f"its {name} is {theirs:g}, and the model's is {ours:g}"

    def _match_tensors(self) -> Iterator[str]:
        entries = {tensor.name: _Entry(tensor) for tensor in self._reader.tensors}
        if _EMBEDDING in entries:
            entries.setdefault(_HEAD, entries[_EMBEDDING])
        weights = dict(self._model.named_parameters(remove_duplicate=False))
        # No model has more layers than weights.
        names = gguf.get_tensor_name_map(_ARCHITECTURES[self._architecture][0], len(weights))
        for path, weight in weights.items():
            kind, name = names.get_type_and_name(path, [".weight", ".bias"]) or (None, "")
            if name not in entries:
                yield f"it has no tensor for {path}"
            entry = self._by_path[path] = entries[name]
            if entry.shape != weight.shape:
                yield f"{name} has the shape {entry.shape}, and {path} has {tuple(weight.shape)}"
            if weight.is_meta:
                yield f"{path} is on the meta device"
            if not entry.is_readable():
                yield f"the gguf package cannot read {name}, which is {entry.type.name}"
            if self._architecture == "llama" and kind in _HEAD_COUNTS:
                counts = [_HEAD_COUNTS[kind], Keys.Attention.HEAD_COUNT]
                entry.heads = next(filter(None, (self._read_field(k, "llama") for k in counts)), 0)
                if not entry.heads or len(weight) % (2 * entry.heads):
                    yield f"its number of heads does not fit {name}"
        # The model derives the factors of its rotary embedding from its config.
        used = {_ROPE_FACTORS, *(entry.name for entry in self._by_path.values())}
        yield from (f"the model has no {e.name}" for e in entries.values() if e.name not in used)
