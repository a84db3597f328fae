"""Contestants take short turns, so that a machine whose speed drifts slows all alike."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from statistics import median

from torch import nn

#: Does its work once, and returns the seconds that count.
Lap = Callable[[], float]


def whole(run: Callable[[], object]) -> Lap:
    def lap() -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return lap


def inside(blocks: Sequence[nn.Module], run: Callable[[], object]) -> Lap:
    """Counts only the time that `run` spends in `blocks`."""

    def lap() -> float:
        starts: list[float] = []
        ends: list[float] = []
        with ExitStack() as hooks:
            for block in blocks:
                hooks.enter_context(
                    block.register_forward_pre_hook(lambda *_: starts.append(time.perf_counter()))
                )
                hooks.enter_context(
                    block.register_forward_hook(lambda *_: ends.append(time.perf_counter()))
                )
            run()
        return sum(end - start for start, end in zip(starts, ends, strict=True))

    return lap


def race(laps: Mapping[str, Lap], seconds: float) -> dict[str, float]:
    """The median of each contestant, after about `seconds` in all."""
    times: dict[str, list[float]] = {name: [] for name in laps}
    deadline = time.monotonic() + seconds
    while min(map(len, times.values())) < 3 or time.monotonic() < deadline:
        for name in random.sample(list(laps), len(laps)):
            # The first lap brings the contestant's code and objects back into the caches.
            laps[name]()
            times[name].append(laps[name]())
    return {name: median(each) for name, each in times.items()}
