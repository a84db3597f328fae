"""SwiGLU under torch.compile: frozen, max-autotune, specialised for each token count.

On a CPU, max-autotune chooses between a library's matmul and a generated one. It times them on
cached weights, which often favours the one that is slower on cold weights, and it keeps a choice
made on a busy machine for ever. So the block is compiled with each, and the faster is kept.
"""

import gc
import itertools
from pathlib import Path
from statistics import median
from typing import Any

import torch
from torch._inductor import config
from torch._inductor.compile_fx import compile_fx, compile_fx_inner

from .serve import Message, serve, time_calls
from .torch_eager import SwiGLU, TorchBlock

GEMM_BACKENDS = ("ATEN", "CPP")
TRIAL_ROUNDS = 5
TRIAL_MS = 10


def compile_graph(module: torch.nn.Module, x: torch.Tensor) -> Any:
    """Returns Inductor's CompiledFxGraph for `module(x)`, without running it."""
    graphs = []

    def record(*args: Any, **kwargs: Any) -> Any:
        graphs.append(compile_fx_inner(*args, **kwargs))
        return graphs[-1]

    def backend(traced: torch.fx.GraphModule, inputs: list[torch.Tensor]) -> Any:
        compile_fx(traced, inputs, inner_compile=record)
        return lambda *_: (x,)

    torch.compiler.reset()
    torch.compile(module, backend=backend, fullgraph=True, dynamic=False)(x)
    (graph,) = graphs
    return graph


class FrozenGraph:
    """One compilation for all copies of the weights, whose constants are swapped between calls.

    It is called directly: a whole compiled model pays for Dynamo's guards once, not once a block.
    """

    def __init__(self, module: torch.nn.Module, x: torch.Tensor, gemm: str, copies: int) -> None:
        with config.patch(max_autotune_gemm_backends=gemm):
            graph = compile_graph(module, x)
        self.gemm = gemm
        self.x = x
        self.call = graph.current_callable
        self.globals = self.call.__globals__
        # The graph also holds weights in layouts that it never reads.
        read = {*graph.frozen_param_names, *graph.constants} & {*self.call.__code__.co_names}
        assert len(read) >= 3, "the weights were not frozen"
        frozen = {name: self.globals[name] for name in read}
        self.copies = [frozen] + [
            {name: weight.clone() for name, weight in frozen.items()} for _ in range(copies - 1)
        ]

    def run(self, copy: int) -> Any:
        self.globals.update(self.copies[copy])
        return self.call([self.x])[0]

    def release(self) -> None:
        """Frees the weights; Inductor never unloads a graph."""
        self.globals.clear()
        self.copies.clear()


def choose_fastest(graphs: list[FrozenGraph], copy_count: int) -> FrozenGraph:
    copies = itertools.cycle(range(copy_count))
    trials: dict[FrozenGraph, list[float]] = {graph: [] for graph in graphs}
    for _ in range(TRIAL_ROUNDS):
        for graph, times in trials.items():
            times.append(median(time_calls(graph.run, copies, TRIAL_MS)))
        best, runner_up = sorted(map(min, trials.values()))
        if runner_up > 1.5 * best + TRIAL_MS:
            break
    return min(graphs, key=lambda graph: min(trials[graph]))


class CompiledBlock(TorchBlock):
    def __init__(self, setup: Message) -> None:
        super().__init__(setup)
        config.freezing = True
        config.max_autotune = True
        config.cpp.threads = setup["threads"]
        # A pool of compiler processes would keep running while this one is stopped.
        config.compile_threads = 1
        # That cache would store the weights. Object code is still cached.
        config.fx_graph_cache = False
        self.module = SwiGLU(setup).eval()
        self.copy_count = setup["copies"]
        self.graphs: list[FrozenGraph] = []

    def bind(self, path: Path, tokens: int) -> None:
        super().bind(path, tokens)
        for graph in self.graphs:
            graph.release()
        gc.collect()
        self.graphs = [
            FrozenGraph(self.module, self.x, gemm, self.copy_count) for gemm in GEMM_BACKENDS
        ]
        self.fastest = choose_fastest(self.graphs, self.copy_count)
        self.facts["implementation"] = self.fastest.gemm

    def run(self, copy: int) -> None:
        self.y = self.fastest.run(copy)


if __name__ == "__main__":
    with torch.no_grad():
        serve(CompiledBlock)
