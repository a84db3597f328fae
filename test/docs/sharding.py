"""The commands of docs/sharding.md run, on the file that it shows."""

# RUN: %python %s %{build}
# REQUIRES: numpy

import sys

from support.manual import assert_printed, follow

local, with_mpi = follow("sharding.md", sys.argv[1], "tools").split("module {")[1:]
assert_printed(local, "down<out_in>(%arg3 : tensor<576x384xf32>)", "linalg.generic")
assert local.count("shard.all_reduce") == with_mpi.count("mpi.allreduce") == 1, local + with_mpi
assert "= shard." not in with_mpi, with_mpi
