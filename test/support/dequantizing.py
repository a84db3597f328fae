"""Checks what fusion makes of a program that dequantizes its weights."""

import math
import re

import numpy as np

from .runner import call, optimize, run


def fuse(program):
    """The fused program, and the reasons why any weight stayed a matrix of floats."""
    flags = "--glu-fuse", "--glu-raise-matmuls", "--remarks-filter=glu-.*"
    done = call("glu-opt", *flags, stdin=program)
    assert done.returncode == 0, done.stderr + program
    return done.stdout, re.findall(r'\[Missed\] quantization .*Reason="(.*)"', done.stderr)


def count_floats(program):
    """The most elements that any tensor of floats has."""
    shapes = re.findall(r"tensor<([\dx]+)xb?f\d+>", program)
    return max(math.prod(map(int, shape.split("x"))) for shape in shapes)


def assert_close(program, arguments, wanted, *flags, tolerance=2e-5):
    (got,) = run(program, arguments, *flags)
    error = np.linalg.norm(got - wanted) / np.linalg.norm(wanted)
    assert error < tolerance, (error, program)


def assert_quantized(program, matrix_size, *layouts):
    """No float matrix is left, the op has `layouts`, and its weights can be prepared."""
    fused, reasons = fuse(program)
    assert not reasons and count_floats(fused) < matrix_size, (reasons, fused)
    for layout in layouts:
        assert layout in fused, (layout, fused)
    packed = optimize(fused, "--glu-pack")
    assert "scf.for" in fused or not re.search(r"(gate|value|down)<(?!panels)", packed), packed
    return fused


def assert_left_alone(program, reason):
    fused, reasons = fuse(program)
    assert " as <" not in fused and len(reasons) == 1 and reason in reasons[0], (reasons, fused)
    return fused


def reglu(x, gate, value, down):
    """Of arrays or tensors. Each matrix has a row for each unit."""
    return ((x @ gate.T).clip(min=0) * (x @ value.T)) @ down.T
