"""The wrappers that transformers puts around the forward of a sharded module.

They move tokens between ranks, and call the original forward with this rank's weights. A kernel
takes the place of the original inside them, so that all communication stays theirs.
"""

import inspect
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from types import FunctionType
from typing import Any

from torch import nn

_PACKAGE = "transformers.distributed."


def is_distributing(code: object) -> bool:
    """Whether a function or class belongs to those wrappers."""
    return (getattr(code, "__module__", None) or "").startswith(_PACKAGE)


def find_wrapper(module: nn.Module) -> FunctionType | None:
    forward = vars(module).get("forward")
    return forward if isinstance(forward, FunctionType) and is_distributing(forward) else None


def read_closure(function: FunctionType) -> dict[str, Any]:
    return dict(inspect.getclosurevars(function).nonlocals)


def list_places(module: nn.Module) -> Iterator[tuple[object, str]]:
    """Each object and attribute in which the wrapper of `module` may keep a forward."""
    wrapper = find_wrapper(module)
    places = [(cell, "cell_contents") for cell in (wrapper and wrapper.__closure__) or ()]
    seen = set()
    while places:
        yield (place := places.pop())
        if is_distributing(type(value := getattr(*place))) and id(value) not in seen:
            seen.add(id(value))
            places += [(value, name) for name in vars(value)]


def find_originals(module: nn.Module) -> list[tuple[object, str]]:
    """The places that hold the original forward."""
    original = type(module).forward.__get__(module)
    return [
        place
        for place in list_places(module)
        if inspect.ismethod(value := getattr(*place)) and value == original
    ]


def inside_wrapper(module: nn.Module) -> AbstractContextManager[object]:
    """Gives `module` the parameters that its original forward sees."""
    if not (wrapper := find_wrapper(module)):
        return nullcontext()
    closure = read_closure(wrapper)
    mesh = closure.get("mesh", closure.get("ep_mesh"))
    context: AbstractContextManager[object] = closure["self"].context_around_forward(module, mesh)
    return context
