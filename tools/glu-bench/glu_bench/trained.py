"""A trained model's weights at any size, for what depends on their values."""

import itertools
import math
from typing import Any

import numpy as np
import numpy.typing as npt

from .suite import Shape

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROJECTIONS = {"gate": "gate_proj", "value": "up_proj", "down": "down_proj"}


def read_layers(name: str) -> list[npt.NDArray[Any]]:
    # No other weights need these packages.
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    tensors = load_file(hf_hub_download(MODEL, "model.safetensors"))
    return [tensors[key] for key in sorted(tensors) if f".{PROJECTIONS[name]}." in key]


def tile_layers(name: str, shape: Shape, deviation: float) -> npt.NDArray[np.float32]:
    """The model's matrices of that name, side by side, with about that deviation."""
    layers = read_layers(name)
    down, across = (
        math.ceil(size / tile) for size, tile in zip(shape, layers[0].shape, strict=True)
    )
    turns = itertools.cycle(layers)
    tiled = np.block([[next(turns) for _ in range(across)] for _ in range(down)])
    values = tiled[: shape[0], : shape[1]].astype(np.float32)
    # A power of two keeps the mantissas, and the distances between the exponents.
    values *= 2.0 ** round(math.log2(deviation / values.std()))
    return values
