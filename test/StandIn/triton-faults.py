"""Triton's kernels fault for the right cause once a wait, barrier or fence is taken out."""

# REQUIRES: ml_dtypes, triton
# RUN: %{stand-in} %python %s

import re

from support.stand_in import assert_faults
from triton_kernels import Matmul, with_multicast, with_pointers, with_tma

ampere = Matmul(with_pointers, 80, (64, 64, 32))
hopper = Matmul(with_pointers, 90, (64, 64, 64))
tma = Matmul(with_tma, 90, (128, 256, 64), warps=8)
multicast = Matmul(with_multicast, 90, (128, 128, 64), blocks=2)

WHERE = r"kernel with_\w+, block \(\d+, \d+, 0\), thread \(\d+, 0, 0\), PTX line \d+: .*"
BARRIER = r"bar\.sync\s+0;"
CLUSTER_BARRIER = r"barrier\.cluster\.arrive\.aligned;\s+barrier\.cluster\.wait\.aligned;"

for matmul, old, new, cause in [
    (ampere, r"(wait_group\s+)2", r"\g<1>3", WHERE + "still in use by the write"),
    (ampere, BARRIER, "", "races with the write|still in use by the write"),
    (ampere, r"(cp\.async\.cg\S+ \[ \S+ \+ )0", r"\g<1>8", "not aligned.*MISALIGNED_ADDRESS"),
    (ampere, r"(cp\.async\.cg.*0x10), %r\d+", r"\1", "out of bounds of an.*ILLEGAL_ADDRESS"),
    (ampere, r"(ldmatrix.*\[%r\d+)\]", r"\1+65536]", "out of bounds of .* shared memory"),
    (hopper, r"fence\.proxy\.async\S+;", "", "needs a proxy fence after the write"),
    (hopper, r"(wgmma\.wait_group\S+) 1", r"\1 2", "races with the read"),
    (tma, r"mbarrier\.try_wait\S+ complete.*;", "mov.pred complete, 1;", "still in use by the w"),
    (tma, r"(expect_tx.*), 49152", r"\1, 49168", "deadlock.*waiting: block.*LAUNCH_TIMEOUT"),
    (tma, r"(expect_tx.*), 49152", r"\1, 8192", "still in use|phase ended|out of range|deadlock"),
    (tma, r"(mbarrier\.init.*), 1;", r"\1, 2;", "deadlock"),
    (tma, r"wgmma\.fence\S+;", "", "needs a wgmma.fence"),
    (tma, r"(wgmma\.wait_group\S+) 0", r"\1 1", "accumulator is used before wgmma.wait_group"),
    (tma, r"(wgmma\.wait_group\S+) 1", r"\1 2", "races with the read"),
    (tma, r"fence\.proxy\.async\S+;", "", "needs a proxy fence after the write"),
    (tma, r"(fence\.proxy\.async\S+;)\s+" + BARRIER, r"\1", "races with|still in use"),
    (tma, r"cp\.async\.bulk\.wait_group.*;", "", "exits while a TMA store reads"),
    (tma, r"\.param \.align 64", ".param .align 32", "not aligned to 64 bytes"),
    (multicast, CLUSTER_BARRIER, "", "races with"),
    (multicast, r"\.multicast::cluster(.*), %rs\d+;", r"\1;", "deadlock"),
]:
    ptx, count = re.subn(old, new, matmul.ptx)
    assert count, old
    assert_faults(cause, matmul.check, ptx)
