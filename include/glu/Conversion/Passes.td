//===- Passes.td - Passes from glu towards machine code -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_CONVERSION_PASSES_TD
#define GLU_CONVERSION_PASSES_TD

include "glu/Schedule/TargetOption.td"
include "mlir/Pass/PassBase.td"

def GluBF16AsI16Pass : Pass<"glu-bf16-as-i16", "::mlir::ModuleOp"> {
  let summary = "Move bf16 values as integers, in the LLVM dialect";
  let description = [{
    Without bf16 instructions, LLVM passes a bf16 that it merely broadcasts,
    selects or carries round a loop through f32, and calls a helper to get it
    back. After `--glu-expand-math` little else is done with one, so this
    retypes them all, with bit casts around the ops that need the real type.
    Functions take and return i16 as well, so none may be external.
  }];
}

def GluExpandMathPass : Pass<"glu-expand-math"> {
  let summary = "Rewrite math functions and narrow floats as plain arithmetic";
  let description = [{
    Works on scalars and vectors, for any target. Named activations and the
    common `math` functions become short branch-free formulas in f32, whose
    errors docs/numerics.md states. Arithmetic on bf16 and f16 moves to f32 and
    keeps each rounding; casts to and from bf16 become integer ops. `math` on
    f64 stays. Each op that is left for a math library gets a remark.
  }];
  let options = [
    Option<"hasBF16Casts", "has-bf16-casts", "bool", "false",
           "Keep casts between f32 and bf16, for a target that has them">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::math::MathDialect"
  ];
}

def GluToVectorPass : Pass<"glu-to-vector", "::mlir::ModuleOp"> {
  let summary = "Emit the CPU kernels of glu ops";
  let description = [{
    Replaces each scheduled op on memrefs with checks of its dynamic sizes, the
    allocation of its scratch memory, and a call to a kernel made of `scf` and
    `vector` ops. Equal ops share a kernel. Parallel loops are `scf.forall`.
  }];
  let options = [
    Glu_TargetOption,
    Option<"threads", "threads", "int64_t", "0",
           "Tasks in a parallel loop; 0 asks glu.thread_count at run time">
  ];
  let dependentDialects = [
    "::mlir::cf::ControlFlowDialect",
    "::mlir::LLVM::LLVMDialect",
    "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect",
    "::mlir::x86vector::X86VectorDialect"
  ];
}

def GluInsertChecksPass : Pass<"glu-insert-checks"> {
  let summary = "Turn the undefined behaviour of upstream ops into errors";
  let description = [{
    Asserts that the dynamic sizes of linalg ops, casts and reshapes agree, and
    that slices and indices are in bounds. An integer division by zero, which
    exporters write for empty tensors, divides by one instead of trapping.
  }];
  let dependentDialects = [
    "::mlir::affine::AffineDialect",
    "::mlir::cf::ControlFlowDialect",
    "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect"
  ];
}

def GluPreBufferizePass : Pass<"glu-pre-bufferize", "::mlir::ModuleOp"> {
  let summary = "Shape a module so that its memory can be planned";
  let description = [{
    Marks arguments read-only, rewrites `tensor.reshape` so that sizes do not
    pass through memory, and makes loops update their tensors in place. Reports
    calls that could not be inlined and types that no entry point can take.
  }];
  let dependentDialects = [
    "::mlir::bufferization::BufferizationDialect",
    "::mlir::cf::ControlFlowDialect",
    "::mlir::tensor::TensorDialect"
  ];
}

def GluPlanMemoryPass : Pass<"glu-plan-memory", "::mlir::ModuleOp"> {
  let summary = "Place all buffers in memory that the caller provides";
  let description = [{
    Each public function takes one scratch buffer and its results as further
    arguments, and allocates nothing. Buffers that are not live together share
    memory. A query function, named by the attribute `glu.query`, takes over
    the assertions on sizes and returns the results' dynamic sizes, then the
    bytes of scratch. It is an error if a size depends on a tensor's contents.
  }];
  let dependentDialects = [
    "::mlir::cf::ControlFlowDialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::ub::UBDialect"
  ];
}

def GluOutlineLinalgPass : Pass<"glu-outline-linalg", "::mlir::ModuleOp"> {
  let summary = "Move each linalg op and copy into a function";
  let description = [{
    Equal ops share a function, so equal layers are compiled once. Sums of
    floats may be reordered, which lets LLVM vectorize them.
  }];
  let dependentDialects = ["::mlir::linalg::LinalgDialect"];
}

def GluLowerExpandShapePass : Pass<"glu-lower-expand-shape"> {
  let summary = "Rewrite reshapes to several dynamic sizes as strided views";
  let description = [{
    Upstream's `--expand-strided-metadata` crashes on a `memref.expand_shape`
    that splits one dimension into two dynamic ones.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def GluLowerToContextPass : Pass<"glu-lower-to-context", "::mlir::ModuleOp"> {
  let summary = "Give public functions the C calling convention";
  let description = [{
    After `--glu-plan-memory`, adds the entry points `glu_NAME` and
    `glu_NAME_query` that `glu-c/Abi.h` describes. Parallel loops and thread
    counts go through the caller's context, and a failed assertion returns a
    status. Structured control flow becomes branches.
  }];
  let dependentDialects = [
    "::mlir::cf::ControlFlowDialect",
    "::mlir::LLVM::LLVMDialect",
    "::mlir::ub::UBDialect",
    "::mlir::scf::SCFDialect"
  ];
}

def GluToGpuPass : Pass<"glu-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Emit the GPU kernels of glu ops";
  let description = [{
    Replaces each scheduled op on memrefs with checks of its dynamic sizes, the
    allocation of its scratch memory, and a call to a function that launches one
    kernel for each projection. A `glu.moe` also gets one that groups its choices
    and one that adds them. The kernels are `nvvm`, `scf` and `arith` ops in
    `gpu.module @glu.kernels`. Equal code gets one kernel.
  }];
  let options = [Glu_GpuTargetOption];
  let dependentDialects = [
    "::mlir::cf::ControlFlowDialect",
    "::mlir::gpu::GPUDialect",
    "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::NVVM::NVVMDialect",
    "::mlir::scf::SCFDialect"
  ];
}

def GluLeftoversToGpuPass : Pass<"glu-leftovers-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Emit GPU kernels for linalg ops and copies";
  let description = [{
    After `--glu-plan-memory`, gives each element of a result a thread, or a warp
    if it is a plain reduction. It is an error if the host would touch a tensor's
    contents.
  }];
  let options = [Glu_GpuTargetOption];
  let dependentDialects = [
    "::mlir::gpu::GPUDialect",
    "::mlir::linalg::LinalgDialect",
    "::mlir::NVVM::NVVMDialect",
    "::mlir::scf::SCFDialect"
  ];
}

def GluFinishKernelsPass
    : Pass<"glu-finish-kernels", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Mark kernels for NVVM, and call libdevice where needed";
  let description = [{
    Runs after `--convert-func-to-llvm`, in place of `--convert-gpu-to-nvvm`.
    That pass sends even the math that is one instruction to libdevice, and so
    would make every kernel need a CUDA toolkit. As there, a `cf.assert` becomes a
    device-side assertion.
  }];
  let dependentDialects = ["::mlir::NVVM::NVVMDialect"];
}

def GluLowerLaunchesPass : Pass<"glu-lower-launches", "::mlir::ModuleOp"> {
  let summary = "Launch kernels through the runtime library";
  let description = [{
    Rewrites `gpu.launch_func` as calls that `--glu-lower-to-context` then gives
    the caller's stream and a status. Constants move into the GPU module.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

def GluEmbedPtxPass : Pass<"glu-embed-ptx", "::mlir::ModuleOp"> {
  let summary = "Replace the GPU module with its PTX";
  let description = [{
    The core of `--glu-nvvm-to-ptx`. Leaves only host code, in the LLVM
    dialect. Needs CUDA only if a kernel calls libdevice, which it then
    takes from `CUDA_HOME` or `/usr/local/cuda`.
  }];
}

#endif // GLU_CONVERSION_PASSES_TD
