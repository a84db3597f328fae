"""Notices at each call whether anything that a forward may read has been replaced."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import repeat
from operator import attrgetter, getitem

from torch import Tensor, nn
from torch._C._dynamo.guards import dict_version

from ._parallel import local
from ._reach import Container, Reach
from ._refusal import Refusal

_get_type = attrgetter("dtype", "shape", "device")


def _describe_lent(entry: tuple[str, Tensor | None]) -> object:
    name, tensor = entry
    if tensor is None:
        return name
    shard = local(tensor)
    return name, type(shard), getattr(shard, "layouts", None), _get_type(shard)


def _list_contents(containers: Iterable[Container]) -> list[object]:
    contents: list[object] = []
    for container in containers:
        contents += container
        contents += container.values() if isinstance(container, dict) else ()
        # This marks the end, or a move to the next container would go unseen.
        contents.append(container)
    return contents


def _restore(container: Container, contents: Container) -> None:
    now, before = ([*map(id, _list_contents([each])[:-1])] for each in (container, contents))
    if now != before:
        container.clear()
        (container.extend if isinstance(container, list | deque) else container.update)(contents)


class Snapshot:
    """Compares identities, and the types of tensors. Kernels read their values afresh.

    The check runs on caches that the last kernel has flushed, so it avoids a line of Python for
    each value, and looks into the dicts only when one has been written to.
    """

    def __init__(self, module: nn.Module) -> None:
        reach = Reach(module)
        self._dicts = [each for each in reach.containers if isinstance(each, dict)]
        self._sequences = [each for each in reach.containers if not isinstance(each, dict)]
        self._owners = [owner for owner, _ in reach.attributes]
        self._attributes = [name for _, name in reach.attributes]
        self._scopes = list(reach.variables.values())
        self._variables = [name for _, name in reach.variables]
        self._tensors = [each for each in reach.tensors if type(each) in (Tensor, nn.Parameter)]

        self._classes = reach.classes
        # While these live, no other object gets their ids.
        self._items, self._reach = _list_contents(self._dicts), reach
        self._stamps = self._stamp()

    def _stamp(self) -> list[object]:
        return [
            *map(dict_version, self._dicts),
            *map(id, _list_contents(self._sequences) if self._sequences else ()),
            *map(id, map(getattr, self._owners, self._attributes, repeat(None))),
            *map(id, map(getitem, self._scopes, self._variables)),
            *map(len, self._classes),
            *map(_get_type, self._tensors),
            *map(_describe_lent, self._reach.lent.items()),
        ]

    def is_current(self) -> bool:
        try:
            stamps = self._stamp()
        except KeyError:
            return False
        if stamps == self._stamps:
            return True
        count, items = len(self._dicts), _list_contents(self._dicts)
        if stamps[count:] != self._stamps[count:] or [*map(id, items)] != [*map(id, self._items)]:
            return False
        self._stamps = stamps
        return True

    @contextmanager
    def refusing_changes(self) -> Iterator[None]:
        """A kernel would not repeat what a forward stores. Takes that out again, and refuses."""
        containers = self._reach.containers
        copies = [dict(each) if isinstance(each, dict) else list(each) for each in containers]
        try:
            yield
        finally:
            if not self.is_current():
                for container, contents in zip(containers, copies, strict=True):
                    _restore(container, contents)
                raise Refusal("its forward changes Python state")
