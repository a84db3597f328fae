"""Calls release the GIL, may run at once, survive a fork, and use PyTorch's pool if it is there."""

# REQUIRES: glu_mlir, torch
# RUN: %python %s concurrent
# RUN: %python %s gil
# RUN: %python %s fork
# RUN: %python %s second_runtime %t.so
# RUN: %python %s pytorch

import ctypes
import multiprocessing
import re
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import glu_mlir
import numpy as np
from support import swiglu

SIZES = {"width": 64, "units": 256}
PROGRAM = swiglu.program(**SIZES)
ARRAYS = swiglu.arguments(tokens=64, **SIZES)


def concurrent():
    function = glu_mlir.compile(PROGRAM, threads=2).bind(*ARRAYS[1:])
    inputs = [swiglu.arguments(tokens=n, seed=n, **SIZES)[0] for n in range(1, 80, 7)]
    wanted = [function(x) for x in inputs]
    swiglu.check(wanted[-1], [inputs[-1], *ARRAYS[1:]])
    with ThreadPoolExecutor(4) as pool:
        compiling = [pool.submit(glu_mlir.compile, PROGRAM, cache=False) for _ in range(2)]
        for y, alone in zip(pool.map(function, inputs * 10), wanted * 10, strict=True):
            assert np.array_equal(y, alone)
        for compiled in compiling:
            swiglu.check(compiled.result()(*ARRAYS), ARRAYS)


def gil():
    """The main thread gets to run only if a call lets it, as Python no longer switches."""
    function = glu_mlir.compile(PROGRAM, threads=1)
    out, started, events = function(*ARRAYS), threading.Event(), []

    def work():
        started.set()
        for _ in range(100_000):
            function(*ARRAYS, out=out)
            if events:
                break
        events.append("worker")

    sys.setswitchinterval(1000)
    worker = threading.Thread(target=work)
    worker.start()
    started.wait()
    events.append("main")
    worker.join()
    assert events == ["main", "worker"], events


def fork():
    function = glu_mlir.compile(PROGRAM, threads=2)
    function(*ARRAYS)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: swiglu.check(function(*ARRAYS), ARRAYS), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0, child.exitcode


def second_runtime(copy):
    """MKL brings another copy of LLVM's OpenMP runtime."""
    function = glu_mlir.compile(PROGRAM, threads=2)
    loaded = re.search(r"/\S*lib[gi]?omp\S*", Path("/proc/self/maps").read_text())
    assert ctypes.CDLL(shutil.copy(loaded[0], copy)).omp_get_max_threads() >= 1
    swiglu.check(function(*ARRAYS), ARRAYS)


def pytorch():
    def count_threads():
        return len(list(Path("/proc/self/task").iterdir()))

    function = glu_mlir.compile(PROGRAM)
    import torch

    for threads, new in [(1, 0), (3, 2), (5, 2)]:
        torch.set_num_threads(threads)
        before = count_threads()
        y = function(*ARRAYS)
        assert count_threads() == before + new, (threads, before, count_threads())
        # PyTorch finds its pool already started.
        torch.ones(1 << 20).exp()
        assert count_threads() == before + new, (threads, before, count_threads())
        swiglu.check(y, ARRAYS)


globals()[sys.argv[1]](*sys.argv[2:])
