"""Writes GPU schedules by hand."""

import os

from .runner import run


def warps(grid, tokens, units, depth, stages=3, split=1):
    sizes = f"tokens = {tokens}, units = {units}, depth = {depth}, stages = {stages}"
    return f"<warps {grid}, {sizes}, split = {split}>"


def wgmma(form, tokens, units, cluster=1, stages=3, depth=64):
    sizes = f"tokens = {tokens}, units = {units}, depth = {depth}, stages = {stages}"
    return f"<{form}, {sizes}, cluster = {cluster}, fallback = {warps([1, 1, 1], 8, 16, 16)}>"


def scheduled(program, *tilings):
    schedules = f"schedules [#glu.gpu_schedule<[{', '.join(tilings)}]>]"
    return program.replace(" hidden", f" {schedules} hidden", 1)


def run_in_orders(program, arguments, seeds):
    """The result on Hopper, which must not depend on the order of warps and blocks."""
    results = []
    for seed in seeds:
        os.environ["GLU_STAND_IN_SEED"] = str(seed)
        os.environ["GLU_STAND_IN_SMS"] = str(4 + seed)
        results += run(program, arguments, "--target=sm_90a")
    assert all(other.tobytes() == results[0].tobytes() for other in results)
    return results[0]
