// RUN: glu-opt %s --glu-raise-matmuls | FileCheck %s --implicit-check-not=linalg.

// CHECK-LABEL: func @accumulator_and_consumer
//      CHECK: glu.gated_matmul %arg0
// CHECK-NEXT:   gate<in_out>(%arg1 :
//      CHECK:   hidden with(%arg2 : tensor<?x6xf32> per_element)
// CHECK-NEXT: ^bb0(%gate: f32, %[[START:.*]]: f32)
// CHECK-NEXT:   %[[SUM:.*]] = arith.addf %gate, %[[START]]
// CHECK-NEXT:   math.tanh %[[SUM]]
func.func @accumulator_and_consumer(%x: tensor<?x8xf32>, %w: tensor<8x6xf32>, %c: tensor<?x6xf32>) -> tensor<?x6xf32> {
  %p = linalg.matmul ins(%x, %w : tensor<?x8xf32>, tensor<8x6xf32>) outs(%c : tensor<?x6xf32>) -> tensor<?x6xf32>
  %y = math.tanh %p : tensor<?x6xf32>
  return %y : tensor<?x6xf32>
}

// The transpose becomes a layout, and the mask is not sliced.
// CHECK-LABEL: func @attention_scores
//      CHECK: scf.for %[[I:.*]] = {{.*}} iter_args(%[[ALL:.*]] = {{.*}}) -> (tensor<3x5x7xf32>)
//  CHECK-DAG:   %[[Q:.*]] = tensor.extract_slice %arg0[%[[I]], 0, 0] [1, 5, 8]
//  CHECK-DAG:   %[[K:.*]] = tensor.extract_slice %arg1[%[[I]], 0, 0] [1, 7, 8]
//  CHECK-DAG:   %[[OUT:.*]] = tensor.extract_slice %[[ALL]][%[[I]], 0, 0] [1, 5, 7]
//      CHECK:   %[[ONE:.*]] = glu.gated_matmul %[[Q]]
// CHECK-NEXT:     gate<out_in>(%[[K]] :
// CHECK-NEXT:     outs(%[[OUT]] :
// CHECK-NEXT:     hidden with(%arg2 : tensor<5x7xf32> per_element)
//      CHECK:   tensor.insert_slice %[[ONE]] into %[[ALL]][%[[I]], 0, 0]
func.func @attention_scores(%q: tensor<3x5x8xf32>, %k: tensor<3x7x8xf32>, %mask: tensor<5x7xf32>) -> tensor<3x5x7xf32> {
  %zero = arith.constant dense<0.0> : tensor<3x5x7xf32>
  %empty = tensor.empty() : tensor<3x8x7xf32>
  %t = linalg.transpose ins(%k : tensor<3x7x8xf32>) outs(%empty : tensor<3x8x7xf32>) permutation = [0, 2, 1]
  %p = linalg.batch_matmul ins(%q, %t : tensor<3x5x8xf32>, tensor<3x8x7xf32>) outs(%zero : tensor<3x5x7xf32>) -> tensor<3x5x7xf32>
  %masks = linalg.broadcast ins(%mask : tensor<5x7xf32>) outs(%zero : tensor<3x5x7xf32>) dimensions = [0]
  %y = arith.addf %p, %masks : tensor<3x5x7xf32>
  return %y : tensor<3x5x7xf32>
}

// CHECK-LABEL: func @others_stay
// CHECK: linalg.matmul {{.*}}xi32>
// CHECK: linalg.matmul {{.*}}xf64>
// CHECK: linalg.conv_1d_ncw_fcw
func.func @others_stay(%i: tensor<4x4xi32>, %d: tensor<4x4xf64>, %x: tensor<1x4x6xf32>, %w: tensor<4x4x3xf32>, %c: tensor<1x4x4xf32>)
    -> (tensor<4x4xi32>, tensor<4x4xf64>, tensor<1x4x4xf32>) {
  %0 = linalg.matmul ins(%i, %i : tensor<4x4xi32>, tensor<4x4xi32>) outs(%i : tensor<4x4xi32>) -> tensor<4x4xi32>
  %1 = linalg.matmul ins(%d, %d : tensor<4x4xf64>, tensor<4x4xf64>) outs(%d : tensor<4x4xf64>) -> tensor<4x4xf64>
  %2 = linalg.conv_1d_ncw_fcw ins(%x, %w : tensor<1x4x6xf32>, tensor<4x4x3xf32>) outs(%c : tensor<1x4x4xf32>) -> tensor<1x4x4xf32>
  return %0, %1, %2 : tensor<4x4xi32>, tensor<4x4xf64>, tensor<1x4x4xf32>
}
