"""A kernel with one module's weights, for inputs of one variant."""

from collections.abc import Sequence

from torch import Tensor, nn

from ._frozen import FrozenWeight
from ._kernel import find_kernel, kernels
from ._packing import list_operands
from ._parallel import local, sum_over_ranks
from ._quantized_kernel import list_encodings, specialize
from ._trace import Trace, fetch, fetch_whole
from ._wrappers import find_wrapper


class Call:
    """It holds for as long as the module's `Snapshot` does."""

    def __init__(self, module: nn.Module, trace: Trace) -> None:
        plain = find_kernel(module, trace)
        plain.check(module, trace)
        shards = [fetch(module, path) for path in trace.weights]
        self.trace = trace
        self.key = specialize(trace.digest, list_encodings(shards))
        self.panels: tuple[tuple[int, int], ...] = ()
        kernel = kernels[self.key]
        if any(isinstance(weight, FrozenWeight) for weight in shards):
            kernel.packing.check(shards)
            self._function, self.panels = kernel.packing.function, tuple(kernel.packing.panels)
        else:
            self._function = kernel.function
        self._module, self._tail = module, plain.tail
        # A wrapper lends its module new views of the weights for each call.
        self._operands = None if find_wrapper(module) else list_operands(shards, self.panels)

    def list_weights(self) -> list[Tensor]:
        return [fetch_whole(self._module, path) for path in self.trace.weights]

    def run(self, inputs: Sequence[Tensor]) -> Tensor:
        operands = self._operands or list_operands(self._list_shards(), self.panels)
        result: Tensor = self._function(*inputs, *operands)
        if self._tail is None:
            return result
        total = sum_over_ranks(result, self._module, self.trace.sharding)
        return self._tail(total, *inputs, *self._list_shards())

    def _list_shards(self) -> list[Tensor]:
        return [local(weight) for weight in self.list_weights()]
