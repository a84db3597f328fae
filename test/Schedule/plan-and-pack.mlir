// RUN: glu-opt %s --glu-plan=target=znver4 | FileCheck %s --check-prefix=PLAN
// RUN: glu-opt %s --glu-pack=target=znver4 --glu-plan=target=znver4 | FileCheck %s --check-prefix=PAIRS
// RUN: glu-opt %s --glu-pack=target=x86-64-v3 | FileCheck %s --check-prefix=AVX2
// RUN: not glu-opt %s --glu-plan=target=nehalem 2>&1 | FileCheck %s --check-prefix=OLD

// Each stage of the kernel is emitted once, though there are two layers.
// RUN: glu-opt %s --glu-plan=target=znver4 --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --glu-to-vector=target=znver4 | FileCheck %s --check-prefix=SHARED

// PLAN: schedules [#glu.schedule<up_to 4, block 4, [<inner,
// PLAN-SAME: #glu.schedule<up_to 32, block 32, [<inner, {{.*}}prefetch =
// PLAN-SAME: #glu.schedule<block 256, [<staged, tokens = 8, vectors = 2,

// PAIRS:      func @main_prepare({{.*}}) -> tensor<4x50x32x2xbf16>
// PAIRS:        glu.pack <out_in>(%arg1 : tensor<100x100xbf16>)
// PAIRS:      func @main({{.*}}, %arg2: tensor<4x50x32x2xbf16>)
// PAIRS:        gate<panels of [100, 100]>(%arg2 :
// PAIRS:        schedules [#glu.schedule<up_to 4, block 4, [<outer,
// PAIRS:        gate<panels of [100, 100]>(%arg2 :

// AVX2: func @main_prepare({{.*}}) -> tensor<5x100x24x1xbf16>

// OLD: error: unsupported target 'nehalem': kernels need AVX2

// SHARED:     func @main
// SHARED:       call @[[KERNEL:gated_matmul[_0-9]*]](
// SHARED:       call @[[KERNEL]](
// SHARED:     x86vector.avx512.dot
func.func @main(%x: tensor<?x100xbf16>, %w: tensor<100x100xbf16>) -> tensor<?x100xbf16> {
  %c0 = arith.constant 0 : index
  %tokens = tensor.dim %x, %c0 : tensor<?x100xbf16>
  %a = tensor.empty(%tokens) : tensor<?x100xbf16>
  %b = tensor.empty(%tokens) : tensor<?x100xbf16>
  %c = tensor.empty(%tokens) : tensor<?x100xbf16>
  %copy = linalg.negf ins(%x : tensor<?x100xbf16>) outs(%c : tensor<?x100xbf16>) -> tensor<?x100xbf16>
  %h = glu.gated_matmul %copy : tensor<?x100xbf16>
      gate<out_in>(%w : tensor<100x100xbf16>) outs(%a : tensor<?x100xbf16>) hidden {
  ^bb0(%g: f32):
    %r = arith.truncf %g : f32 to bf16
    glu.yield %r : bf16
  } -> tensor<?x100xbf16>
  %y = glu.gated_matmul %h : tensor<?x100xbf16>
      gate<out_in>(%w : tensor<100x100xbf16>) outs(%b : tensor<?x100xbf16>) hidden {
  ^bb0(%g: f32):
    %r = arith.truncf %g : f32 to bf16
    glu.yield %r : bf16
  } -> tensor<?x100xbf16>
  return %y : tensor<?x100xbf16>
}
