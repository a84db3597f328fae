"""Gives a model the weights of a GGUF file."""

import math
import os
from collections.abc import Iterator
from typing import Any

import gguf
import torch
from gguf import MODEL_ARCH, MODEL_TENSOR, TENSOR_NAMES, Keys
from torch import Tensor, nn
from torch.distributed.tensor import DTensor

from ._experts import has_implementations
from ._formats import Matrix
from ._gguf_tensors import Entry, Origin
from ._refusal import first_line

# llama.cpp's converter rewrites tensors in ways that a file does not record, such as adding 1 to
# Gemma's norms. For these architectures, with their `model_type`s, all that it does is undone here.
_ARCHITECTURES = {
    "llama": (MODEL_ARCH.LLAMA, ["llama", "mistral", "mixtral"]),
    "qwen2": (MODEL_ARCH.QWEN2, ["qwen2"]),
    "qwen3": (MODEL_ARCH.QWEN3, ["qwen3"]),
    "qwen2moe": (MODEL_ARCH.QWEN2MOE, ["qwen2_moe"]),
    "qwen3moe": (MODEL_ARCH.QWEN3MOE, ["qwen3_moe"]),
    "gpt-oss": (MODEL_ARCH.GPT_OSS, ["gpt_oss"]),
}
_HEAD_COUNTS = {
    MODEL_TENSOR.ATTN_Q: Keys.Attention.HEAD_COUNT,
    MODEL_TENSOR.ATTN_K: Keys.Attention.HEAD_COUNT_KV,
}
_SUFFIXES = (".weight", ".bias")
_HEAD, _EMBEDDING, _ROPE_FACTORS = (
    f"{TENSOR_NAMES[kind]}.weight"
    for kind in [MODEL_TENSOR.OUTPUT, MODEL_TENSOR.TOKEN_EMBD, MODEL_TENSOR.ROPE_FREQS]
)


class GgufFile:
    """Only `load` changes the model, and all that can go wrong does so before."""

    def __init__(self, path: str | os.PathLike[str], model: nn.Module) -> None:
        try:
            self._reader = gguf.GGUFReader(os.fspath(path))
        except (ValueError, IndexError, KeyError) as fault:
            raise ValueError(f"{path} is not a whole GGUF file: {first_line(fault)}") from fault
        self._model = model
        self._architecture = str(self._read_field(Keys.General.ARCHITECTURE))
        self._by_path: dict[str, Origin] = {}
        self._by_weight: dict[Tensor, Origin] = {}
        if misfit := next(self._find_misfits(), None):
            raise ValueError(f"cannot load {path} into this model: {misfit}")

    def load(self) -> None:
        for path, origin in self._by_path.items():
            weight = self._model.get_parameter(path)
            if self._by_weight.get(weight, origin) != origin:
                # The model ties these two, and the file has a tensor for each.
                owner, _, name = path.rpartition(".")
                weight = nn.Parameter(torch.empty_like(weight), weight.requires_grad)
                self._model.get_submodule(owner).register_parameter(name, weight)
            if weight not in self._by_weight:
                self._by_weight[weight] = origin
                with torch.inference_mode(weight.is_inference()), torch.no_grad():
                    origin.copy_to(weight)

    def find_obstacle(self, weight: Tensor) -> str | None:
        origin = self._by_weight.get(weight)
        return origin.find_obstacle() if origin else None

    def encode(self, weight: Tensor, order: str) -> Matrix | None:
        origin = self._by_weight.get(weight)
        return origin.encode() if origin and origin.is_transposed == (order == "in_out") else None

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
            Keys.LLM.EXPERT_USED_COUNT: getattr(config, "num_experts_per_tok", None),
            Keys.Rope.FREQ_BASE: rope.get("rope_theta"),
        }.items():
            theirs = self._read_field(key, self._architecture)
            if ours and theirs and not math.isclose(ours, theirs, rel_tol=1e-6):
                name = key.format(arch=self._architecture)
                yield f"its {name} is {theirs:g}, and the model's is {ours:g}"

    def _match_tensors(self) -> Iterator[str]:
        entries = {tensor.name: Entry(tensor) for tensor in self._reader.tensors}
        if _EMBEDDING in entries:
            entries.setdefault(_HEAD, entries[_EMBEDDING])
        weights = dict(self._model.named_parameters(remove_duplicate=False))
        # No model has more layers than weights.
        names = gguf.get_tensor_name_map(_ARCHITECTURES[self._architecture][0], len(weights))
        for path, weight in weights.items():
            owner = self._model.get_submodule(path.rpartition(".")[0])
            keys = [names.get_name(each, _SUFFIXES) or "" for each in _spell(path, owner)]
            if not all(key in entries for key in keys):
                yield f"it has no tensor for {path}"
            origin = self._by_path[path] = _arrange(tuple(entries[key] for key in keys), owner)
            yield from _compare_tensors(origin, path, weight)
            kind = names.get_type(path, _SUFFIXES)
            if self._architecture == "llama" and kind in _HEAD_COUNTS:
                (entry,), counts = origin.entries, [_HEAD_COUNTS[kind], Keys.Attention.HEAD_COUNT]
                entry.heads = next(filter(None, (self._read_field(k, "llama") for k in counts)), 0)
                if not entry.heads or len(weight) % (2 * entry.heads):
                    yield f"its number of heads does not fit {entry.name}"
        # The model derives the factors of its rotary embedding from its config.
        used = {
            _ROPE_FACTORS,
            *(e.name for origin in self._by_path.values() for e in origin.entries),
        }
        yield from (f"the model has no {e.name}" for e in entries.values() if e.name not in used)


def _spell(path: str, owner: nn.Module) -> list[str]:
    """The names that the converter gives a parameter's parts, before it maps them to its own."""
    if path.endswith(_SUFFIXES):
        return [path]
    stem = path.removesuffix("_bias")
    path = stem + (".weight" if stem == path else ".bias")
    if has_implementations(owner) and stem.endswith("gate_up_proj"):
        return [path.replace("gate_up_proj", part) for part in ["gate_proj", "up_proj"]]
    return [path]


def _arrange(entries: tuple[Entry, ...], owner: Any) -> Origin:
    if not has_implementations(owner):
        return Origin(entries)
    return Origin(entries, True, not owner.is_concatenated, owner.is_transposed)


def _compare_tensors(origin: Origin, path: str, weight: Tensor) -> Iterator[str]:
    if len({entry.shape for entry in origin.entries}) > 1:
        yield f"the shapes of {origin.name} differ"
    # A matrix of one row may have become a vector.
    if weight.shape not in (origin.shape, (1, *origin.shape)):
        yield f"{origin.name} has the shape {origin.shape}, and {path} has {tuple(weight.shape)}"
    if weight.is_meta:
        yield f"{path} is on the meta device"
    if isinstance(weight, DTensor):
        yield f"{path} is sharded"
    for entry in origin.entries:
        if not entry.is_readable():
            yield f"the gguf package cannot read {entry.name}, which is {entry.type.name}"
