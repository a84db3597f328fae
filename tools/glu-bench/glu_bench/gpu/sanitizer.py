"""Runs the kernels of a cell under compute-sanitizer.

As a program, this is what the sanitizer watches. Without PyTorch it starts in a moment.
"""

import contextlib
import ctypes
import signal
import subprocess
import sys

from .call import Call
from .driver import Driver
from .manifest import BUNDLE, Cell, Manifest
from .results import CLEAN

# The padding keeps an overrun from landing in the next allocation.
TOOLS = {"memcheck": ["--padding", "4096"], "racecheck": [], "synccheck": []}
# In multiplications, with tokens padded to a tile. Beyond it, only memcheck is fast enough.
SMALL_CASE = 1.5e9
TILE_TOKENS = 128
ANNOUNCEMENT = "Running "


def tools_for(cell: Cell) -> list[str]:
    rows = max(cell.tokens * max(cell.block.choices, 1), cell.touched * TILE_TOKENS)
    is_small = cell.block.weight_count * rows <= SMALL_CASE
    return list(TOOLS) if is_small else ["memcheck"]


def sanitize(program: str, tool: str, cell: Cell, names: list[str], seconds: float) -> str | None:
    """Returns CLEAN or the tool's report, or None if the time did not suffice."""
    # Unlike Python's own timeout, this one also ends the sanitizer's children.
    command = ["timeout", "--signal=KILL", str(seconds), program, "--tool", tool, *TOOLS[tool]]
    command += ["--error-exitcode", "1", "--print-limit", "4", "--show-backtrace", "no"]
    command += [sys.executable, "-m", __name__, str(cell), *names]
    finished = subprocess.run(
        command,
        cwd=BUNDLE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if finished.returncode == -signal.SIGKILL:
        return None
    if finished.returncode == 0:
        return CLEAN
    # Of the announcements, keep those that a finding follows.
    lines = [line.strip("= ") for line in finished.stdout.splitlines()]
    lines = [line for line in lines if line not in ("", "COMPUTE-SANITIZER")]
    report = "\n".join(
        line
        for line, following in zip(lines, [*lines[1:], ""], strict=False)
        if not (line.startswith(ANNOUNCEMENT) and following.startswith(ANNOUNCEMENT))
    )
    return report or f"exit status {finished.returncode}"


def exercise(cell_name: str, *names: str) -> None:
    """No address depends on any data but a routing, so there is no other."""
    manifest = Manifest.read(BUNDLE)
    (cell,) = (cell for cell in manifest.cells if str(cell) == cell_name)
    kernels = {kernel.name: kernel for kernel in manifest.kernels[cell_name]}
    driver = Driver()
    with contextlib.ExitStack() as stack:
        weights = [stack.enter_context(driver.allocate(size)) for size in cell.weight_sizes]
        for tokens in cell.checked_tokens:
            inputs = [stack.enter_context(driver.allocate(cell.input_bytes(tokens)))]
            for data in cell.read_routing(tokens):
                inputs.append(stack.enter_context(driver.allocate(len(data))))
                driver.upload(ctypes.addressof(ctypes.c_char.from_buffer(data)), inputs[-1])
            for name in names:
                print(f"{ANNOUNCEMENT}{name} with tokens={tokens}:", flush=True)
                with Call(driver, cell, kernels[name], tokens) as call:
                    call.launch(inputs, weights)
                    driver.synchronize()


if __name__ == "__main__":
    exercise(*sys.argv[1:])
