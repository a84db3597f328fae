# A kernel that is wrong, faults or hangs is reported, and costs no other its time.

# REQUIRES: cuda-stand-in, numpy, torch
# RUN: rm -rf %t && env PYTHONPATH=%{source}/tools/glu-bench %python -m glu_bench.gpu_bundle \
# RUN:   --tools=%{tools} --shape=64x72 --tokens=1,2 --variants=f32 --candidates=1 -o %t
# RUN: %cxx -shared -fPIC -I %{source}/include %S/Inputs/bad-kernels.cpp \
# RUN:   %t/kernels/64x72-f32.so -o %t/bad.so
# RUN: %{stand-in} PYTHONPATH=%t %python %s %S/Inputs | FileCheck %s

import contextlib
import sys
import time
from pathlib import Path

from glu_bench.gpu.jobs import Effort
from glu_bench.gpu.manifest import BUNDLE, Kernel, Manifest
from glu_bench.gpu.report import Report
from glu_bench.gpu.results import Results
from glu_bench.gpu.sanitizer import sanitize
from glu_bench.gpu.steps import Steps
from glu_bench.gpu.worker import Budget, OutOfTimeError, Worker

inputs = Path(sys.argv[1])
sys.path.append(str(inputs))


def bad(*names):
    return [Kernel(name, "bad.so", "") for name in names]


def run(manifest, cells, seconds):
    from run_on_stand_in import StandIn

    budget, path = Budget(time.monotonic() + seconds), BUNDLE / "results.json"
    effort = Effort(rounds=1, turn_ms=1e-9, hang_seconds=5)
    with contextlib.closing(Worker(StandIn, effort, budget)) as worker:
        steps = Steps(manifest, worker, budget, Results("", "", ""), path)
        steps.check(cells)
        steps.time(cells, ["eager"])
    return Results.read(path)


def main():
    manifest = Manifest.read(BUNDLE)
    one, two = manifest.cells
    default, up, down = manifest.kernels[str(one)]
    manifest.kernels[str(one)] = [default, *bad("overruns", "dies", "hangs"), up]
    manifest.kernels[str(two)] = [*bad("swaps", "idles", "wavers"), down]
    manifest.write(BUNDLE)

    results = run(manifest, manifest.cells, seconds=600)
    assert results[one].turns_ms.keys() == {"default", "eager"}
    assert results[two].turns_ms.keys() == {"down1", "eager"}
    print(Report(manifest, results, has_sanitizer=True))
    # CHECK: | 64x72 f32 tokens=2 | down1 | `#glu.gpu_schedule<[<warps
    # CHECK: ## Problems
    # CHECK:      tokens=1 | overruns | illegal memory access |
    # CHECK-NEXT: tokens=1 | dies | the process died |
    # CHECK-NEXT: tokens=1 | hangs | hung for 5 s |
    # CHECK-NEXT: tokens=1 | up1 | not run after 3 crashes |
    # CHECK-NEXT: tokens=2 | swaps | wrong result in 1 of 1 tokens
    # CHECK-NEXT: tokens=2 | idles | wrong result in 1 of 1 tokens; token 0 has an error of nan |
    # CHECK-NEXT: tokens=2 | wavers | two runs differ with tokens=1 |
    # CHECK: | Kernels against float64 | 2 | 7 | 0 |

    sanitizer = str(inputs / "compute-sanitizer")
    print(sanitize(sanitizer, "memcheck", one, ["default", "overruns"], seconds=600))
    # CHECK-NOT:  Running default
    # CHECK:      Running overruns with tokens=1:
    # CHECK-NEXT: out of bounds
    assert sanitize(sanitizer, "memcheck", one, ["hangs"], seconds=0.5) is None

    manifest.kernels[str(one)] = bad("hangs")
    try:
        run(manifest, [one], seconds=1)
    except OutOfTimeError:
        print("The budget ends a run, and blames no kernel.")
    # CHECK: The budget ends a run


if __name__ == "__main__":
    main()
