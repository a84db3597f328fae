"""A quantized language model in fuse_ and in llama.cpp, from the same GGUF file."""

import contextlib
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from glu_bench.worker import Worker
from glu_mlir.torch import fuse_
from huggingface_hub import hf_hub_download

from . import timing
from .workloads import PROMPT_TOKENS, Workload, load, make_prompt

TYPES = ["Q8_0", "Q4_0", "Q4_K_M"]
HEADER = ["File", "Contestant", "Prefill, tokens/s", "Decode, tokens/s", "Error"]
# The values of `weights=` that round as those files do.
EQUIVALENTS = {"Q8_0": "int8", "Q4_0": "int4"}
PEERS = {"llama.cpp": False, "llama.cpp, flash attention": True}
# Of the logits, normwise. Rounding activations to int8 causes a few percent.
TOLERANCE = 0.2


class LlamaCpp(contextlib.ExitStack):
    """A process of its own, since its OpenMP would spin on the cores beside PyTorch's."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        command = [sys.executable, "-m", f"{__package__}.llama_worker", str(folder / "source")]
        self._worker = Worker(command, torch.get_num_threads())
        self.callback(self._worker.close)

    def call(self, method: str, **arguments: object) -> Any:
        return self._worker.ask(do=method, **arguments)["result"]


def make_file(name: str, type: str, folder: Path) -> Path:
    """With llama.cpp's own converter and quantizer, once."""
    floats, path = (folder / f"{Path(name).name}-{each}.gguf" for each in ("BF16", type))
    if not floats.exists():
        # These fetch the files that the converter reads.
        make_prompt(name)
        load(name, torch.bfloat16)
        converter = folder / "source/vendor/llama.cpp/convert_hf_to_gguf.py"
        checkpoint = Path(hf_hub_download(name, "config.json")).parent
        flags = ["--outtype=bf16", f"--outfile={floats}"]
        subprocess.run([sys.executable, converter, checkpoint, *flags], check=True)
    if not path.exists():
        with LlamaCpp(folder) as peer:
            peer.call("quantize", floats=str(floats), path=str(path), type=type)
    return path


def measure(
    name: str, type: str, folder: Path, compiled: bool, seconds: float
) -> Iterator[list[str]]:
    """A row of `HEADER` for each contestant."""
    prompt = make_prompt(name)
    workloads: dict[str, Workload] = {}

    def fused(**options: Any) -> Any:
        model = load(name, torch.float32)
        fuse_(model, **options)
        return model

    path = make_file(name, type, folder)
    workloads["gguf"] = Workload(fused(gguf=path), prompt, compiled=False)
    rounded = fused(gguf=path, activations="int8")
    workloads["gguf, int8 activations"] = Workload(rounded, prompt, compiled=False)
    if compiled:
        workloads["gguf, int8 activations, compiled"] = Workload(rounded, prompt, compiled=True)
    logits = {label: workload.warm_up() for label, workload in workloads.items()}
    if weights := EQUIVALENTS.get(type):
        # It has no error here, since the file need not quantize the same tensors.
        model = fused(weights=weights, linears=True, activations="int8")
        workloads[f"weights={weights}, int8 activations"] = Workload(model, prompt, compiled=False)

    with contextlib.ExitStack() as stack:
        peers = {label: stack.enter_context(LlamaCpp(folder)) for label in PEERS}
        for label, peer in peers.items():
            options = {"threads": torch.get_num_threads(), "flash_attention": PEERS[label]}
            peer.call("load", path=str(path), prompt=prompt[0].tolist(), **options)
            peer.call("prefill")
            peer.call("decode")
            logits[label] = torch.tensor(peer.call("logits"))
        errors = {k: (v - logits["gguf"]).norm() / logits["gguf"].norm() for k, v in logits.items()}
        if wrong := [label for label, error in errors.items() if not error < TOLERANCE]:
            sys.exit(f"error: with {type}, the logits of {' and '.join(wrong)} are wrong")

        rows = {label: [type, label] for label in [*peers, *workloads]}
        for phase, tokens in [("prefill", PROMPT_TOKENS), ("decode", 1)]:
            laps: dict[str, timing.Lap] = {k: partial(p.call, phase) for k, p in peers.items()}
            laps |= {k: timing.whole(getattr(each, phase)) for k, each in workloads.items()}
            times = timing.race(laps, seconds)
            best_peer = min(times[label] for label in peers)
            for label, time in times.items():
                rows[label].append(f"{tokens / time:.0f} ({best_peer / time:.2f}x)")
    for label, row in rows.items():
        yield [*row, f"{errors[label]:.1%}" if errors.get(label) else ""]
