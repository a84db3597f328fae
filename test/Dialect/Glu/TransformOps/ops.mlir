// RUN: glu-opt %s --split-input-file --transform-interpreter --verify-diagnostics | FileCheck %s

// Only the target changes, and a callee that others still use stays.
// CHECK-LABEL: func private @square
// CHECK-LABEL: func @chosen
// CHECK:         glu.ffn
// CHECK:           schedules [#glu.gpu_schedule<
// CHECK-LABEL: func @other
// CHECK:         linalg.matmul
// CHECK:         call @square
// CHECK-LABEL: named_sequence
// CHECK:         transform.glu.fuse %{{.*}} : (!transform.any_op) -> !transform.op<"glu.ffn">
!t = tensor<8x8xf32>
module attributes {transform.with_named_sequence} {
  func.func private @square(%x: !t) -> !t {
    %y = arith.mulf %x, %x : !t
    return %y : !t
  }
  func.func @chosen(%x: !t, %up: !t, %down: !t) -> !t {
    %zero = arith.constant dense<0.0> : !t
    %g = linalg.matmul ins(%x, %up : !t, !t) outs(%zero : !t) -> !t
    %h = call @square(%g) : (!t) -> !t
    %y = linalg.matmul ins(%h, %down : !t, !t) outs(%zero : !t) -> !t
    return %y : !t
  }
  func.func @other(%x: !t, %up: !t, %down: !t) -> !t {
    %zero = arith.constant dense<0.0> : !t
    %g = linalg.matmul ins(%x, %up : !t, !t) outs(%zero : !t) -> !t
    %h = call @square(%g) : (!t) -> !t
    %y = linalg.matmul ins(%h, %down : !t, !t) outs(%zero : !t) -> !t
    return %y : !t
  }

  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %matmuls = transform.structured.match ops{["linalg.matmul"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %chosen = transform.structured.match attributes {sym_name = "chosen"} in %root
        : (!transform.any_op) -> !transform.any_op
    %block = transform.glu.fuse %chosen : (!transform.any_op) -> !transform.op<"glu.ffn">
    transform.glu.set_schedules %block to [#glu.gpu_schedule<[
        <warps [1, 1, 4], tokens = 8, units = 16, depth = 128, stages = 4>,
        <warps [1, 1, 4], tokens = 8, units = 16, depth = 128, stages = 4>]>]
        : !transform.op<"glu.ffn">

    // The matmuls that were fused have left their handle.
    %left = transform.num_associations %matmuls : (!transform.any_op) -> !transform.param<i64>
    // expected-remark @below {{2}}
    transform.debug.emit_param_as_remark %left : !transform.param<i64>
    transform.yield
  }
}

// -----

// A target that fusion erases is skipped.
// CHECK-NOT:   @square
// CHECK-LABEL: func @lone_matmul
// CHECK:         glu.gated_matmul
// CHECK-NOT:   @square
!t = tensor<8x8xf32>
module attributes {transform.with_named_sequence} {
  func.func @lone_matmul(%x: !t, %w: !t) -> !t {
    %zero = arith.constant dense<0.0> : !t
    %g = linalg.matmul ins(%x, %w : !t, !t) outs(%zero : !t) -> !t
    %h = call @square(%g) : (!t) -> !t
    return %h : !t
  }
  func.func private @square(%x: !t) -> !t {
    %y = arith.mulf %x, %x : !t
    return %y : !t
  }

  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["func.func"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %blocks = transform.glu.fuse %functions raise_matmuls : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}

// -----

!t = tensor<8x8xf32>
module attributes {transform.with_named_sequence} {
  func.func @too_few_tilings(%x: !t, %w: !t) -> !t {
    // expected-error @below {{has 2 projections, but a schedule has 1}}
    %y = glu.ffn %x : !t gate<in_out>(%w : !t) down<in_out>(%w : !t) outs(%x : !t) hidden {
    ^bb0(%g: f32):
      glu.yield %g : f32
    } -> !t
    return %y : !t
  }

  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %block = transform.glu.fuse %root : (!transform.any_op) -> !transform.any_op
    transform.glu.set_schedules %block to [#glu.schedule<block 8, [
        <outer, tokens = 2, vectors = 2, depth = 8, width = 32>]>] : !transform.any_op
    transform.yield
  }
}

// -----

// A mixture is a block too.
// CHECK-LABEL: func @mixture
// CHECK:         scf.forall
// CHECK:           glu.moe %{{.*}} : tensor<4x8xf32>
// CHECK-NEXT:        route(%{{.*}} : tensor<4x2xi32>, %{{.*}} : tensor<4x2xf32>)
// CHECK:             schedules [#glu.schedule<block 8,
!t = tensor<8x8xf32>
!stack = tensor<3x8x8xf32>
module attributes {transform.with_named_sequence} {
  func.func @mixture(%x: !t, %e: tensor<8x2xi32>, %s: tensor<8x2xf32>, %w: !stack) -> !t {
    %y = glu.moe %x : !t route(%e : tensor<8x2xi32>, %s : tensor<8x2xf32>)
        gate<in_out>(%w : !stack) down<in_out>(%w : !stack) outs(%x : !t) hidden {
    ^bb0(%g: f32):
      glu.yield %g : f32
    } -> !t
    return %y : !t
  }

  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %block = transform.glu.fuse %root : (!transform.any_op) -> !transform.op<"glu.moe">
    transform.glu.set_schedules %block to [#glu.schedule<block 8, [
        <outer, tokens = 2, vectors = 2, depth = 8, width = 32>,
        <outer, tokens = 2, vectors = 2, depth = 8, width = 32>]>] : !transform.op<"glu.moe">
    %tile, %loop = transform.structured.tile_using_forall %block num_threads [2]
        : (!transform.op<"glu.moe">) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}

// -----

// expected-note @below {{target op}}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    // expected-error @below {{expects glu.ffn, glu.gated_matmul or glu.moe, not builtin.module}}
    transform.glu.set_schedules %root to [] : !transform.any_op
    transform.yield
  }
}

// -----

module attributes {transform.with_named_sequence} {
  // expected-note @below {{target op}}
  %zero = arith.constant 0 : i32

  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %constant = transform.structured.match ops{["arith.constant"]} in %root
        : (!transform.any_op) -> !transform.any_op
    // expected-error @below {{expects a function or a module, not arith.constant}}
    %blocks = transform.glu.fuse %constant : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
