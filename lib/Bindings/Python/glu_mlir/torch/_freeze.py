"""Puts frozen weights into a module in place of its parameters, and takes them out again."""

import weakref
from collections.abc import Iterable
from typing import Any

from torch import Tensor, nn
from torch.distributed.tensor import DTensor
from torch.utils._pytree import tree_map_only
from torch.utils.weak import WeakTensorKeyDictionary

from ._frozen import FrozenWeight
from ._parallel import local
from ._refusal import Refusal
from ._search import Block
from ._trace import fetch_whole


class _Retired(nn.Parameter):
    """A parameter that was frozen. Whoever still holds it, such as an optimizer, reaches the
    frozen weight through it, so that a write raises and is not lost."""

    successor: Tensor

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = tree_map_only(cls, lambda old: old.successor, (args, kwargs or {}))
        return func(*args, **kwargs)


_retired: weakref.WeakKeyDictionary[nn.Module, weakref.WeakValueDictionary[str, Tensor]] = (
    weakref.WeakKeyDictionary()
)
_thawed = WeakTensorKeyDictionary()


def _frozen_in(owner: nn.Module) -> dict[str, FrozenWeight]:
    shards = {name: local(each) for name, each in owner._parameters.items() if each is not None}
    return {name: each for name, each in shards.items() if isinstance(each, FrozenWeight)}


def _after_saving(owner: nn.Module, state: dict[str, Any], prefix: str, _: object) -> None:
    for name, weight in _frozen_in(owner).items():
        # With keep_vars the entry is the parameter, and stays so. A DTensor also stays one.
        if isinstance(entry := state.get(prefix + name), FrozenWeight) and entry is not weight:
            state[prefix + name] = FrozenWeight([weight.read()])


def _describe(tensor: Any) -> object:
    return tensor.shape, isinstance(tensor, DTensor) and (tensor.device_mesh, tensor.placements)


def _before_loading(
    owner: nn.Module, state: dict[str, Any], prefix: str, metadata: dict[str, Any], *_: object
) -> None:
    if metadata.get("assign_to_params_buffers"):
        return
    for name, weight in _frozen_in(owner).items():
        value, parameter = state.get(prefix + name), owner._parameters[name]
        # PyTorch reports an entry that is missing or does not fit.
        if (
            weight.layouts
            and isinstance(value, Tensor)
            and _describe(value) == _describe(parameter)
        ):
            weight.load(local(value))
            # PyTorch goes on to copy the weight to itself, the one write that it allows.
            state[prefix + name] = parameter


def is_frozen(module: nn.Module) -> bool:
    return any(map(_frozen_in, module.modules()))


def check_replaceable(block: Block, indices: Iterable[int], shared: set[int]) -> None:
    for path in (block.trace.weights[index] for index in indices):
        weight = fetch_whole(block.module, path)
        if type(weight) not in (nn.Parameter, DTensor) or not isinstance(weight, nn.Parameter):
            raise Refusal(f"{path} is not a parameter")
        if id(local(weight)) in shared:
            raise Refusal(f"{path} is shared with another module")


def freeze(owner: nn.Module, name: str, frozen: FrozenWeight) -> None:
    if _after_saving not in owner._state_dict_hooks.values():
        owner.register_state_dict_post_hook(_after_saving)  # type: ignore[no-untyped-call]
        owner.register_load_state_dict_pre_hook(_before_loading)  # type: ignore[no-untyped-call]
    old: Any = owner._parameters[name]
    if isinstance(old, DTensor):
        # `to_local` would make a view of any other tensor, at each call.
        old._local_tensor = nn.Parameter(frozen, requires_grad=False)
        return
    # Modules that share a parameter also share its successor, and later what that thaws to.
    if not isinstance(old, _Retired):
        new = nn.Parameter(frozen, old.requires_grad)
        vars(new).update(vars(old))
        old.data = old.new_empty(0)
        old.__class__, old.successor = _Retired, new
    owner._parameters[name] = old.successor
    _retired.setdefault(owner, weakref.WeakValueDictionary())[name] = old


def thaw(owner: nn.Module) -> None:
    """Gives `owner` ordinary parameters again: the very ones it had, if anybody holds them."""
    retired: Any = _retired.pop(owner, {})
    for name, weight in _frozen_in(owner).items():
        if isinstance(sharded := owner._parameters[name], DTensor):
            sharded._local_tensor = weight.thaw().detach()
            continue
        parameter: Any = _thawed[weight] if weight in _thawed else weight.thaw()
        old = retired.get(name)
        if hasattr(old, "successor"):
            old.__class__ = nn.Parameter
            del old.successor
            old.data, old.requires_grad = parameter.data, parameter.requires_grad
            parameter = old
        owner._parameters[name] = _thawed[weight] = parameter
    for hooks in [owner._state_dict_hooks, owner._load_state_dict_pre_hooks]:
        for key, hook in list(hooks.items()):
            if getattr(hook, "hook", hook) in (_after_saving, _before_loading):
                del hooks[key]
