"""The worker's side of the protocol that `glu_bench.worker` describes."""

import itertools
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast

import numpy as np
import numpy.typing as npt

from .. import suite

Message = dict[str, Any]


class Block(Protocol):
    """A feed-forward block with several equal copies of its weights."""

    facts: Message
    """What to record beside the times; it holds at least a "version"."""

    def bind(self, path: Path, tokens: int) -> None:
        """Reads the input and does all that depends on the number of tokens."""

    def run(self, copy: int) -> None:
        """Computes the output from one copy of the weights."""

    def output(self) -> bytes:
        """Returns what the last run computed."""


B = TypeVar("B", bound=Block)


class Mixture(Block, Protocol):
    def route(self, experts: npt.NDArray[np.int64], weights: npt.NDArray[np.float32]) -> None:
        """Sets the routing of the next runs. Both are [token, choice]."""


class Turns(Iterator[int]):
    """Gives the copy for the next call, and routes a mixture for it."""

    def __init__(self, block: Block, setup: Message) -> None:
        self._block, self._setup = block, setup
        self._calls = itertools.count()
        self.routing = 0

    def read_routings(self, experts: str, weights: str) -> None:
        self._weights = np.fromfile(weights, np.float32).reshape(-1, self._setup["choices"])
        self._experts = np.fromfile(experts, np.int64).reshape(-1, *self._weights.shape)

    def __next__(self) -> int:
        lap, copy = divmod(next(self._calls), int(self._setup["copies"]))
        if self._setup["experts"]:
            self.routing = lap % len(self._experts)
            cast(Mixture, self._block).route(self._experts[self.routing], self._weights)
        return copy


def time_calls(run: Callable[[int], object], copies: Iterator[int], ms: float) -> list[float]:
    """Calls `run` on the next copy, at least once and until `ms` are spent."""
    times: list[float] = []
    deadline = time.perf_counter() + ms / 1e3
    while not times or time.perf_counter() < deadline:
        copy = next(copies)
        start = time.perf_counter()
        run(copy)
        times.append((time.perf_counter() - start) * 1e3)
    return times


def block_of(setup: Message) -> suite.Block:
    return suite.Block(
        setup["width"], setup["hidden"], setup["type"], setup["experts"], setup["choices"]
    )


def serve(load: Callable[[Message], B], timer: Callable[[B], list[float]] | None = None) -> None:
    """`timer` gives the times of a block that takes them itself."""
    # Libraries print to the standard output; keep that out of the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def reply(**message: object) -> None:
        print(json.dumps(message), file=replies, flush=True)

    requests = map(json.loads, sys.stdin)
    setup = next(requests)
    block = load(setup)
    turns = Turns(block, setup)
    reply(**block.facts)

    for request in requests:
        match request["do"]:
            case "bind":
                block.bind(Path(request["path"]), request["tokens"])
                reply(**block.facts)
            case "route":
                turns.read_routings(request["path"], request["weights"])
                reply()
            case "time":
                reply(ms=timer(block) if timer else time_calls(block.run, turns, request["ms"]))
            case "save":
                Path(request["path"]).write_bytes(block.output())
                reply(routing=turns.routing)
