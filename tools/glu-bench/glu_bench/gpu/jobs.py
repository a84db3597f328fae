"""The work on the GPU, which is done in a process that may die of it."""

import contextlib
import functools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .call import Call
from .device import Gpu
from .driver import Buffer, Work
from .manifest import Cell, Kernel
from .problem import Problem, WrongResultError, random_weights
from .results import PEERS, Error, Outcome, Rates

# Calls rotate through copies of the weights that add up to this many L2 caches.
COLD_CACHES = 4
MOST_CALLS = 1024
# For everything but a compiled kernel. torch.compile is what takes longest.
SET_UP_SECONDS = 300
SET_UP = "set-up"

Watch = Callable[[str, float], None]
"""Names who is to blame from now on, and for how many seconds silence is no hang."""


@dataclass(frozen=True)
class Effort:
    rounds: int
    turn_ms: float
    hang_seconds: float


@dataclass(frozen=True)
class Entrant:
    replay: Work
    output: Callable[[], Tensor]
    owner: object
    """Keeps the memory alive of which the graph has only addresses."""


def describe(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


@contextlib.contextmanager
def excusing(kind: type[Exception], name: str, failures: dict[str, str]) -> Iterator[None]:
    """Records an error after which the process can go on."""
    try:
        yield
    except kind as error:
        failures[name] = describe(error)


class Jobs:
    def __init__(self, gpu: Gpu, watch: Watch, effort: Effort) -> None:
        self._gpu = gpu
        self._driver = gpu.driver
        self._watch = watch
        self._effort = effort
        torch.seed()
        torch.set_float32_matmul_precision("highest")

    def identify(self) -> tuple[str, str]:
        return self._gpu.name, str(torch.__version__)

    def measure_rates(self, type: str) -> Rates:
        return Rates(self._gpu.measure_bandwidth(), self._gpu.measure_peak(type))

    @contextlib.contextmanager
    def _blaming(self, name: str, seconds: float = 0) -> Iterator[None]:
        self._watch(name, seconds or self._effort.hang_seconds)
        yield
        self._driver.synchronize()
        self._watch(SET_UP, SET_UP_SECONDS)

    def _upload(self, stack: contextlib.ExitStack, tensors: Sequence[Tensor]) -> list[Buffer]:
        return [stack.enter_context(self._gpu.upload(tensor)) for tensor in tensors]

    def check(self, cell: Cell, kernels: list[Kernel]) -> Outcome[list[Error]]:
        outcome = Outcome[list[Error]]()
        weights = random_weights(self._gpu, cell)
        with contextlib.ExitStack() as stack:
            buffers = self._upload(stack, weights)
            for tokens in cell.checked_tokens:
                problem = Problem(self._gpu, cell, weights, tokens)
                theirs = problem.error(problem.block.separate(*problem.inputs, *weights))
                inputs = self._upload(stack, problem.inputs)
                for kernel in kernels:
                    if kernel.name in outcome.failures:
                        continue
                    with self._blaming(kernel.name):
                        first, second = self._run_twice(cell, kernel, problem.x, inputs, buffers)
                    with excusing(WrongResultError, kernel.name, outcome.failures):
                        problem.verify(first)
                        if not torch.equal(first.view(torch.uint8), second.view(torch.uint8)):
                            raise WrongResultError(f"two runs differ with tokens={tokens}")
                        error = Error(tokens, problem.error(first), theirs)
                        outcome.values.setdefault(kernel.name, []).append(error)
        return outcome

    def _run_twice(
        self, cell: Cell, kernel: Kernel, like: Tensor, inputs: list[Buffer], weights: list[Buffer]
    ) -> tuple[Tensor, Tensor]:
        """Once directly, and once from a graph with other bytes in the scratch memory."""
        with Call(self._driver, cell, kernel, len(like)) as call:
            launch = functools.partial(call.launch, inputs, weights)
            call.poison()
            launch()
            first = self._gpu.download(call.output, like)
            call.poison(scratch_byte=0x55)
            with self._driver.capture(launch) as replay:
                replay()
                return first, self._gpu.download(call.output, like)

    def time(
        self, cell: Cell, kernels: list[Kernel], peers: list[str], roofline_ms: float
    ) -> Outcome[list[float]]:
        """Gives the milliseconds a call in each turn."""
        outcome = Outcome[list[float]]()
        # Frees the last cell's graphs. Dynamo would also stop compiling after a few shapes.
        torch.compiler.reset()
        weights = random_weights(self._gpu, cell)
        problem = Problem(self._gpu, cell, weights, cell.tokens)
        read_bytes = cell.touched * cell.block.weight_bytes
        copies = math.ceil(COLD_CACHES * self._gpu.cache_bytes / read_bytes)
        copies = min(max(copies, 2), MOST_CALLS)
        laps = min(math.ceil(self._effort.turn_ms / roofline_ms / copies), MOST_CALLS // copies)

        with contextlib.ExitStack() as stack:
            entrants: dict[str, Entrant] = {}
            inputs = self._upload(stack, problem.inputs)
            buffers = [self._upload(stack, weights) for _ in range(copies)]
            for kernel in kernels:
                with self._blaming(kernel.name):
                    call = stack.enter_context(Call(self._driver, cell, kernel, cell.tokens))
                    entrants[kernel.name] = self._enter_kernel(
                        call, problem.x, inputs, buffers * laps
                    )

            tensors = [[weight.clone() for weight in weights] for _ in range(copies)]
            for name in peers:
                with (
                    self._blaming(name, SET_UP_SECONDS),
                    excusing(Exception, name, outcome.failures),
                ):
                    entrants[name] = self._enter_peer(name, problem, tensors, laps)

            turns: dict[str, list[float]] = {name: [] for name in entrants}
            for _ in range(self._effort.rounds):
                for name in random.sample(list(entrants), len(entrants)):
                    with self._blaming(name):
                        ms = self._driver.time_ms(entrants[name].replay)
                    turns[name].append(ms / (copies * laps))

            for name, entrant in entrants.items():
                with excusing(WrongResultError, name, outcome.failures):
                    problem.verify(entrant.output())
                    outcome.values[name] = turns[name]
        return outcome

    def _enter_kernel(
        self, call: Call, like: Tensor, inputs: list[Buffer], rotation: list[list[Buffer]]
    ) -> Entrant:
        def work() -> None:
            for weights in rotation:
                call.launch(inputs, weights)

        call.launch(inputs, rotation[0])
        self._driver.synchronize()
        call.poison()
        replay = call.enter_context(self._driver.capture(work))
        return Entrant(replay, lambda: self._gpu.download(call.output, like), owner=call)

    def _enter_peer(
        self, name: str, problem: Problem, copies: list[list[Tensor]], laps: int
    ) -> Entrant:
        peer, block = PEERS[name], problem.block
        function: Callable[..., Tensor] = block.separate
        if peer.is_packed:
            function, copies = block.packed, [block.pack(*copy) for copy in copies]
        if peer.is_compiled:
            function = self._gpu.compile(function)
        latest = [problem.x]

        def work() -> None:
            for weights in copies * laps:
                latest[0] = function(*problem.inputs, *weights)

        # Compiling, tuning and cuBLAS's first call cannot be captured.
        work()
        waits_for_gpu = peer.is_for_mixtures and not (
            peer.is_packed and self._gpu.has_grouped_kernel
        )
        replay = work if waits_for_gpu else self._gpu.capture_torch(work)
        latest[0].fill_(math.nan)
        return Entrant(replay, lambda: latest[0], owner=work)
