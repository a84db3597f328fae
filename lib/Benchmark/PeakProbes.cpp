//===- PeakProbes.cpp - Loops of nothing but multiply-adds ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The loops are assembly so that they measure the same thing under every
// compiler, optimisation level and sanitizer. In a STEP, \r is the number of an
// accumulator; there are enough of them to hide the instruction's latency.

#include "PeakProbes.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"

using namespace mlir::glu;

// clang-format off
#if defined(__x86_64__)

constexpr int64_t kAccumulators = 14;

#define GLU_PROBE_LOOP(STEP, EPILOGUE)                                         \
  [](int64_t iterations) {                                                     \
    asm volatile(                                                              \
        ".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"                       \
        "  xorps %%xmm\\r, %%xmm\\r\n"                                         \
        ".endr\n"                                                              \
        "1:\n"                                                                 \
        ".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13\n" STEP "\n.endr\n"            \
        "  dec %0\n"                                                           \
        "  jnz 1b\n" EPILOGUE                                                  \
        : "+r"(iterations) :                                                   \
        : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6",        \
          "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", \
          "xmm15");                                                            \
  }
#define GLU_SSE_LOOP(STEP) GLU_PROBE_LOOP(STEP, "")
#define GLU_AVX_LOOP(STEP) GLU_PROBE_LOOP(STEP, "vzeroupper")

std::vector<PeakProbe> mlir::glu::getPeakProbes() {
  llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  std::vector<PeakProbe> probes = {
      {GLU_SSE_LOOP("mulps %%xmm14, %%xmm\\r; addps %%xmm15, %%xmm\\r"),
       kAccumulators * 8, PeakProbe::F32}};
  if (features.lookup("fma"))
    probes.push_back({GLU_AVX_LOOP("vfmadd231ps %%ymm14, %%ymm15, %%ymm\\r"),
                      kAccumulators * 16, PeakProbe::F32});
  if (features.lookup("avx512f"))
    probes.push_back({GLU_AVX_LOOP("vfmadd231ps %%zmm14, %%zmm15, %%zmm\\r"),
                      kAccumulators * 32, PeakProbe::F32});
  if (features.lookup("avx512bf16"))
    probes.push_back({GLU_AVX_LOOP("vdpbf16ps %%zmm14, %%zmm15, %%zmm\\r"),
                      kAccumulators * 64, PeakProbe::Bf16});
  // Small codes can be summed in 16 bits for a while.
  if (features.lookup("avx2"))
    probes.push_back({GLU_AVX_LOOP("vpmaddubsw %%ymm15, %%ymm15, %%ymm14;"
                                   "vpaddw %%ymm14, %%ymm\\r, %%ymm\\r"),
                      kAccumulators * 64, PeakProbe::Int8});
  if (features.lookup("avxvnni"))
    probes.push_back(
        {GLU_AVX_LOOP("%{vex%} vpdpbusd %%ymm14, %%ymm15, %%ymm\\r"),
         kAccumulators * 64, PeakProbe::Int8});
  if (features.lookup("avx512vnni"))
    probes.push_back({GLU_AVX_LOOP("vpdpbusd %%zmm14, %%zmm15, %%zmm\\r"),
                      kAccumulators * 128, PeakProbe::Int8});
  return probes;
}

#elif defined(__aarch64__)

#include <asm/hwcap.h>
#include <sys/auxv.h>

constexpr int64_t kAccumulators = 22;

#define GLU_PROBE_LOOP(STEP)                                                   \
  [](int64_t iterations) {                                                     \
    asm volatile(                                                              \
        ".arch armv8.2-a+bf16+dotprod+i8mm\n"                                  \
        ".irp r,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,"    \
        "30,31\n"                                                              \
        "  movi v\\r\\().16b, #0\n"                                            \
        ".endr\n"                                                              \
        "1:\n"                                                                 \
        ".irp r,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29\n"   \
        STEP "\n.endr\n"                                                       \
        "  subs %0, %0, #1\n"                                                  \
        "  b.ne 1b\n"                                                          \
        : "+r"(iterations) :                                                   \
        : "cc", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v16", "v17",  \
          "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26",       \
          "v27", "v28", "v29", "v30", "v31");                                  \
  }

std::vector<PeakProbe> mlir::glu::getPeakProbes() {
  std::vector<PeakProbe> probes = {
      {GLU_PROBE_LOOP("fmla v\\r\\().4s, v30.4s, v31.4s"),
       kAccumulators * 8, PeakProbe::F32}};
  if (getauxval(AT_HWCAP2) & HWCAP2_BF16) {
    probes.push_back({GLU_PROBE_LOOP("bfdot v\\r\\().4s, v30.8h, v31.8h"),
                      kAccumulators * 16, PeakProbe::Bf16});
    probes.push_back({GLU_PROBE_LOOP("bfmmla v\\r\\().4s, v30.8h, v31.8h"),
                      kAccumulators * 32, PeakProbe::Bf16});
  }
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP)
    probes.push_back({GLU_PROBE_LOOP("sdot v\\r\\().4s, v30.16b, v31.16b"),
                      kAccumulators * 32, PeakProbe::Int8});
  if (getauxval(AT_HWCAP2) & HWCAP2_I8MM)
    probes.push_back({GLU_PROBE_LOOP("smmla v\\r\\().4s, v30.16b, v31.16b"),
                      kAccumulators * 64, PeakProbe::Int8});
  return probes;
}

#else
#error "glu-mlir runs on x86-64 and AArch64"
#endif
// clang-format on
