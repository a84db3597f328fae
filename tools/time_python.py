"""Measures what a call from Python adds, and how fast a kernel is there beside glu-run."""

import argparse
import itertools
import json
import multiprocessing
import statistics
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import glu_mlir
import ml_dtypes
import numpy as np

ROOT = Path(__file__).parents[1]
PROGRAM = (ROOT / "docs/examples/swiglu.mlir").read_text()
DTYPES = {"f32": np.float32, "bf16": ml_dtypes.bfloat16}
# JAX is slow to make an array, so it is also timed with a NumPy array as `out`.
FRAMEWORKS = ["numpy", "torch", "jax", "jax+out"]


def find_converter(framework: str) -> Callable[[Any], Any]:
    """Imports only that framework, since PyTorch's presence decides the thread pool."""
    if framework == "torch":
        import torch

        return lambda a: torch.tensor(a.astype(np.float32)).to(getattr(torch, a.dtype.name))
    if framework.startswith("jax"):
        import jax

        return jax.numpy.asarray
    return np.asarray


def draw_arguments(
    function: glu_mlir.Function, framework: str, element: str, tokens: int
) -> list[Any]:
    random, convert = np.random.default_rng(0), find_converter(framework)
    shapes = [[size or tokens for size in argument.shape] for argument in function.arguments]
    return [convert((random.standard_normal(s) / 32).astype(DTYPES[element])) for s in shapes]


def choose_out(framework: str, x: Any) -> object:
    return np.array(x) if framework.endswith("+out") else None


def time_empty_call(framework: str, element: str) -> float:
    """The microseconds of a whole call whose kernel has next to nothing to do."""
    program = PROGRAM.replace("576", "2").replace("1536", "2").replace("f32", element)
    function = glu_mlir.compile(program, threads=1)
    arguments = draw_arguments(function, framework, element, tokens=1)
    out = choose_out(framework, arguments[0])
    return 1e3 * statistics.median(
        timeit.repeat(lambda: function(*arguments, out=out), number=1000, repeat=51)
    )


def time_kernel(framework: str, tokens: int, copies: int) -> float:
    """As glu-run does: the median milliseconds in a second, with the weights taking turns."""
    function = glu_mlir.compile(PROGRAM, prepare=True)
    x, *weights = draw_arguments(function, framework, "f32", tokens)
    out = choose_out(framework, x)
    bound = [function.bind(*weights) for _ in range(copies)]
    times, deadline = [], time.perf_counter() + 1
    for call in itertools.cycle(bound):
        if (start := time.perf_counter()) > deadline:
            break
        call(x, out=out)
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def time_glu_run(tokens: int) -> tuple[float, int]:
    """Its median milliseconds, and how many copies of the weights it used."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.json")
        command = [f"{ROOT}/build/bin/glu-run", "-", f"--tokens={tokens}", f"--benchmark={path}"]
        subprocess.check_output(command, input=PROGRAM, text=True)
        report = json.loads(path.read_text())
    return report["median_ms"], report["weight_copies"]


def in_new_process(measure: Callable[..., float], *arguments: object) -> float:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(measure, arguments)


def report_calls() -> None:
    for framework, element in itertools.product(FRAMEWORKS, DTYPES):
        print(
            f"{framework} {element}: {in_new_process(time_empty_call, framework, element):.1f} us"
        )


def report_kernel(tokens: int, rounds: int) -> None:
    times: dict[str, list[float]] = {name: [] for name in ["glu-run", *FRAMEWORKS]}
    for _ in range(rounds):
        milliseconds, copies = time_glu_run(tokens)
        times["glu-run"].append(milliseconds)
        for framework in FRAMEWORKS:
            times[framework].append(in_new_process(time_kernel, framework, tokens, copies))
    print(f"glu-run: {statistics.median(times['glu-run']):.3f} ms")
    # The machine's speed drifts, so each time is compared with glu-run's in its round.
    for name in FRAMEWORKS:
        ratios = [ours / its for ours, its in zip(times[name], times["glu-run"], strict=True)]
        middle = statistics.median(ratios)
        print(f"{name}: {middle:.2f} times that, from {min(ratios):.2f} to {max(ratios):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, help="time the kernel, not an empty call")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    if options.tokens:
        report_kernel(options.tokens, options.rounds)
    else:
        report_calls()
