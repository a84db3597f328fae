"""What fuse_ costs: once, and at each call."""

import copy
import os
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from unittest import mock

import glu_mlir
import torch
from glu_mlir.torch import fuse_
from glu_mlir.torch.export import export, with_weights_as_arguments
from torch import Tensor, nn
from transformers import LlamaConfig
from transformers.models.llama.modeling_llama import LlamaMLP

from .timing import race, whole
from .workloads import PROMPT_TOKENS

WIDTH, HIDDEN, LAYERS = 576, 1536, 32


def make_layers(dtype: torch.dtype) -> nn.ModuleList:
    config = LlamaConfig(hidden_size=WIDTH, intermediate_size=HIDDEN, num_attention_heads=9)
    layers = [LlamaMLP(config) for _ in range(LAYERS)]  # type: ignore[no-untyped-call, unused-ignore]
    return nn.ModuleList(layers).to(dtype).eval()


def time_fusing() -> float:
    """Nothing is cached yet only if this comes first in its process."""
    layers = make_layers(torch.float32)
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, GLU_CACHE_DIR=cache):
        return whole(partial(fuse_, layers))()


def _call_each(functions: Sequence[Callable[[Tensor], object]], x: Tensor) -> None:
    for function in functions:
        function(x)


def time_calls(dtype: torch.dtype, freeze: bool, seconds: float) -> dict[int, dict[str, float]]:
    """By the number of tokens, the seconds that a fused block takes, and its bare kernel."""
    layers = make_layers(dtype)
    first = list(layers[0].parameters())
    example = [torch.randn(2, 3, WIDTH, dtype=dtype), *(weight.detach() for weight in first)]
    ir = export(with_weights_as_arguments(layers[0], first), example, dynamic_dims=[0, 1])
    function = glu_mlir.compile(ir, prepare=freeze)
    kernels = [function.bind(*layer.parameters()) for layer in copy.deepcopy(layers)]
    fuse_(layers, freeze=freeze)
    results = {}
    for tokens in [1, PROMPT_TOKENS]:
        x = torch.randn(1, tokens, WIDTH, dtype=dtype)
        laps: dict[str, Sequence[Callable[[Tensor], object]]] = {
            "module": list(layers),
            "kernel": kernels,
        }
        times = race({name: whole(partial(_call_each, f, x)) for name, f in laps.items()}, seconds)
        results[tokens] = {name: time / LAYERS for name, time in times.items()}
    return results
