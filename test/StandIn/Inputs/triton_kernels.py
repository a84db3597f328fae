"""Matrix products whose PTX is Triton's work, and a launcher for its calling convention."""

from ctypes import c_int32, c_int64, c_void_p
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import triton
import triton.language as tl
from support import stand_in
from triton.backends.compiler import GPUTarget
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

DTYPES = {"bf16": ml_dtypes.bfloat16, "fp16": np.float16}


@triton.jit
def with_pointers(
    a, b, c, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, K_MAJOR: tl.constexpr
):
    rows = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    columns = tl.program_id(1) * N + tl.arange(0, N)[None, :]
    sums = tl.zeros((M, N), tl.float32)
    for start in range(0, k, K):
        across = start + tl.arange(0, K)[None, :]
        down = start + tl.arange(0, K)[:, None]
        left = tl.load(a + rows * k + across, (rows < m) & (across < k), 0.0)
        offsets = down + columns * k if K_MAJOR else down * n + columns
        sums = tl.dot(left, tl.load(b + offsets, (columns < n) & (down < k), 0.0), sums)
    tl.store(c + rows * n + columns, sums, (rows < m) & (columns < n))


@triton.jit
def with_tma(
    a, b, c, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, K_MAJOR: tl.constexpr
):
    row, column = tl.program_id(0) * M, tl.program_id(1) * N
    sums = tl.zeros((M, N), tl.float32)
    for start in range(0, k, K):
        right = b.load([column, start]).T if K_MAJOR else b.load([start, column])
        sums = tl.dot(a.load([row, start]), right, sums)
    c.store([row, column], sums.to(c.dtype))


@gluon.jit
def with_multicast(
    a, b, c, m, n, k, M: gl.constexpr, N: gl.constexpr, K: gl.constexpr, K_MAJOR: gl.constexpr
):
    """Two blocks split the rows of a tile, and each loads half of B for both."""
    row, column = gl.program_id(0) * M, gl.program_id(1) * N
    left = gl.allocate_shared_memory(a.dtype, [M, K], a.layout)
    right = gl.allocate_shared_memory(b.dtype, [K, N], b.layout)
    full = mbarrier.allocate_mbarrier()
    mbarrier.init(full, count=1)
    layout: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [4, 1], [16, N, 16], [[1, 0]])
    sums = gl.zeros((M, N), gl.float32, layout)
    for start in range(0, k, K):
        mbarrier.expect(full, (M // 2 + N) * K * 2)
        hopper.cluster.barrier()
        tma.async_load(a, [row, start], full, left)
        tma.async_load(b, [start, column], full, right, multicast=True)
        mbarrier.wait(full, start // K % 2)
        sums = hopper.warpgroup_mma(left, right, sums)
    mbarrier.invalidate(full)
    result = gl.allocate_shared_memory(c.dtype, [M, N], c.layout, sums.to(c.dtype))
    hopper.fence_async_shared()
    tma.async_store(c, [row, column], result)
    tma.store_wait(0)


def compile_kernel(function, chip, types, constants=None, **options):
    """Compiles with no GPU. Pointers and integers are taken to be multiples of 16."""
    constants = constants or {}
    signature = dict(zip(function.arg_names, types + ["constexpr"] * len(constants), strict=True))
    hints = {(i,): [["tt.divisibility", 16]] for i, type in enumerate(types) if "<" not in type}
    source = gluon.GluonASTSource if function.is_gluon() else triton.compiler.ASTSource
    options["enable_fp_fusion"] = False
    return triton.compile(
        source(function, signature, constants, hints), GPUTarget("cuda", chip, 32), options
    )


def launch(compiled, ptx, grid, arguments):
    metadata = compiled.metadata
    scratch = [c_void_p(), c_void_p()]
    stand_in.launch(
        stand_in.load(ptx, metadata.shared),
        (grid[0] * metadata.num_ctas, *grid[1:]),
        32 * metadata.num_warps,
        arguments + scratch,
        shared=metadata.shared,
    )


@dataclass
class Matmul:
    function: triton.JITFunction
    chip: int
    tile: tuple[int, int, int]
    type: str = "bf16"
    k_major: bool = False
    warps: int = 4
    blocks: int = 1

    def __post_init__(self):
        m, n, k = self.tile
        boxes = [(m, k), (n, k) if self.k_major else (k, n), (m, n)]
        types = [self.operand_type(box, is_split=i != 1) for i, box in enumerate(boxes)]
        constants = {"M": m, "N": n, "K": k, "K_MAJOR": self.k_major}
        options = {"num_warps": self.warps, "num_ctas": self.blocks}
        self.compiled = compile_kernel(
            self.function, self.chip, types + ["i32"] * 3, constants, **options
        )
        self.ptx = self.compiled.asm["ptx"]

    def operand_type(self, box, is_split):
        if self.function is with_pointers:
            return f"*{self.type}"
        layout = ""
        if self.function is with_multicast:
            layout = f",{gl.NVMMASharedLayout(128, 16, cga_layout=[[int(is_split), 0]])!r}"
        return f"tensordesc<{self.type}[{box[0]},{box[1]}]{layout}>"

    def operand(self, index, address, shape):
        if self.function is with_pointers:
            return [address]
        layout = self.compiled.metadata.tensordesc_meta[index]
        tensor_map = stand_in.tensor_map(address, shape, layout["block_size"], layout["swizzle"])
        return [tensor_map, *map(c_int32, shape), c_int64(shape[1]), c_int64(1)]

    def check(self, ptx=None, m=144, n=272, k=336):
        """Runs `ptx`, by default unchanged, on sizes that no tile divides."""
        dtype = DTYPES[self.type]
        random = np.random.default_rng(0)
        # Sums of small integers are exact in any order.
        a, b = (random.integers(-3, 4, shape).astype(np.float32) for shape in [(m, k), (k, n)])
        arrays = [a, b.T if self.k_major else b, np.full((m, n), np.nan)]
        addresses = [stand_in.upload(array.astype(dtype)) for array in arrays]
        arguments = []
        for i, array in enumerate(arrays):
            arguments += self.operand(i, addresses[i], array.shape)
        grid = (triton.cdiv(m, self.tile[0]), triton.cdiv(n, self.tile[1]))
        launch(self.compiled, ptx or self.ptx, grid, [*arguments, *map(c_int32, (m, n, k))])
        np.testing.assert_array_equal(
            stand_in.download(addresses[2], (m, n), dtype).astype(np.float32),
            (a @ b).astype(dtype).astype(np.float32),
        )
