"""Keeps `Jobs` in a process of its own, because a faulting kernel spoils its CUDA context."""

import gc
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Concatenate, ParamSpec, TypeVar

import torch

from .device import Gpu
from .jobs import SET_UP, SET_UP_SECONDS, Effort, Jobs, describe

P = ParamSpec("P")
T = TypeVar("T")

# A server that has imported PyTorch, and never uses CUDA, makes a new start cheap.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["torch"])


class OutOfTimeError(Exception):
    pass


class CrashError(Exception):
    def __init__(self, culprit: str, reason: str) -> None:
        super().__init__(reason)
        self.culprit = culprit


@dataclass(frozen=True)
class Budget:
    end: float
    """By `time.monotonic`."""

    def limit(self, seconds: float) -> float:
        """Cuts `seconds` down to what is left, and raises if nothing is."""
        left = self.end - time.monotonic()
        if left <= 0:
            raise OutOfTimeError
        return min(seconds, left)


def serve(pipe: Connection, open_gpu: type[Gpu], effort: Effort) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # f32 is true f32 for everybody, whatever the machine's settings.
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
    os.environ.pop("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", None)
    try:
        jobs = Jobs(open_gpu(), lambda *watched: pipe.send(("watch", watched)), effort)
        while True:
            job, arguments, keywords = pipe.recv()
            pipe.send(("done", job(jobs, *arguments, **keywords)))
            # What PyTorch keeps, the driver cannot give to the kernels.
            gc.collect()
            torch.cuda.empty_cache()
    except EOFError:
        pass
    except Exception as error:
        pipe.send(("failed", describe(error)))


class Worker:
    def __init__(self, open_gpu: type[Gpu], effort: Effort, budget: Budget) -> None:
        self._arguments = open_gpu, effort
        self._budget = budget
        self._process: multiprocessing.process.BaseProcess | None = None

    def ask(
        self, job: Callable[Concatenate[Jobs, P], T], *arguments: P.args, **keywords: P.kwargs
    ) -> T:
        """Runs a method of `Jobs`. After a crash, the next one gets a new process."""
        if not self._process:
            self._pipe, theirs = PROCESSES.Pipe()
            self._process = PROCESSES.Process(target=serve, args=(theirs, *self._arguments))
            self._process.start()
            theirs.close()
        try:
            self._pipe.send((job, arguments, keywords))
            result: T = self._await_result()
        except BaseException:
            self.close(grace_seconds=0)
            raise
        return result

    def _await_result(self) -> Any:
        culprit, seconds = SET_UP, float(SET_UP_SECONDS)
        while self._pipe.poll(limit := self._budget.limit(seconds)):
            try:
                kind, content = self._pipe.recv()
            except (EOFError, ConnectionError):
                raise CrashError(culprit, "the process died") from None
            if kind == "done":
                return content
            if kind == "failed":
                raise CrashError(culprit, content)
            culprit, seconds = content
        raise OutOfTimeError if limit < seconds else CrashError(culprit, f"hung for {seconds:g} s")

    def close(self, grace_seconds: float = 5) -> None:
        """An idle process ends by itself, and cleans up, once its pipe is closed."""
        if self._process:
            self._pipe.close()
            self._process.join(grace_seconds)
            self._process.kill()
            self._process.join(SET_UP_SECONDS)
            self._process = None
