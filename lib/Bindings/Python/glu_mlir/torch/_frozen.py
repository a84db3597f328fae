"""A tensor that stands for a prepared weight: it can be read, and any write raises."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from . import _panels

aten = torch.ops.aten

# These pass by the dispatcher.
_WRITES_MEMORY = {Tensor.data.__set__, Tensor.apply_, Tensor.map_}  # type: ignore[attr-defined]
_READS_MEMORY = {Tensor.data_ptr, Tensor.storage, Tensor.untyped_storage}


def _refuse_write() -> RuntimeError:
    return RuntimeError(
        "cannot write to a frozen weight; use load_state_dict, or call glu_mlir.torch.unfuse_ first"
    )


class FrozenWeight(Tensor):
    """Holds panels for each of `layouts`. With no layouts it holds one ordinary tensor: a view of
    a frozen weight or its entry in a state dict, where a write would be lost."""

    layouts: tuple[_panels.Layout, ...]

    @staticmethod
    def __new__(
        cls: type["FrozenWeight"],
        parts: Sequence[Tensor],
        layouts: tuple[_panels.Layout, ...] = (),
        shape: Sequence[int] = (),
    ) -> "FrozenWeight":
        first = parts[0]
        # The view of an ordinary tensor must not be an inference tensor.
        with torch.inference_mode(False):
            self: FrozenWeight = Tensor._make_wrapper_subclass(
                cls,
                shape if layouts else first.shape,
                strides=None if layouts else first.stride(),
                storage_offset=None if layouts else first.storage_offset(),
                dtype=cls._element_type(parts, layouts),
                device=first.device,
            )
        # C++ code that reaches for the elements would otherwise get a null pointer.
        torch._C._set_throw_on_mutable_data_ptr(self)
        self.layouts = layouts
        for name, part in zip(self._part_names(), parts, strict=True):
            setattr(self, name, part)
        return self

    @staticmethod
    def _element_type(parts: Sequence[Tensor], layouts: Any) -> torch.dtype:
        return parts[0].dtype

    def _part_names(self) -> list[str]:
        return ["first", "second"][: max(len(self.layouts), 1)]

    def parts(self) -> list[Tensor]:
        return [getattr(self, name) for name in self._part_names()]

    def read(self) -> Tensor:
        parts = self.parts()
        return _panels.read(parts, self.layouts, self.shape) if self.layouts else parts[0]

    def load(self, values: Tensor) -> None:
        plain = values.read() if isinstance(values, FrozenWeight) else values
        _panels.write(self.parts(), self.layouts, plain)

    def thaw(self) -> Tensor:
        """An ordinary tensor or parameter, with memory of its own."""
        tensor = self.read() if self.layouts else self.read().clone()
        if isinstance(self, nn.Parameter):
            tensor = nn.Parameter(tensor, self.requires_grad)
        own = {"_is_param", "layouts", *self._part_names()}
        vars(tensor).update({name: value for name, value in vars(self).items() if name not in own})
        return tensor

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        return f"FrozenWeight({self.read()})"

    def __deepcopy__(self, memo: dict[int, object]) -> Tensor:
        if not self.layouts:
            return self.thaw()
        twin = type(self)([part.clone() for part in self.parts()], self.layouts, self.shape)
        return nn.Parameter(twin, self.requires_grad) if isinstance(self, nn.Parameter) else twin

    def __reduce_ex__(self, protocol: Any) -> Any:
        # Panels fit only the kernel that made them, so they are never stored.
        return self.thaw().__reduce_ex__(protocol)  # type: ignore[no-untyped-call]

    def __tensor_flatten__(self) -> tuple[list[str], object]:
        return self._part_names(), self.layouts

    @classmethod
    def __tensor_unflatten__(
        cls, parts: dict[str, Tensor], layouts: Any, shape: Sequence[int], strides: object
    ) -> Self:
        return cls(list(parts.values()), layouts, shape)

    def _stable_hash_for_caching(self) -> str:
        """What torch.compile's cache on disk must know of this tensor."""
        forms = [(x.shape, x.stride(), x.storage_offset()) for x in [self, *self.parts()]]
        return repr((self.layouts, forms, self.dtype, self.device, self.requires_grad))

    def tolist(self) -> Any:
        return self.read().tolist()

    def numpy(self, *, force: bool = False) -> Any:
        array = self.read().numpy(force=force)
        array.flags.writeable = False
        return array

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch._has_compatible_shallow_copy_type:
            # This makes Module.to replace the parameter, and not assign to its data.
            return False
        if func in _WRITES_MEMORY:
            raise _refuse_write()
        if func is Tensor.share_memory_:
            for part in args[0].parts():
                part.share_memory_()
            return args[0]
        if func is Tensor.__dlpack__:
            raise BufferError("DLPack would allow writes to a frozen weight; export a clone")
        if func in _READS_MEMORY and not args[0].layouts:
            return func(args[0].read())
        with torch._C.DisableTorchFunctionSubclass():
            return func(*args, **(kwargs or {}))

    @classmethod
    def __torch_dispatch__(cls, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        kwargs = kwargs or {}
        # Under inference_mode, ops arrive whose schema says only that they may return a view.
        if (result := op.decompose(*args, **kwargs)) is not NotImplemented:
            return result
        is_same_view = op is aten.view.default and args[0].shape == tuple(args[1])
        if is_same_view or op in (aten.detach.default, aten.alias.default):
            return cls(args[0].parts(), args[0].layouts, args[0].shape)
        if op is aten.copy_.default and args[0] is args[1]:
            return args[0]
        if op is aten.select.int and args[0].layouts and args[0].dim() == 3 and args[1] == 0:
            # A loop over experts would otherwise unpack all of them for each.
            stack, _, index = args
            expert = cls([part[index] for part in stack.parts()], stack.layouts, stack.shape[1:])
            return FrozenWeight([expert.read()])
        schema = op._schema.arguments
        values = dict(zip((argument.name for argument in schema), args, strict=False)) | kwargs
        written = [values.get(argument.name) for argument in schema if argument.is_write]
        if any(isinstance(value, cls) for value in tree_leaves(written)):
            raise _refuse_write()
        args, kwargs = tree_map_only(cls, cls.read, (args, kwargs))
        result = op(*args, **kwargs)
        return (
            tree_map_only(Tensor, lambda view: FrozenWeight([view]), result)
            if op.is_view
            else result
        )
