"""Protocols that Triton does not emit: the right form runs, and the wrong form faults."""

# RUN: %{stand-in} %python %s
# RUN: %{stand-in} GLU_STAND_IN_SEED=1 %python %s

from snippets import load, read, run, zeros
from support.stand_in import assert_faults, launch

# Block 1 hands a word to block 0 through its shared memory and an mbarrier.
CLUSTER = {"blocks": 2, "threads": 1, "directives": ".reqnctapercluster 2"}
HAND_OVER = """
  mbarrier.init.shared.b64 [%shared], 1;
  fence.mbarrier_init.release.cluster;
  barrier.cluster.arrive.relaxed; barrier.cluster.wait;
  setp.eq.u32 %p, %block, 0;
  @%p bra wait;
  mapa.shared::cluster.u32 %r0, %shared, 0;
  st.shared::cluster.u32 [%r0+8], 7;
  mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r0];
  ret;
wait:
  mbarrier.try_wait.parity.acquire.cluster.shared.b64 %p, [%shared], 0;
  @!%p bra wait;
  ld.shared.u32 %r1, [%shared+8];
  st.global.u32 [%data], %r1;
"""
assert run(HAND_OVER, **CLUSTER)[0] == 7
for old, new, cause in [
    ("fence.mbarrier_init.release.cluster;", "", "races with its mbarrier.init"),
    ("arrive.release", "arrive.relaxed", "races with the write"),
    ("@%p bra wait;", "@%p ret;", "exited"),
    ("[%r0+8]", "[%r0]", "holds an mbarrier"),
    ("_, [%r0];", "_, [%r0], 2;", "expects 1 more arrivals gets 2"),
    ("st.shared::cluster", "st.shared", "out of bounds of this block's shared memory"),
]:
    assert_faults(cause, run, HAND_OVER.replace(old, new), **CLUSTER)

# Warp 0 goes on after its arrival; warp 1 waits; warp 2 takes no part.
NAMED = """
  shr.u32 %r0, %thread, 5;
  setp.eq.u32 %p, %r0, 2; @%p ret;
  setp.eq.u32 %p, %r0, 0;
  @%first st.shared.u32 [%shared], 5;
  @%p bar.arrive 3, 64;
  @%p ret;
  bar.sync 3, 64;
  ld.shared.u32 %r1, [%shared];
  st.global.u32 [%mine+-128], %r1;
"""
assert run(NAMED, threads=96) == [5] * 32
assert_faults("deadlock", run, NAMED.replace("3, 64", "3, 96"), threads=96)
assert_faults(
    "disagree on the thread count", run, NAMED.replace("ve 3, 64", "ve 3, 96"), threads=96
)
assert_faults("only some of the lanes", run, "@%first bar.sync 0;")

# Warp 0 hands a word to warp 1 with cp.async, whose end an mbarrier tracks.
TRACKED = """
  @%first mbarrier.init.shared.b64 [%shared], 1;
  @%first st.global.u32 [%data], 7;
  bar.sync 0;
  @%first cp.async.ca.shared.global [%shared+8], [%data], 4;
  @%first cp.async.mbarrier.arrive.noinc.shared.b64 [%shared];
  setp.lt.u32 %p, %thread, 32; @%p ret;
wait:
  mbarrier.try_wait.parity.shared.b64 %p, [%shared], 0;
  @!%p bra wait;
  ld.shared.u32 %r1, [%shared+8];
  st.global.u32 [%data+4], %r1;
"""
assert run(TRACKED, threads=33)[1] == 7
COPY, ARRIVAL = TRACKED.splitlines()[4:6]
TOO_LATE = TRACKED.replace(f"{COPY}\n{ARRIVAL}", ARRIVAL + COPY)
assert_faults("is still in use by", run, TOO_LATE, threads=33)

# Blocks can wait for each other only while all of them are resident.
GRID_BARRIER = """
  red.global.add.u32 [%data], 1;
  mov.u32 %r1, %nctaid.x;
spin:
  ld.acquire.gpu.u32 %r0, [%data];
  setp.lt.u32 %p, %r0, %r1;
  @%p bra spin;
"""
assert run(GRID_BARRIER, blocks=4, threads=1)[0] == 4
assert_faults("deadlock", run, GRID_BARRIER, blocks=5, threads=1)

# 384 threads start with 168 registers each: 40 + 232 + 232 is all that there is.
REGISTERS = """
  setp.lt.u32 %p, %thread, 128;
  @%p setmaxnreg.dec.sync.aligned.u32 40;
  @!%p setmaxnreg.inc.sync.aligned.u32 232;
  red.global.add.u32 [%data], 1;
"""
BOUNDED = {"threads": 384, "directives": ".maxntid 384"}
assert run(REGISTERS, **BOUNDED)[0] == 384
assert_faults("deadlock", run, REGISTERS.replace("232", "240"), **BOUNDED)
assert_faults("setmaxnreg needs", run, REGISTERS, threads=384)


def run_dependent(*bodies):
    data = zeros()
    for body in bodies:
        launch(load(body), [1], 1, [data], dependent=True)
    return read(data)[:2]


WAIT, TRIGGER = "griddepcontrol.wait;", "griddepcontrol.launch_dependents;"
PRODUCE = WAIT + "st.global.u32 [%data], 9;"
LOAD, STORE = "ld.global.u32 %r0, [%data];", "st.global.u32 [%data+4], %r0;"
assert run_dependent(PRODUCE, WAIT + LOAD + STORE) == [9, 9]
assert_faults("reads an earlier kernel's result", run_dependent, PRODUCE, LOAD + WAIT + STORE)
assert_faults("reads an earlier kernel's result", run_dependent, LOAD + WAIT + STORE)
assert_faults("writes before griddepcontrol.wait", run_dependent, PRODUCE, STORE)
assert_faults("ld.global.nc", run_dependent, PRODUCE, WAIT + LOAD.replace("global", "global.nc"))
# A kernel that triggers before it waits lets the next one overlap the one before.
assert run_dependent(PRODUCE, WAIT + TRIGGER, LOAD + WAIT + STORE) == [9, 9]
assert_faults("reads an earlier", run_dependent, PRODUCE, TRIGGER + WAIT, LOAD + WAIT + STORE)
