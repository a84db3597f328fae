"""Puts frozen weights into a module in place of its parameters, and takes them out again."""

import weakref
from typing import Any

from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from ._frozen import FrozenWeight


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


def _frozen_in(owner: nn.Module) -> dict[str, FrozenWeight]:
    return {name: w for name, w in owner._parameters.items() if isinstance(w, FrozenWeight)}


def _after_saving(owner: nn.Module, state: dict[str, Any], prefix: str, _: object) -> None:
    for name, weight in _frozen_in(owner).items():
        # With keep_vars the entry is the parameter, and stays so.
        if state.get(prefix + name, weight) is not weight:
            state[prefix + name] = FrozenWeight([weight.read()])


def _before_loading(
    owner: nn.Module, state: dict[str, Any], prefix: str, metadata: dict[str, Any], *_: object
) -> None:
    if metadata.get("assign_to_params_buffers"):
        return
    for name, weight in _frozen_in(owner).items():
        value = state.get(prefix + name)
        # PyTorch reports an entry that is missing or does not fit.
        if weight.layouts and isinstance(value, Tensor) and value.shape == weight.shape:
            weight.load(value)
            # PyTorch goes on to copy the weight to itself, the one write that it allows.
            state[prefix + name] = weight


def freeze(owner: nn.Module, name: str, frozen: FrozenWeight) -> None:
    if _after_saving not in owner._state_dict_hooks.values():
        owner.register_state_dict_post_hook(_after_saving)  # type: ignore[no-untyped-call]
        owner.register_load_state_dict_pre_hook(_before_loading)  # type: ignore[no-untyped-call]
    old: Any = owner._parameters[name]
    owner._parameters[name] = new = nn.Parameter(frozen, old.requires_grad)
    vars(new).update(vars(old))
    old.data = old.new_empty(0)
    old.__class__, old.successor = _Retired, new
    _retired.setdefault(owner, weakref.WeakValueDictionary())[name] = old


def thaw(owner: nn.Module) -> None:
    """Gives `owner` ordinary parameters again: the very ones it had, if anybody holds them."""
    retired: Any = _retired.pop(owner, {})
    for name, weight in _frozen_in(owner).items():
        parameter: Any = weight.thaw()
        if (old := retired.get(name)) is not None:
            old.__class__ = nn.Parameter
            del old.successor
            old.data, old.requires_grad = parameter.data, parameter.requires_grad
            parameter = old
        owner._parameters[name] = parameter
    for hooks in [owner._state_dict_hooks, owner._load_state_dict_pre_hooks]:
        for key, hook in list(hooks.items()):
            if getattr(hook, "hook", hook) in (_after_saving, _before_loading):
                del hooks[key]
