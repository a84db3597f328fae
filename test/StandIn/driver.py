"""The stand-in refuses what the driver's documentation refuses."""

# RUN: %{stand-in} GLU_STAND_IN_MEMORY=1000000 %python %s

import os
import resource
from ctypes import byref, c_float, c_size_t, c_void_p, string_at

from snippets import load, read, run, zeros
from support.stand_in import DriverError, assert_faults, call, create, launch, tensor_map

COUNT = "red.global.add.u32 [%mine], 1;"
NON_BLOCKING = 1


def load_on(chip, target):
    os.environ["GLU_STAND_IN_CHIP"] = chip
    load(COUNT, target=target)


# These come first, since the environment is read once.
for chip, target in [("80", "sm_90"), ("86", "sm_90a"), ("100", "sm_90a")]:
    assert_faults("NO_BINARY_FOR_GPU", load_on, chip, target)

assert_faults(r"line \d+: unknown instruction pmevent.*INVALID_PTX", load, "pmevent 0;")
assert_faults("unknown modifier .sat of add", load, "add.sat.s32 %r0, %r0, %r0;")
assert_faults("wgmma needs sm_90a", load, "wgmma.fence.sync.aligned;", target="sm_90")

assert_faults("OUT_OF_MEMORY", create, "cuMemAlloc_v2", c_size_t(1000001))
assert read(create("cuMemAlloc_v2", c_size_t(128))) == [0xFFFFFFFF] * 32
assert run("ld.shared.u32 %r0, [%shared]; st.global.u32 [%mine], %r0;") == [0xFFFFFFFF] * 32
assert_faults(r"thread \(32, 0, 0\).*offset 128 are out of bounds", run, COUNT, threads=33)


def use_after_fault():
    try:
        run("trap;")
    except DriverError:
        zeros()


assert_faults("trap.*LAUNCH_FAILED", use_after_fault)

data, kernel = zeros(), load(COUNT)
if (child := os.fork()) == 0:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    string_at(data, 1)
    os._exit(0)
assert os.WIFSIGNALED(os.waitpid(child, 0)[1]), "the host could read device memory"

assert_faults("more shared memory", launch, kernel, [1], 32, [data], shared=48 * 1024)
assert_faults("exceeds .maxntid", run, COUNT, threads=64, directives=".maxntid 32")
assert_faults("INVALID_CLUSTER_SIZE", run, COUNT, blocks=3, directives=".reqnctapercluster 2")
assert_faults("grid is empty", run, COUNT, blocks=0)

for address, shape, box, cause in [
    (c_void_p(data.value + 8), (8, 64), (8, 64), "16-byte aligned"),
    (data, (8, 68), (8, 64), "stride must be a multiple of 16"),
    (data, (0, 64), (8, 64), "size must be from 1"),
    (data, (8, 64), (257, 64), "box size must be from 1 to 256"),
    (data, (8, 64), (8, 4), "multiple of 16 bytes"),
    (data, (8, 64), (8, 128), "must fit the swizzle"),
]:
    assert_faults(cause + ".*INVALID_VALUE", tensor_map, address, shape, box, 3)

# A synchronous copy does not wait for a non-blocking stream.
stream, event = create("cuStreamCreate", NON_BLOCKING), create("cuEventCreate", 0)
launch(kernel, [1], 32, [data], stream=stream)
call("cuEventRecord", event, stream)
assert read(data) == [0] * 32
assert_faults("NOT_READY", call, "cuEventElapsedTime", byref(c_float()), event, event)
call("cuEventSynchronize", event)
assert read(data) == [1] * 32

graph = c_void_p()
call("cuStreamBeginCapture_v2", stream, 0)
launch(kernel, [1], 32, [data], stream=stream)
assert_faults("CAPTURE_UNSUPPORTED", zeros)
assert_faults("CAPTURE_UNSUPPORTED", call, "cuStreamSynchronize", stream)
call("cuStreamEndCapture", stream, byref(graph))
executable = create("cuGraphInstantiateWithFlags", graph, c_size_t(0))
for _ in range(2):
    call("cuGraphLaunch", executable, stream)
call("cuStreamSynchronize", stream)
assert read(data) == [3] * 32
