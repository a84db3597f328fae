// RUN: glu-opt %s --one-shot-bufferize=bufferize-function-boundaries --buffer-deallocation-pipeline \
// RUN:   | FileCheck %s --check-prefix=BUFFERS
// RUN: glu-opt %s --resolve-ranked-shaped-type-result-dims | FileCheck %s --check-prefix=SHAPES
// RUN: glu-opt %s --loop-invariant-code-motion | FileCheck %s --check-prefix=LOOPS

!t = tensor<?x8xf32>
!experts = tensor<?x2xi64>
!shares = tensor<?x2xf32>
!stack = tensor<3x8x8xf32>

// Neither layer may write where it reads, and the first one's result is freed.
// BUFFERS-LABEL: @two_layers
// BUFFERS:      %[[FIRST:.*]] = memref.alloc
// BUFFERS-NEXT: glu.moe %arg0 : memref<?x8xf32
// BUFFERS-NEXT:   route(%arg1 : memref<?x2xi64{{.*}}, %arg2 : memref<?x2xf32
// BUFFERS:        outs(%[[FIRST]] : memref<?x8xf32>)
// BUFFERS:      %[[SECOND:.*]] = memref.alloc
// BUFFERS-NEXT: glu.moe %[[FIRST]]
// BUFFERS:        outs(%[[SECOND]] : memref<?x8xf32>)
// BUFFERS:      memref.dealloc %[[FIRST]]
// BUFFERS-NEXT: return %[[SECOND]]

// SHAPES: %[[TOKENS:.*]] = tensor.dim %arg0
// SHAPES: return %{{.*}}, %[[TOKENS]]
func.func @two_layers(%x: !t, %e: !experts, %s: !shares, %w: !stack) -> (!t, index) {
  %y = glu.moe %x : !t route(%e : !experts, %s : !shares)
      gate<in_out>(%w : !stack) down<in_out>(%w : !stack) outs(%x : !t) hidden {
  ^bb0(%g: f32):
    glu.yield %g : f32
  } -> !t
  %z = glu.moe %y : !t route(%e : !experts, %s : !shares)
      gate<in_out>(%w : !stack) down<in_out>(%w : !stack) outs(%y : !t) hidden {
  ^bb0(%g: f32):
    glu.yield %g : f32
  } -> !t
  %c0 = arith.constant 0 : index
  %tokens = tensor.dim %z, %c0 : !t
  return %z, %tokens : !t, index
}

// A bad index fails the call, so a mixture stays in a loop that may not run.
// LOOPS-LABEL: @in_a_loop
// LOOPS:       scf.for
// LOOPS-NEXT:    glu.moe
func.func @in_a_loop(%x: !t, %e: !experts, %s: !shares, %w: !stack, %n: index) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%total = %x) -> !t {
    %y = glu.moe %x : !t route(%e : !experts, %s : !shares)
        gate<in_out>(%w : !stack) down<in_out>(%w : !stack) outs(%x : !t) hidden {
    ^bb0(%g: f32):
      glu.yield %g : f32
    } -> !t
    %next = linalg.add ins(%total, %y : !t, !t) outs(%total : !t) -> !t
    scf.yield %next : !t
  }
  return %last : !t
}
