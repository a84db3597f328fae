"""Times fuse_ inside pretrained models, beside PyTorch eager and torch.compile, and prints tables.

torch.compile takes minutes for each model until its cache is full.
"""

import argparse
import copy
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from glu_mlir.torch import fuse_

from . import experts, gguf_files, overhead, perplexity, timing
from .workloads import MODELS, PROMPT_TOKENS, Workload, generate, load, make_prompt

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
CASES = ["overhead", "experts", "smollm2:f32", "smollm2:bf16", "flan-t5:f32"]
GREEDY_TOKENS = 32
# Where `tools/dev` builds it.
LLAMA_CPP = Path("build/llama")


@dataclass(frozen=True)
class Contestant:
    options: dict[str, Any] | None
    compiled: bool = False


CONTESTANTS = {
    "eager": Contestant(None),
    "fuse_": Contestant({}),
    "freeze": Contestant({"freeze": True}),
    "linears": Contestant({"linears": True}),
    "linears, freeze": Contestant({"linears": True, "freeze": True}),
    "compiled": Contestant(None, compiled=True),
    "fuse_, compiled": Contestant({}, compiled=True),
}


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def measure_overhead(seconds: float) -> None:
    print(f"fuse_ takes {overhead.time_fusing():.1f} s for {overhead.LAYERS} equal layers.\n")
    rows = []
    for name, dtype in DTYPES.items():
        for freeze in [False, True]:
            times = overhead.time_calls(dtype, freeze, seconds / 4).values()
            cells = [
                f"{t['kernel'] * 1e6:.0f} µs, {t['module'] / t['kernel'] - 1:+.0%}" for t in times
            ]
            rows.append([name + ", frozen" * freeze, *cells])
    print_table(["Bare kernel, and module", "1 token", f"{PROMPT_TOKENS} tokens"], rows)


def measure_model(case: str, contestants: dict[str, Contestant], seconds: float) -> None:
    name, dtype = case.split(":")
    original, prompt = load(MODELS[name], DTYPES[dtype]), make_prompt(MODELS[name])
    blocks = fuse_(copy.deepcopy(original)).fused
    # In bf16, the order of a sum may decide between two nearly equal logits.
    expected = generate(original, prompt, GREEDY_TOKENS) if dtype == "f32" else None
    workloads = {}
    for label, contestant in contestants.items():
        model = copy.deepcopy(original)
        if contestant.options is not None:
            fuse_(model, **contestant.options)
            if expected and generate(model, prompt, GREEDY_TOKENS) != expected:
                sys.exit(f"error: with '{label}', {name} generates other tokens")
        workloads[label] = Workload(model, prompt, compiled=contestant.compiled)
        workloads[label].warm_up()

    rows = {label: [label] for label in workloads}
    for phase, tokens in [("prefill", PROMPT_TOKENS), ("decode", 1)]:
        runs = {label: getattr(workload, phase) for label, workload in workloads.items()}
        model_times = timing.race({k: timing.whole(run) for k, run in runs.items()}, seconds)
        block_laps = {
            label: timing.inside(list(map(workloads[label].model.get_submodule, blocks)), run)
            for label, run in runs.items()
            if not contestants[label].compiled
        }
        block_times = timing.race(block_laps, seconds / 2)
        for label, time in model_times.items():
            rows[label].append(f"{tokens / time:.0f} ({model_times['eager'] / time:.2f}x)")
            own = block_times.get(label)
            rows[label].append(f"{block_times['eager'] / own:.2f}x" if own else "")
    header = [
        f"{name}, {dtype}",
        "Prefill, tokens/s",
        "Its blocks",
        "Decode, tokens/s",
        "Its blocks",
    ]
    print_table(header, list(rows.values()))


@torch.no_grad()
def measure_files(types: list[str], compiled: bool, seconds: float) -> None:
    rows: list[list[str]] = []
    for type in types:
        torch.compiler.reset()
        rows += gguf_files.measure(MODELS["smollm2"], type, LLAMA_CPP, compiled, seconds)
    print_table(gguf_files.HEADER, rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bench-torch", description=__doc__)
    cases = ["overhead", "experts", *(f"{model}:{dtype}" for model in MODELS for dtype in DTYPES)]
    parser.add_argument("--cases", nargs="+", choices=cases, default=CASES)
    parser.add_argument("--no-compile", action="store_true", help="leave torch.compile out")
    parser.add_argument("--seconds", type=float, default=16, help="for a column (%(default)s)")
    parser.add_argument(
        "--perplexity",
        type=Path,
        metavar="TEXT",
        help="instead, give smollm2's perplexity on the start of this file in each quantized mode",
    )
    parser.add_argument(
        "--gguf",
        nargs="+",
        choices=gguf_files.TYPES,
        help="instead, time smollm2 from GGUF files of these types, beside llama.cpp",
    )
    arguments = parser.parse_args()
    if arguments.gguf:
        measure_files(arguments.gguf, not arguments.no_compile, arguments.seconds)
        return
    if text := arguments.perplexity:
        if not text.is_file():
            parser.error(f"there is no file {text}")
        with torch.no_grad():
            rows = list(perplexity.measure(MODELS["smollm2"], text))
        print_table(["Weights", "Activations", "Perplexity"], rows)
        return
    contestants = {
        k: c for k, c in CONTESTANTS.items() if not (c.compiled and arguments.no_compile)
    }
    with torch.no_grad():
        for case in sorted(arguments.cases, key=lambda case: case != "overhead"):
            torch.compiler.reset()
            if case == "overhead":
                measure_overhead(arguments.seconds)
            elif case == "experts":
                header = ["Experts, bf16", "1 token", f"{PROMPT_TOKENS} tokens"]
                print_table(header, list(experts.measure(arguments.seconds)))
            else:
                measure_model(case, contestants, arguments.seconds)


main()
