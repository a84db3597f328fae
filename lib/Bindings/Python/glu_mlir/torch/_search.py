"""Offers the compiler each module that may be a block, innermost first."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum

import torch
from torch import nn

from ._kernel import Kernel, choose_target, find_kernel
from ._parallel import local
from ._refusal import Refusal
from ._trace import Misfit, Trace, record
from ._wrappers import find_originals
from .inputs import InputType, find_matrices, guess_inputs, guess_routed_inputs, required_parameters

# Three projections with two adapters each, and one to spare.
_MAX_MATRICES = 16
_FLOATS = (torch.float32, torch.bfloat16, torch.float16)


@dataclass(frozen=True)
class Block:
    module: nn.Module
    trace: Trace
    kernel: Kernel


class _Found(IntEnum):
    NOTHING = 0
    #: A gate whose down projection may be in the module around it.
    GATE = 1
    BLOCK = 2


@contextmanager
def _evaluating(module: nn.Module) -> Iterator[None]:
    """Unlike `eval`, this calls no override of `train`, where adapters may merge their weights."""
    training = [part for part in module.modules() if part.training]
    for part in training:
        part.training = False
    try:
        yield
    finally:
        for part in training:
            part.training = True


def _may_be_block(module: nn.Module) -> bool:
    is_single_layer = type(module).__module__.startswith("torch.nn.") and not module._modules
    has_forward = type(module).forward is not nn.Module.forward
    return has_forward and not is_single_layer and bool(find_matrices(module))


class Search:
    def __init__(self, model: nn.Module) -> None:
        self.blocks: dict[nn.Module, Block] = {}
        self.reasons: dict[nn.Module, str] = {}
        self._model = model
        self._found: dict[nn.Module, _Found] = {}
        # For each class and set of weights, the input that it took or why it took none.
        self._inputs: dict[object, InputType | str] = {}

    def find_blocks(self) -> None:
        self._visit(self._model)

    def find_linears(self) -> None:
        taken = {part for module in self.blocks for part in module.modules()}
        for module in self._model.modules():
            if isinstance(module, nn.Linear) and module not in taken:
                try:
                    with _evaluating(module):
                        self._accept(self._import(module))
                    taken.update(module.modules())
                except Refusal as refusal:
                    self.reasons[module] = str(refusal)

    def _visit(self, module: nn.Module) -> _Found:
        if module not in self._found:
            self._found[module] = _Found.NOTHING
            inner = max(map(self._visit, module.children()), default=_Found.NOTHING)
            is_open = inner < _Found.BLOCK and _may_be_block(module)
            self._found[module] = self._try(module, inner) if is_open else inner
        return self._found[module]

    def _try(self, module: nn.Module, inner: _Found) -> _Found:
        try:
            with _evaluating(module):
                block = self._import(module)
                program = block.kernel.program
                if not program.gates:
                    raise Refusal("; ".join(program.obstacles) or "it has no gate")
                if inner is _Found.GATE and not program.is_whole:
                    return _Found.BLOCK
                self._accept(block)
        except Refusal as refusal:
            if inner is _Found.GATE:
                return _Found.BLOCK
            self.reasons[module] = str(refusal)
            return _Found.NOTHING
        return _Found.BLOCK if program.is_whole else _Found.GATE

    def _accept(self, block: Block) -> None:
        block.kernel.check(block.module, block.trace)
        for part in block.module.modules():
            self.blocks.pop(part, None)
            self.reasons.pop(part, None)
        self.blocks[block.module] = block

    def _import(self, module: nn.Module) -> Block:
        matrices = find_matrices(module)
        if "forward" in vars(module) and not find_originals(module):
            raise Refusal("its forward was replaced")
        guesses: list[InputType] = [*guess_routed_inputs(module)]
        if (count := len(required_parameters(type(module).forward.__get__(module)))) <= 1:
            guesses += guess_inputs(module)
        elif not guesses:
            raise Refusal(f"its forward takes {count} arguments, not one tensor")
        if not 0 < len(matrices) <= _MAX_MATRICES:
            raise Refusal(f"it has {len(matrices)} matrices, unlike a block")
        choose_target(matrices[0].device)
        if matrices[0].dtype not in _FLOATS:
            raise Refusal(f"there are no kernels for its type, {matrices[0].dtype}")
        kind = type(module), *((local(m).shape, m.dtype, m.device) for m in matrices)
        trace = self._trace(module, kind, guesses)
        return Block(module, trace, find_kernel(module, trace))

    def _trace(self, module: nn.Module, kind: object, guesses: list[InputType]) -> Trace:
        known = self._inputs.get(kind)
        if isinstance(known, str):
            raise Refusal(known)
        misfits: list[str] = []
        for input in [known] if known else guesses:
            try:
                trace = record(module, input)
            except Misfit as misfit:
                misfits.append(str(misfit))
            else:
                self._inputs[kind] = input
                return trace
        reason = misfits[0] if misfits else "its weights do not tell the width of its input"
        self._inputs.setdefault(kind, reason)
        raise Refusal(reason)
