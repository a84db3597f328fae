//===- Launch.h - Running a grid ------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TEST_STANDIN_MACHINE_LAUNCH_H
#define GLU_TEST_STANDIN_MACHINE_LAUNCH_H

#include "Program.h"

#include <memory>

namespace mlir::glu::standin {

struct Launch {
  std::shared_ptr<const Kernel> kernel;
  Dim3 blocks, threads, clusterSize;
  unsigned dynamicSharedBytes;
  std::vector<uint8_t> parameters;
  /// May start before the kernel ahead of it in its stream has ended.
  bool isDependent = false;
  /// The clusters that are sure to be resident together.
  unsigned residentClusters = 1;

  Dim3 getClusters() const {
    return {blocks[0] / clusterSize[0], blocks[1] / clusterSize[1],
            blocks[2] / clusterSize[2]};
  }
};

/// Where a launch stands among the others, which are numbered from 1.
struct LaunchOrder {
  uint32_t number;
  /// The first launch that may still be running when this one starts. Zero is
  /// the host, whose copies stand for the kernels that an application runs.
  uint32_t oldestRunning;
};

/// Runs a launch to its end, or throws its first fault. Returns the first
/// launch that may still be running when a dependent of this one starts.
uint32_t runGrid(const Launch &launch, LaunchOrder order, DeviceMemory &memory,
                 uint64_t seed);

} // namespace mlir::glu::standin

#endif // GLU_TEST_STANDIN_MACHINE_LAUNCH_H
