"""What quantizing costs a language model in accuracy."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from glu_mlir.torch import fuse_

from .workloads import load

TOKENS = 1024
_MODES: list[dict[str, Any]] = [
    {"weights": weights, "activations": activations}
    for weights in ["int8", "int4"]
    for activations in ["float", "int8"]
]


def measure(name: str, text: Path) -> Iterator[list[str]]:
    """For each mode: its weights, its activations, and the perplexity of the start of `text`."""
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
    ids = tokenizer(text.read_text(encoding="utf-8"), return_tensors="pt", verbose=False).input_ids
    ids = ids[:, :TOKENS]
    for options in [{}, *_MODES]:
        model = load(name, torch.float32)
        fuse_(model, linears=True, **options)
        perplexity = model(ids, labels=ids).loss.exp()
        yield [
            options.get("weights", "f32"),
            options.get("activations", "float"),
            f"{perplexity:.2f}",
        ]
