"""Runs glu-opt and glu-run on text and arrays."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

TOLERANCES = {"f32": 2e-5, "f16": 4e-3, "bf16": 3e-2}


def call(*command, stdin=None):
    return subprocess.run(
        [str(part) for part in command], input=stdin, capture_output=True, text=True, timeout=300
    )


def succeed(*command, stdin=None):
    done = call(*command, stdin=stdin)
    assert done.returncode == 0, f"{command[0]} exited with {done.returncode}:\n{done.stderr}"
    return done.stdout


def optimize(program, *flags):
    return succeed("glu-opt", *flags, stdin=program)


def assert_refused(program, message, *flags):
    done = call("glu-opt", *flags, stdin=program)
    assert done.returncode == 1 and message in done.stderr, (message, done.stderr)


def run(program, arguments, *flags, results=1):
    """The results of `program`, with every tensor ending at a guard page."""
    with tempfile.TemporaryDirectory() as folder:
        inputs = [Path(folder, f"in{i}.npy") for i in range(len(arguments))]
        outputs = [Path(folder, f"out{i}.npy") for i in range(results)]
        for path, argument in zip(inputs, arguments, strict=True):
            np.save(path, argument)
        files = [f"--input={path}" for path in inputs] + [f"--output={path}" for path in outputs]
        succeed("glu-run", "-", "--guard-pages", *files, *flags, stdin=program)
        return [np.load(path) for path in outputs]


def identity(*types):
    """A program that returns its arguments."""
    arguments = ", ".join(f"%a{i}: {type}" for i, type in enumerate(types))
    names = ", ".join(f"%a{i}" for i in range(len(types)))
    listed = ", ".join(types)
    return f"func.func @main({arguments}) -> ({listed}) {{ return {names} : {listed} }}"
