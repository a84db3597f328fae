// RUN: glu-opt %s --glu-plan-gpu=target=sm_90a --mlir-print-local-scope | glu-opt --mlir-print-local-scope | FileCheck %s --check-prefix=PLAN
// RUN: glu-opt %s --glu-plan=target=x86-64-v3 --glu-plan-gpu --mlir-print-local-scope | FileCheck %s --check-prefix=AMPERE
// RUN: glu-opt %s --glu-to-nvvm=target=sm_90a > %t.mlir
// RUN: FileCheck %s --check-prefix=NVVM < %t.mlir
// RUN: env CUDA_ROOT=/nonexistent glu-opt %t.mlir --glu-nvvm-to-ptx | mlir-translate --mlir-to-llvmir | FileCheck %s --check-prefix=HOST

// PLAN: #glu.gpu_schedule<up_to 8, [<warps
// PLAN-SAME: #glu.gpu_schedule<[<cooperative, tokens = 128, units = 128, depth = 64, stages = 4, cluster = 2, fallback = <warps

// AMPERE-NOT: #glu.schedule
// AMPERE: #glu.gpu_schedule<[<warps [2, 2, 1], tokens = 128

// Two equal layers share their launches and their kernels.
// NVVM: llvm.call @ffn(
// NVVM: llvm.call @ffn(
// NVVM: gpu.module @glu.kernels [#nvvm.target<O = 3, chip = "sm_90a"
// NVVM: llvm.func @up_warps(
// NVVM: nvvm.cp.async.shared.global
// NVVM: nvvm.ldmatrix
// NVVM: nvvm.mma.sync
// NVVM: llvm.func @up_wgmma({{.*}}nvvm.grid_constant
// NVVM: nvvm.cp.async.bulk.tensor.shared.cluster.global
// NVVM: nvvm.wgmma.mma_async
// NVVM: nvvm.rcp.approx.ftz.f
// NVVM: nvvm.cp.async.bulk.tensor.global.shared.cta

// HOST: @glu.ptx = private constant {{.*}}.target sm_90a
// HOST-DAG: declare i32 @gluCudaLaunch(ptr, ptr, i64, ptr)
// HOST-DAG: define i32 @glu_main(

!x = tensor<?x4096xbf16>
!up = tensor<14336x4096xbf16>
!down = tensor<4096x14336xbf16>

func.func private @layer(%x: !x, %gate: !up, %value: !up, %down: !down) -> !x {
  %y = glu.ffn %x : !x gate<out_in>(%gate : !up) value<out_in>(%value : !up)
      down<out_in>(%down : !down) outs(%x : !x) hidden {
  ^bb0(%g: f32, %v: f32):
    %a = glu.swish %g : f32
    %p = arith.mulf %a, %v : f32
    %h = arith.truncf %p : f32 to bf16
    glu.yield %h : bf16
  } -> !x
  return %y : !x
}

func.func @main(%x: !x, %gate: !up, %value: !up, %down: !down) -> !x {
  %y = call @layer(%x, %gate, %value, %down) : (!x, !up, !up, !down) -> !x
  %z = call @layer(%y, %value, %gate, %down) : (!x, !up, !up, !down) -> !x
  return %z : !x
}
