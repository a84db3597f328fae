// RUN: glu-opt %s --one-shot-bufferize=bufferize-function-boundaries | FileCheck %s --check-prefix=BUFFERS
// RUN: glu-opt %s --resolve-ranked-shaped-type-result-dims | FileCheck %s --check-prefix=SHAPES
// RUN: glu-opt %s --glu-decompose | FileCheck %s --check-prefix=PLAIN --implicit-check-not=glu.

// The op reads its input while it writes, so the two cannot share a buffer. The
// new buffer needs no copy, as the op overwrites it.
// BUFFERS:      %[[Y:.*]] = memref.alloc
// BUFFERS-NEXT: glu.gated_matmul %arg0 : memref<?x8xf32
// BUFFERS:        outs(%[[Y]] : memref<?x8xf32>)

// SHAPES: %[[TOKENS:.*]] = tensor.dim %arg0
// SHAPES: return %{{.*}}, %[[TOKENS]]

// PLAIN: tensor.extract_slice %arg1[0, 0] [8, 8] [1, 2]
// PLAIN: linalg.contract
// PLAIN: tensor.extract_slice %arg1[0, 1] [8, 8] [1, 2]
// PLAIN: linalg.contract
// PLAIN: linalg.generic
// PLAIN:   math.erf
func.func @in_place(%x: tensor<?x8xf32>, %w: tensor<8x16xf32>) -> (tensor<?x8xf32>, index) {
  %y = glu.gated_matmul %x : tensor<?x8xf32>
      gate<in_out, even>(%w : tensor<8x16xf32>)
      value<in_out, odd>(%w : tensor<8x16xf32>)
      outs(%x : tensor<?x8xf32>)
      hidden {
  ^bb0(%g: f32, %v: f32):
    %a = glu.gelu %g : f32
    %p = arith.mulf %a, %v : f32
    glu.yield %p : f32
  } -> tensor<?x8xf32>
  %c0 = arith.constant 0 : index
  %tokens = tensor.dim %y, %c0 : tensor<?x8xf32>
  return %y, %tokens : tensor<?x8xf32>, index
}
