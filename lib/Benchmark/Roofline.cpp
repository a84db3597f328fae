//===- Roofline.cpp - The least time that a machine allows ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Benchmark/Roofline.h"

#include "PeakProbes.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/MemAlloc.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <fstream>
#include <sys/mman.h>
#include <thread>

using namespace mlir::glu;

constexpr int64_t kCacheLineBytes = 64;
constexpr int64_t kHugePageBytes = 2 << 20;

/// Runs `work(0)` to `work(threads - 1)` side by side, a few times, and returns
/// the shortest time: whatever else the machine does can only add to it.
static double getBestSeconds(unsigned threads, int trials,
                             llvm::function_ref<void(unsigned)> work) {
  using Clock = std::chrono::steady_clock;
  Clock::duration best = Clock::duration::max();
  for (int trial = 0; trial < trials; ++trial) {
    Clock::time_point start = Clock::now();
#pragma omp parallel for num_threads(threads) schedule(static)
    for (unsigned thread = 0; thread < threads; ++thread)
      work(thread);
    best = std::min(best, Clock::now() - start);
  }
  return std::chrono::duration<double>(best).count();
}

/// Reads a byte of every cache line, from `Streams` places at once, and asks
/// for each line `Distance` bytes early unless that is 0.
template <int Streams, int Distance>
static void readLines(const char *data, int64_t bytes) {
  int64_t length = bytes / Streams;
  for (int64_t offset = 0; offset < length; offset += kCacheLineBytes) {
#pragma GCC unroll 8
    for (int stream = 0; stream < Streams; ++stream) {
      const char *line = data + stream * length + offset;
      if constexpr (Distance != 0)
        __builtin_prefetch(line + Distance, /*write*/ 0, /*into L2*/ 2);
      [[maybe_unused]] char byte = *static_cast<const volatile char *>(line);
    }
  }
}

static double measureBandwidth(unsigned threads) {
  // A share that is a power of two would map all streams to one cache set.
  constexpr int64_t kStagger = 8 * 67 * kCacheLineBytes;
  int64_t share = llvm::alignTo(getColdBytes() / threads, kStagger);
  // The spare page is the target of the last prefetches.
  int64_t allocated = share * threads + kHugePageBytes;
  auto *data =
      static_cast<char *>(llvm::allocate_buffer(allocated, kHugePageBytes));
#ifdef MADV_HUGEPAGE
  madvise(data, allocated, MADV_HUGEPAGE);
#endif
  // Each thread places its own share, in the memory that is nearest to it.
  getBestSeconds(threads, /*trials=*/1, [&](unsigned thread) {
    std::memset(data + thread * share, 1, share);
  });

  double best = 0;
  for (auto read :
       {readLines<1, 0>, readLines<2, 0>, readLines<4, 0>, readLines<8, 0>,
        readLines<1, 4096>, readLines<2, 2048>, readLines<4, 2048>}) {
    double seconds =
        getBestSeconds(threads, /*trials=*/4, [&](unsigned thread) {
          read(data + thread * share, share);
        });
    best = std::max(best, share * threads / seconds);
  }
  llvm::deallocate_buffer(data, allocated, kHugePageBytes);
  return best;
}

static double measureRate(const PeakProbe &probe, unsigned threads) {
  constexpr int64_t kIterations = 1 << 19;
  double seconds = getBestSeconds(threads, /*trials=*/12,
                                  [&](unsigned) { probe.run(kIterations); });
  return threads * kIterations * probe.operationsPerIteration / seconds;
}

Roofline mlir::glu::measureRoofline(unsigned threads) {
  auto measurePeak = [&](PeakProbe::Operands operands) {
    double best = 0;
    for (const PeakProbe &probe : getPeakProbes())
      if (probe.operands == operands)
        best = std::max(best, measureRate(probe, threads));
    return best;
  };
  Roofline roofline;
  roofline.bytesPerSecond = measureBandwidth(threads);
  roofline.f32OperationsPerSecond = measurePeak(PeakProbe::F32);
  // Narrow operands can also be widened and given to an f32 instruction.
  roofline.bf16OperationsPerSecond =
      std::max(measurePeak(PeakProbe::Bf16), roofline.f32OperationsPerSecond);
  roofline.int8OperationsPerSecond =
      std::max(measurePeak(PeakProbe::Int8), roofline.f32OperationsPerSecond);
  return roofline;
}

double Roofline::getMilliseconds(const Workload &workload) const {
  double memory = workload.weightBytes / bytesPerSecond;
  double arithmetic = workload.int8Operations / int8OperationsPerSecond +
                      workload.bf16Operations / bf16OperationsPerSecond +
                      workload.f32Operations / f32OperationsPerSecond;
  return 1e3 * std::max(memory, arithmetic);
}

/// The total size of the distinct caches that Linux lists.
static int64_t getCacheBytes() {
  int64_t total = 0;
  llvm::StringSet<> seen;
  for (unsigned cpu = 0; cpu < std::thread::hardware_concurrency(); ++cpu) {
    for (unsigned index = 0;; ++index) {
      std::string folder = llvm::formatv(
          "/sys/devices/system/cpu/cpu{0}/cache/index{1}/", cpu, index);
      int64_t kibibytes;
      std::string sharers;
      if (!(std::ifstream(folder + "size") >> kibibytes))
        break;
      std::ifstream(folder + "shared_cpu_list") >> sharers;
      if (seen.insert(std::to_string(index) + ":" + sharers).second)
        total += kibibytes << 10;
    }
  }
  return total;
}

int64_t mlir::glu::getColdBytes() {
  // Virtual machines often list less than they have, or nothing.
  constexpr int64_t kLeastCacheBytes = 32 << 20;
  // Caches keep part of a cycle that is too long for them, so twice is too few.
  return 8 * std::max(getCacheBytes(), kLeastCacheBytes);
}
