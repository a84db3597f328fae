"""What the tests of glu_mlir.torch share."""

import copy
import re
import sys
from contextlib import contextmanager

import torch
from glu_mlir.torch import fuse_
from torch import nn
from torch.nn.functional import silu

from .manual import DOCS

WIDTH, HIDDEN = 40, 52
PRODUCTS = {"aten::mm", "aten::addmm", "aten::bmm", "aten::convolution", "aten::_grouped_mm"}


class SwiGLU(nn.Module):
    def __init__(self, bias=False, hidden=HIDDEN):
        super().__init__()
        self.gate = nn.Linear(WIDTH, hidden, bias)
        self.value = nn.Linear(WIDTH, hidden, bias)
        self.down = nn.Linear(hidden, WIDTH, bias)
        self.act = silu
        self.dropout = nn.Dropout(0.5)
        self.scales = [1.5]
        self.eval()

    def forward(self, x):
        return self.down(self.dropout(self.act(self.gate(x)) * self.value(x))) * self.scales[0]


def tokens(*shape, dtype=torch.float32):
    return torch.randn(*(shape or (2, 5)), WIDTH, dtype=dtype)


def assert_close(actual, expected, tolerance=1e-5):
    scale = expected.nan_to_num(0, 0, 0).abs().max().item() if expected.numel() else 0
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=True)


@contextmanager
def products(*, by_pytorch):
    """Asserts whether PyTorch multiplies any matrices itself. Its profiler changes no path."""
    with torch.autograd.profiler.profile() as profile:
        yield
    seen = PRODUCTS & {event.name for event in profile.function_events}
    assert bool(seen) == by_pytorch, f"PyTorch ran {seen or 'no product'}"


def check(model, reference, *inputs, fused, tolerance=1e-5):
    """`model` gives what `reference` gives, through kernels or through PyTorch."""
    torch.manual_seed(0)
    expected = reference(*inputs)
    torch.manual_seed(0)
    assert_close(model(*inputs), expected, tolerance)
    with products(by_pytorch=not fused):
        model(*inputs)


def fuse_beside_copy(model, **options):
    reference = copy.deepcopy(model)
    report = fuse_(model, **options)
    assert report.fused, report
    return model, reference


@contextmanager
def raises(text):
    try:
        yield
    except Exception as fault:
        assert text in str(fault), fault
    else:
        raise AssertionError(f"nothing raised '{text}'")


def run_example(heading):
    """The first program under that heading of the manual prints the text that follows it."""
    section = (DOCS / "pytorch.md").read_text(encoding="utf-8").split(f"# {heading}\n")[1]
    code, output = re.search(r"```python\n(.*?)```.*?```text\n(.*?)```", section, re.S).groups()
    printed = []
    exec(code, {"print": lambda value: printed.append(f"{value}\n")})
    assert "".join(printed) == output, "".join(printed)


def run_tests(namespace):
    """Runs each function named test_..., or those that the command line names."""
    for name in sys.argv[1:] or [name for name in namespace if name.startswith("test_")]:
        print(name, flush=True)
        torch.manual_seed(0)
        with torch.no_grad():
            namespace[name]()
