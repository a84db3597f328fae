// RUN: glu-opt %s --glu-fuse -o %t
// RUN: FileCheck %s --input-file=%t --implicit-check-not=linalg.
// RUN: glu-opt %t --glu-fuse | diff - %t

!x = tensor<4x8xf32>
!h = tensor<4x6xf32>

// The value comes first in the program; the activation tells which is the gate.
// CHECK-LABEL: func @separate
// CHECK-SAME: (%[[X:.*]]: {{.*}}, %[[G:.*]]: {{.*}}, %[[V:.*]]: {{.*}}, %[[D:.*]]: {{.*}}, %[[B:.*]]: {{.*}})
//      CHECK: glu.ffn %[[X]]
// CHECK-NEXT:   gate<out_in>(%[[G]] :
// CHECK-NEXT:   value<in_out>(%[[V]] :
// CHECK-NEXT:   down<in_out>(%[[D]] :
//      CHECK:   hidden with(%[[B]] : tensor<6xf32> per_unit)
//      CHECK:   epilogue with(%[[X]] : tensor<4x8xf32> per_element)
func.func @separate(%x: !x, %wg: tensor<6x8xf32>, %wv: tensor<8x6xf32>,
                    %wd: tensor<6x8xf32>, %b: tensor<6xf32>) -> !x {
  %zero = arith.constant dense<0.0> : !h
  %v = linalg.matmul ins(%x, %wv : !x, tensor<8x6xf32>) outs(%zero : !h) -> !h
  %t = linalg.transpose ins(%wg : tensor<6x8xf32>) outs(%wv : tensor<8x6xf32>) permutation = [1, 0]
  %bias = linalg.broadcast ins(%b : tensor<6xf32>) outs(%zero : !h) dimensions = [0]
  %g = linalg.matmul ins(%x, %t : !x, tensor<8x6xf32>) outs(%bias : !h) -> !h
  %a = math.tanh %g : !h
  %h = arith.mulf %v, %a : !h
  %y = linalg.matmul ins(%h, %wd : !h, tensor<6x8xf32>) outs(%x : !x) -> !x
  return %y : !x
}

// CHECK-LABEL: func @interleaved_by_view
//      CHECK: glu.gated_matmul
// CHECK-NEXT:   gate<in_out, odd>(%arg1 :
// CHECK-NEXT:   value<in_out, even>(%arg1 :
func.func @interleaved_by_view(%x: !x, %w: tensor<8x12xf32>) -> !h {
  %zero = arith.constant dense<0.0> : tensor<4x12xf32>
  %p = linalg.matmul ins(%x, %w : !x, tensor<8x12xf32>) outs(%zero : tensor<4x12xf32>) -> tensor<4x12xf32>
  %pairs = tensor.expand_shape %p [[0], [1, 2]] output_shape [4, 6, 2] : tensor<4x12xf32> into tensor<4x6x2xf32>
  %v = tensor.extract_slice %pairs[0, 0, 0] [4, 6, 1] [1, 1, 1] : tensor<4x6x2xf32> to !h
  %g = tensor.extract_slice %pairs[0, 0, 1] [4, 6, 1] [1, 1, 1] : tensor<4x6x2xf32> to !h
  %a = math.tanh %g : !h
  %h = arith.mulf %a, %v : !h
  return %h : !h
}

// A slice that is no half stays one.
// CHECK-LABEL: func @sliced_weights
//      CHECK: %[[V:.*]] = tensor.extract_slice %arg1[0, 2] [8, 6] [1, 1]
//      CHECK: gate<in_out, second_half>(%arg1 :
// CHECK-NEXT: value<in_out>(%[[V]] :
func.func @sliced_weights(%x: !x, %w: tensor<8x12xf32>) -> !h {
  %zero = arith.constant dense<0.0> : !h
  %wg = tensor.extract_slice %w[0, 6] [8, 6] [1, 1] : tensor<8x12xf32> to tensor<8x6xf32>
  %wv = tensor.extract_slice %w[0, 2] [8, 6] [1, 1] : tensor<8x12xf32> to tensor<8x6xf32>
  %g = linalg.matmul ins(%x, %wg : !x, tensor<8x6xf32>) outs(%zero : !h) -> !h
  %v = linalg.matmul ins(%x, %wv : !x, tensor<8x6xf32>) outs(%zero : !h) -> !h
  %a = math.tanh %g : !h
  %h = arith.mulf %a, %v : !h
  return %h : !h
}

// CHECK-LABEL: func @weights_on_the_left
//      CHECK: glu.ffn %arg0 : tensor<8xf32>
// CHECK-NEXT:   gate<out_in>(%arg1 :
// CHECK-NEXT:   down<out_in>(%arg2 :
func.func @weights_on_the_left(%x: tensor<8xf32>, %w: tensor<6x8xf32>, %wd: tensor<8x6xf32>) -> tensor<8xf32> {
  %zero = arith.constant dense<0.0> : tensor<6xf32>
  %g = linalg.matvec ins(%w, %x : tensor<6x8xf32>, tensor<8xf32>) outs(%zero : tensor<6xf32>) -> tensor<6xf32>
  %h = arith.maximumf %g, %zero : tensor<6xf32>
  %y = linalg.matvec ins(%wd, %h : tensor<8x6xf32>, tensor<6xf32>) outs(%x : tensor<8xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// Operands stay narrow, and only the last rounding is kept.
// CHECK-LABEL: func @widened
//      CHECK: glu.gated_matmul %arg0 : tensor<4x8xbf16>
// CHECK-NEXT:   gate<in_out>(%arg1 : tensor<8x6xbf16>)
//      CHECK: ^bb0
// CHECK-NEXT:   math.tanh %gate : f32
// CHECK-NEXT:   arith.mulf {{.*}} : f32
// CHECK-NEXT:   arith.truncf {{.*}} : f32 to bf16
// CHECK-NEXT:   glu.yield
func.func @widened(%x: tensor<4x8xbf16>, %wg: tensor<8x6xbf16>, %wv: tensor<8x6xbf16>) -> tensor<4x6xbf16> {
  %zero = arith.constant dense<0.0> : !h
  %wide = arith.extf %x : tensor<4x8xbf16> to !x
  %wide_gate = arith.extf %wg : tensor<8x6xbf16> to tensor<8x6xf32>
  %g = linalg.matmul ins(%wide, %wide_gate : !x, tensor<8x6xf32>) outs(%zero : !h) -> !h
  %v = linalg.matmul ins(%x, %wv : tensor<4x8xbf16>, tensor<8x6xbf16>) outs(%zero : !h) -> !h
  %narrow_g = arith.truncf %g : !h to tensor<4x6xbf16>
  %narrow_v = arith.truncf %v : !h to tensor<4x6xbf16>
  %a = math.tanh %narrow_g : tensor<4x6xbf16>
  %h = arith.mulf %a, %narrow_v : tensor<4x6xbf16>
  return %h : tensor<4x6xbf16>
}

// The input's scaling and the gate's projection are each spelled twice.
// CHECK-LABEL: func @repeated
// CHECK-NEXT: %[[X:.*]] = arith.negf
//      CHECK: glu.gated_matmul %[[X]]
//      CHECK:   glu.swish %gate
func.func @repeated(%x: !x, %wg: tensor<8x6xf32>, %wv: tensor<8x6xf32>) -> !h {
  %zero = arith.constant dense<0.0> : !h
  %x0 = arith.negf %x : !x
  %x1 = arith.negf %x : !x
  %g0 = linalg.matmul ins(%x0, %wg : !x, tensor<8x6xf32>) outs(%zero : !h) -> !h
  %g1 = linalg.matmul ins(%x0, %wg : !x, tensor<8x6xf32>) outs(%zero : !h) -> !h
  %v = linalg.matmul ins(%x1, %wv : !x, tensor<8x6xf32>) outs(%zero : !h) -> !h
  %s = glu.sigmoid %g1 : !h
  %a = arith.mulf %g0, %s : !h
  %h = arith.mulf %a, %v : !h
  return %h : !h
}

// A callee goes only if fusion took its last call.
// CHECK-NOT: func private @inner
// CHECK-NOT: func private @outer
// CHECK: func private @never_called
func.func private @inner(%g: tensor<?x6xf32>) -> tensor<?x6xf32> {
  %a = math.tanh %g : tensor<?x6xf32>
  return %a : tensor<?x6xf32>
}
func.func private @outer(%g: tensor<?x6xf32>) -> tensor<?x6xf32> {
  %a = call @inner(%g) : (tensor<?x6xf32>) -> tensor<?x6xf32>
  return %a : tensor<?x6xf32>
}
func.func private @never_called(%x: !x) -> !x {
  return %x : !x
}

// The size of an intermediate is read, which must not keep it alive.
// CHECK-LABEL: func @dynamic_call
//      CHECK: cf.assert
//      CHECK: glu.gated_matmul %arg0 : tensor<?x8xf32>
//      CHECK:   math.tanh %gate
func.func @dynamic_call(%x: tensor<?x8xf32>, %wg: tensor<8x6xf32>, %wv: tensor<8x6xf32>) -> tensor<?x6xf32> {
  %c0 = arith.constant 0 : index
  %f0 = arith.constant 0.0 : f32
  %tokens = tensor.dim %x, %c0 : tensor<?x8xf32>
  %empty = tensor.empty(%tokens) : tensor<?x6xf32>
  %zero = linalg.fill ins(%f0 : f32) outs(%empty : tensor<?x6xf32>) -> tensor<?x6xf32>
  %g = linalg.matmul ins(%x, %wg : tensor<?x8xf32>, tensor<8x6xf32>) outs(%zero : tensor<?x6xf32>) -> tensor<?x6xf32>
  %v = linalg.matmul ins(%x, %wv : tensor<?x8xf32>, tensor<8x6xf32>) outs(%zero : tensor<?x6xf32>) -> tensor<?x6xf32>
  %a = call @outer(%g) : (tensor<?x6xf32>) -> tensor<?x6xf32>
  %rows = tensor.dim %a, %c0 : tensor<?x6xf32>
  %same = arith.cmpi eq, %rows, %tokens : index
  cf.assert %same, "mismatched size"
  %h = arith.mulf %a, %v : tensor<?x6xf32>
  return %h : tensor<?x6xf32>
}

// CHECK-LABEL: func @broadcast_weight
//      CHECK: glu.gated_matmul %arg0 : tensor<2x4x8xf32>
// CHECK-NEXT:   gate<in_out, first_half>(%arg1 :
func.func @broadcast_weight(%x: tensor<2x4x8xf32>, %w: tensor<8x12xf32>) -> tensor<2x4x6xf32> {
  %zero = arith.constant dense<0.0> : tensor<2x4x12xf32>
  %empty = tensor.empty() : tensor<2x8x12xf32>
  %ws = linalg.broadcast ins(%w : tensor<8x12xf32>) outs(%empty : tensor<2x8x12xf32>) dimensions = [0]
  %p = linalg.batch_matmul ins(%x, %ws : tensor<2x4x8xf32>, tensor<2x8x12xf32>) outs(%zero : tensor<2x4x12xf32>) -> tensor<2x4x12xf32>
  %g = tensor.extract_slice %p[0, 0, 0] [2, 4, 6] [1, 1, 1] : tensor<2x4x12xf32> to tensor<2x4x6xf32>
  %v = tensor.extract_slice %p[0, 0, 6] [2, 4, 6] [1, 1, 1] : tensor<2x4x12xf32> to tensor<2x4x6xf32>
  %a = math.tanh %g : tensor<2x4x6xf32>
  %h = arith.mulf %a, %v : tensor<2x4x6xf32>
  return %h : tensor<2x4x6xf32>
}

// All sizes are 4, so only the indexing says that this bias runs down the rows.
// CHECK-LABEL: func @row_bias
// CHECK: hidden with(%arg3 : tensor<4xf32> per_token)
!s = tensor<4x4xf32>
func.func @row_bias(%x: !s, %wg: !s, %wv: !s, %b: tensor<4xf32>) -> !s {
  %zero = arith.constant dense<0.0> : !s
  %bias = linalg.broadcast ins(%b : tensor<4xf32>) outs(%zero : !s) dimensions = [1]
  %g = linalg.matmul ins(%x, %wg : !s, !s) outs(%bias : !s) -> !s
  %v = linalg.matmul ins(%x, %wv : !s, !s) outs(%zero : !s) -> !s
  %h = arith.mulf %g, %v : !s
  return %h : !s
}
