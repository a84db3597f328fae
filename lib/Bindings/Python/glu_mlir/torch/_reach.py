"""Finds the places from which a module's forward may read."""

import logging
import sys
from collections import deque
from collections.abc import Iterable, Mapping
from functools import partial
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.distributed.tensor import DTensor

from . import _experts
from ._refusal import Refusal
from ._wrappers import find_wrapper, is_distributing

_MAX_OBJECTS = 5000
_TRUSTED_PACKAGES = sys.stdlib_module_names | {"torch"}
# What every module has, and a call without gradients never reads.
_BOOKKEEPING = vars(nn.Module()).keys() - {"_buffers", "_modules", "_parameters"}
_HOOKS = ["_forward_hooks", "_forward_pre_hooks"]

Container = dict[Any, Any] | list[Any] | set[Any] | deque[Any]


class Transparent:
    """Marks a replacement for a forward that computes the same, so its state is of no concern."""


def _is_trusted(code: FunctionType | type) -> bool:
    return (code.__module__ or "").partition(".")[0] in _TRUSTED_PACKAGES or is_distributing(code)


def _names_in(code: CodeType) -> set[str]:
    nested = [_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    strings = [constant for constant in code.co_consts if isinstance(constant, str)]
    return set(code.co_names).union(strings, *nested)


class Reach:
    """Follows attributes and containers, and the class attributes, globals and closure variables
    that the code on the way names. It does not enter the code of PyTorch or of Python, and keeps
    alive all that it has found."""

    def __init__(self, module: nn.Module) -> None:
        self.containers: list[Container] = []
        self.classes: list[Mapping[str, object]] = []
        self.tensors: list[Tensor] = []
        self.attributes: list[tuple[object, str]] = []
        self.variables: dict[tuple[int, str], Mapping[str, object]] = {}
        #: Parameters that a wrapper replaces for each call, and that are not followed.
        self.lent: Mapping[str, Tensor | None] = module._parameters if find_wrapper(module) else {}

        self._root = module
        self._pending: list[object] = [module]
        self._seen: dict[int, object] = {id(self.lent): self.lent}
        self._names = {"forward", "__call__", *_experts.METHODS}
        self._scopes: list[Mapping[str, object]] = []
        while self._pending:
            while self._pending:
                self._visit(self._pending.pop())
            for scope in self._scopes:
                self._add_variables(scope, self._names)

    def _visit(self, value: object) -> None:
        if id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if len(self._seen) > _MAX_OBJECTS:
            raise Refusal(f"it refers to over {_MAX_OBJECTS} objects, too many to check each call")
        match value:
            case None | str() | int() | float() | Transparent() | logging.Logger():
                pass
            case np.ndarray() | bytearray():
                raise Refusal(f"it refers to a {type(value).__name__}, which may change unseen")
            case FunctionType():
                self._visit_function(value)
            case MethodType():
                self._pending += [value.__self__, value.__func__]
            case staticmethod() | classmethod():
                self._pending.append(value.__func__)
            case property():
                self._pending.append(value.fget)
            case partial():
                self._pending += [value.func, value.args, value.keywords]
            case ModuleType():
                if value.__name__.partition(".")[0] not in sys.stdlib_module_names:
                    self._scopes.append(vars(value))
            case type():
                self._scopes.append(vars(value))
                self.classes.append(vars(value))
                self._pending += [base for base in value.__bases__ if base is not object]
            case tuple() | frozenset():
                self._pending += value
            case Tensor():
                self.tensors.append(value)
                # torch.utils.swap_tensors exchanges this too.
                self._add_attribute(value, "__dict__")
                if isinstance(value, DTensor):
                    self._add_attribute(value, "_local_tensor")
            case nn.Module():
                self._visit_module(value)
            case _:
                self._visit_object(value)

    def _visit_function(self, function: FunctionType) -> None:
        if _is_trusted(function):
            return
        names = _names_in(function.__code__)
        self._names |= names
        self._add_variables(function.__globals__, names)
        self._pending += [function.__defaults__, function.__kwdefaults__]
        for cell in function.__closure__ or ():
            self._add_attribute(cell, "cell_contents")

    def _visit_module(self, module: nn.Module) -> None:
        record = vars(module)
        self.containers.append(record)
        # The root's hooks run around its forward, whichever that is.
        if module is not self._root:
            self.containers += [record[hooks] for hooks in _HOOKS]
        self._pending += [value for name, value in record.items() if name not in _BOOKKEEPING]
        self._add_attribute(module, "__class__")

    def _visit_object(self, value: object) -> None:
        if isinstance(value, dict | list | set | deque):
            self.containers.append(value)
            self._pending += value.values() if isinstance(value, dict) else value
        self._pending.append(getattr(value, "__dict__", None))
        for cls in type(value).__mro__:
            if not _is_trusted(cls):
                self._pending.append(cls)
                for name, member in vars(cls).items():
                    if isinstance(member, MemberDescriptorType):
                        self._add_attribute(value, name)

    def _add_attribute(self, owner: object, name: str) -> None:
        self.attributes.append((owner, name))
        self._pending.append(getattr(owner, name, None))

    def _add_variables(self, scope: Mapping[str, object], names: Iterable[str]) -> None:
        for name in names:
            if name in scope and (id(scope), name) not in self.variables:
                self.variables[id(scope), name] = scope
                self._pending.append(scope[name])
