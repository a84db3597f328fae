// RUN: glu-opt %s --glu-widen-to-f64 --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func.func @main(%arg0: tensor<?xbf16>, %arg1: i32) -> tensor<?xf64>
// CHECK:   %[[WIDE:.*]] = linalg.copy ins(%arg0 : tensor<?xbf16>)
// CHECK:   call @[[BODY:.*]](%[[WIDE]], %arg1)
// CHECK: func.func private @[[BODY]](%arg0: tensor<?xf64>, %arg1: i32) -> tensor<?xf64>
// CHECK-NEXT: %[[Y:.*]] = call @square(%arg0)
// CHECK-NEXT: return %[[Y]]
// CHECK: func.func private @square(%arg0: tensor<?xf64>) -> tensor<?xf64>
func.func @main(%x: tensor<?xbf16>, %n: i32) -> tensor<?xf16> {
  %wide = arith.extf %x : tensor<?xbf16> to tensor<?xf32>
  %square = call @square(%wide) : (tensor<?xf32>) -> tensor<?xf32>
  %y = arith.truncf %square : tensor<?xf32> to tensor<?xf16>
  return %y : tensor<?xf16>
}

func.func private @square(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.mulf %x, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// CHECK-LABEL: @bits_and_resources
// CHECK:      %[[NARROW:.*]] = arith.truncf %arg0 : f64 to f32
// CHECK-NEXT: %[[BITS:.*]] = arith.bitcast %[[NARROW]] : f32 to i32
// CHECK:      %[[BACK:.*]] = arith.bitcast %{{.*}} : i32 to f32
// CHECK-NEXT: arith.extf %[[BACK]] : f32 to f64
// CHECK-NEXT: %[[W:.*]] = arith.constant dense_resource<w> : tensor<1xf32>
// CHECK:      linalg.copy ins(%[[W]] : tensor<1xf32>) outs(%{{.*}} : tensor<1xf64>)
func.func private @bits_and_resources(%x: f32, %mask: i32) -> (f32, tensor<1xf32>) {
  %bits = arith.bitcast %x : f32 to i32
  %masked = arith.andi %bits, %mask : i32
  %y = arith.bitcast %masked : i32 to f32
  %w = arith.constant dense_resource<w> : tensor<1xf32>
  return %y, %w : f32, tensor<1xf32>
}

{-# dialect_resources: {builtin: {w: "0x040000000000803F"}} #-}

// -----

func.func @not_decomposed(%x: f32) -> f32 {
  // expected-error @below {{must be decomposed before it is widened to f64}}
  %y = glu.gelu %x : f32
  return %y : f32
}

// -----

// expected-error @below {{its floats are not in scalars, vectors or ranked tensors}}
func.func @buffer(%x: memref<4xf32>) {
  return
}
