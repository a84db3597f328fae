"""The CUDA driver: memory, a stream, graphs and events.

Each buffer is an allocation of its own. In PyTorch's pool, an overrun would go unnoticed.
"""

import contextlib
import ctypes
from collections.abc import Callable, Iterator
from ctypes import byref, c_char_p, c_float, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass

Work = Callable[[], object]

STREAM_NON_BLOCKING = 1
CAPTURE_MODE_GLOBAL = 0
FILL_BYTES = 4 << 20


class DriverError(Exception):
    pass


@dataclass(frozen=True)
class Buffer:
    address: int
    size: int


class Driver:
    """Makes the first GPU's primary context current, which PyTorch uses too."""

    def __init__(self, stream: int | None = None) -> None:
        self._library = ctypes.CDLL("libcuda.so.1")
        self._call("cuInit", 0)
        device = ctypes.c_int()
        self._call("cuDeviceGet", byref(device), 0)
        self._call("cuCtxSetCurrent", self._create("cuDevicePrimaryCtxRetain", device))
        self.stream = (
            c_void_p(stream) if stream else self._create("cuStreamCreate", STREAM_NON_BLOCKING)
        )
        self._start, self._end = (self._create("cuEventCreate", 0) for _ in range(2))

    def _call(self, function: str, *arguments: object) -> None:
        if code := getattr(self._library, function)(*arguments):
            text = c_char_p()
            self._library.cuGetErrorString(code, byref(text))
            raise DriverError(text.value.decode() if text.value else f"CUDA error {code}")

    def _create(self, function: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        self._call(function, byref(handle), *arguments)
        return handle

    def synchronize(self) -> None:
        self._call("cuCtxSynchronize")

    @contextlib.contextmanager
    def allocate(self, size: int) -> Iterator[Buffer]:
        address = c_uint64()
        self._call("cuMemAlloc_v2", byref(address), c_size_t(max(size, 1)))
        yield Buffer(address.value, size)
        self._call("cuMemFree_v2", address)

    def upload(self, host: int, to: Buffer) -> None:
        self._call("cuMemcpyHtoD_v2", c_uint64(to.address), c_void_p(host), c_size_t(to.size))
        # The copy may still be under way, and the stream would not wait for it.
        self.synchronize()

    def download(self, source: Buffer, host: int) -> None:
        self.synchronize()
        address, size = c_uint64(source.address), c_size_t(source.size)
        self._call("cuMemcpyDtoH_v2", c_void_p(host), address, size)

    def fill(self, buffer: Buffer, byte: int) -> None:
        pattern = ctypes.create_string_buffer(bytes([byte]) * min(buffer.size, FILL_BYTES))
        for offset in range(0, buffer.size, FILL_BYTES):
            piece = Buffer(buffer.address + offset, min(FILL_BYTES, buffer.size - offset))
            self.upload(ctypes.addressof(pattern), piece)

    @contextlib.contextmanager
    def capture(self, work: Work) -> Iterator[Work]:
        """Yields a function that replays what `work` launches."""
        graph = c_void_p()
        self._call("cuStreamBeginCapture_v2", self.stream, CAPTURE_MODE_GLOBAL)
        work()
        self._call("cuStreamEndCapture", self.stream, byref(graph))
        executable = self._create("cuGraphInstantiateWithFlags", graph, c_uint64(0))
        self._call("cuGraphDestroy", graph)
        yield lambda: self._call("cuGraphLaunch", executable, self.stream)
        self._call("cuGraphExecDestroy", executable)

    def time_ms(self, work: Work) -> float:
        """Times a second run. The first keeps the GPU busy while the host launches it."""
        work()
        self._call("cuEventRecord", self._start, self.stream)
        work()
        self._call("cuEventRecord", self._end, self.stream)
        self._call("cuEventSynchronize", self._end)
        ms = c_float()
        self._call("cuEventElapsedTime", byref(ms), self._start, self._end)
        return ms.value
