"""llama.cpp through its Python bindings, as a `glu_bench.worker.Worker`.

The argument is the folder of its source package. A request is {"do": METHOD, **ARGUMENTS}.
"""

import ctypes
import importlib
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


class LlamaCpp:
    def __init__(self, source: str) -> None:
        sys.path.insert(0, source)
        self._lib: Any = importlib.import_module("llama_cpp")

    def quantize(self, floats: str, path: str, type: str) -> None:
        options = self._lib.llama_model_quantize_default_params()
        options.ftype = getattr(self._lib, f"LLAMA_FTYPE_MOSTLY_{type}")
        partial = Path(path).with_suffix(".partial")
        if self._lib.llama_model_quantize(floats.encode(), bytes(partial), ctypes.byref(options)):
            sys.exit(f"llama.cpp could not quantize to {type}")
        partial.rename(path)

    def load(self, path: str, prompt: list[int], threads: int, flash_attention: bool) -> None:
        self._prompt = prompt
        # Without a mapping, its weights get huge pages as ours do.
        self._model = self._lib.Llama(
            path,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=flash_attention,
            use_mmap=False,
            verbose=False,
        )

    def _time(self, cached: int, tokens: list[int]) -> float:
        self._model.n_tokens = cached
        start = time.perf_counter()
        self._model.eval(tokens)
        self._logits = self._lib.llama_get_logits_ith(self._model.ctx, -1)
        return time.perf_counter() - start

    def prefill(self) -> float:
        return self._time(0, self._prompt)

    def decode(self) -> float:
        """Always the step after the prompt."""
        return self._time(len(self._prompt), self._prompt[:1])

    def logits(self) -> Any:
        return np.ctypeslib.as_array(self._logits, [self._model.n_vocab()]).tolist()


if __name__ == "__main__":
    peer = LlamaCpp(sys.argv[1])
    for request in map(json.loads, sys.stdin):
        method: Callable[..., object] = getattr(peer, request.pop("do"))
        print(json.dumps({"result": method(**request)}), flush=True)
