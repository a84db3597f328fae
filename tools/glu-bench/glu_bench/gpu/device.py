"""The GPU as PyTorch sees it, and the way between its tensors and the driver's buffers."""

import contextlib
from collections.abc import Callable, Iterator
from statistics import median

import torch
from torch import Tensor

from ..pytorch import DTYPES
from .driver import Buffer, Driver, Work

RATE_ROUNDS = 9


class Gpu:
    """PyTorch and the kernels share one stream, so that the same events time both."""

    torch_device = "cuda"
    peak_side = 8192

    def __init__(self) -> None:
        properties = torch.cuda.get_device_properties(0)
        self.name: str = properties.name
        self.cache_bytes: int = properties.L2_cache_size
        self.has_grouped_kernel: bool = properties.major in (9, 10)
        """Otherwise, `grouped_mm` is a loop on the host."""
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        torch.cuda.set_stream(self._stream)
        self.driver = Driver(self._stream.cuda_stream)

    def capture_torch(self, work: Work) -> Work:
        """Only PyTorch's own capture keeps what `work` allocates."""
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream):
            work()
        return graph.replay

    def compile(self, function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        # The caller captures a graph of many calls, which is faster than Inductor's of one.
        mode = "max-autotune-no-cudagraphs"
        return torch.compile(function, mode=mode, fullgraph=True, dynamic=False)

    def normal(self, shape: tuple[int, ...], type: str, deviation: float = 1) -> Tensor:
        return (torch.randn(shape, device=self.torch_device) * deviation).to(DTYPES[type])

    @contextlib.contextmanager
    def upload(self, tensor: Tensor) -> Iterator[Buffer]:
        host = tensor.cpu().contiguous()
        with self.driver.allocate(host.nbytes) as buffer:
            self.driver.upload(host.data_ptr(), buffer)
            yield buffer

    def download(self, buffer: Buffer, like: Tensor) -> Tensor:
        assert buffer.size == like.nbytes
        host = torch.empty(like.shape, dtype=like.dtype)
        self.driver.download(buffer, host.data_ptr())
        return host.to(self.torch_device)

    def _rate(self, amount: int, work: Work) -> float:
        return 1e3 * amount / median(self.driver.time_ms(work) for _ in range(RATE_ROUNDS))

    def measure_bandwidth(self) -> float:
        """The better of reading, and of copying with the bytes counted in both directions."""
        source = self.normal((8 * self.cache_bytes,), "f32")
        copy = torch.empty_like(source)
        return max(
            self._rate(source.nbytes, source.sum),
            self._rate(2 * source.nbytes, lambda: copy.copy_(source)),
        )

    def measure_peak(self, type: str) -> float:
        left, right = (self.normal((self.peak_side, self.peak_side), type) for _ in range(2))
        return self._rate(2 * self.peak_side**3, lambda: left @ right.T)
