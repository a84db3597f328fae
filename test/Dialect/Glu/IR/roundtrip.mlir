// RUN: glu-opt %s | glu-opt | FileCheck %s
// RUN: glu-opt %s --mlir-print-op-generic | glu-opt | FileCheck %s
// RUN: glu-opt %s --emit-bytecode | glu-opt | FileCheck %s

// CHECK-LABEL: @packed_with_bias
// CHECK:      glu.gated_matmul %arg0 : tensor<2x?x576xf32>
// CHECK-NEXT:   gate<out_in, first_half>(%arg1 : tensor<3072x576xf16>)
// CHECK-NEXT:   value<out_in, second_half>(%arg1 : tensor<3072x576xf16>)
// CHECK-NEXT:   outs(%arg3 : tensor<2x?x1536xf32>)
// CHECK-NEXT:   hidden with(%arg2 : tensor<1536xf32> per_unit) {
// CHECK-NEXT: ^bb0(%gate: f32, %value: f32, %{{.*}}: f32):
// CHECK:        glu.swish %{{.*}} beta 1.5{{0*}}e+00 : f32
// CHECK:      } -> tensor<2x?x1536xf32>
func.func @packed_with_bias(%x: tensor<2x?x576xf32>, %w: tensor<3072x576xf16>,
    %b: tensor<1536xf32>, %init: tensor<2x?x1536xf32>) -> tensor<2x?x1536xf32> {
  %h = glu.gated_matmul %x : tensor<2x?x576xf32>
      gate<out_in, first_half>(%w : tensor<3072x576xf16>)
      value<out_in, second_half>(%w : tensor<3072x576xf16>)
      outs(%init : tensor<2x?x1536xf32>)
      hidden with(%b : tensor<1536xf32> per_unit) {
  ^bb0(%g: f32, %v: f32, %bias: f32):
    %biased = arith.addf %g, %bias : f32
    %a = glu.swish %biased beta 1.5 : f32
    %p = arith.mulf %a, %v : f32
    glu.yield %p : f32
  } -> tensor<2x?x1536xf32>
  return %h : tensor<2x?x1536xf32>
}

// CHECK-LABEL: @epilogue
// CHECK:        down<in_out>(%arg2 : tensor<?x8xf32>)
// CHECK:      } epilogue with(%arg0 : tensor<?x8xf32> per_element, %arg3 : f32 uniform) {
// CHECK-NEXT: ^bb0(%down: f32,
func.func @epilogue(%x: tensor<?x8xf32>, %w: tensor<8x?xf32>, %d: tensor<?x8xf32>,
    %scale: f32) -> tensor<?x8xf32> {
  %y = glu.ffn %x : tensor<?x8xf32>
      gate<in_out, even>(%w : tensor<8x?xf32>)
      value<in_out, odd>(%w : tensor<8x?xf32>)
      down<in_out>(%d : tensor<?x8xf32>)
      outs(%x : tensor<?x8xf32>)
      hidden {
  ^bb0(%g: f32, %v: f32):
    %a = glu.gelu_tanh %g : f32
    %p = arith.mulf %a, %v : f32
    glu.yield %p : f32
  } epilogue with(%x : tensor<?x8xf32> per_element, %scale : f32 uniform) {
  ^bb0(%sum: f32, %residual: f32, %s: f32):
    %r = math.fma %sum, %s, %residual : f32
    glu.yield %r : f32
  } -> tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}

// CHECK-LABEL: @scheduled_buffers
// CHECK:        gate<panels of [8, 20]>(%arg1 : memref<2x4x16x2xbf16>)
// CHECK-NEXT:   down<out_in>
// CHECK:        schedules [#glu.schedule<up_to 4, block 4, [<outer, tokens = 4, vectors = 2, depth = 64, width = 32>, <inner,
// CHECK-SAME:     #glu.schedule<block 64,
// CHECK-NOT:  epilogue
func.func @scheduled_buffers(%x: memref<?x8xbf16>, %w: memref<2x4x16x2xbf16>,
    %d: memref<8x20xbf16>, %y: memref<?x8xbf16>) {
  glu.ffn %x : memref<?x8xbf16>
      gate<panels of [8, 20]>(%w : memref<2x4x16x2xbf16>)
      down<out_in>(%d : memref<8x20xbf16>)
      outs(%y : memref<?x8xbf16>)
      schedules [
        #glu.schedule<up_to 4, block 4, [
          <outer, tokens = 4, vectors = 2, depth = 64, width = 32>,
          <inner, tokens = 4, vectors = 4, depth = 64, width = 16>]>,
        #glu.schedule<block 64, [
          <outer, tokens = 8, vectors = 2, depth = 64, width = 32>,
          <staged, tokens = 8, vectors = 2, depth = 64, width = 32>]>]
      hidden {
  ^bb0(%g: f32):
    %a = glu.gelu %g : f32
    %h = arith.truncf %a : f32 to bf16
    glu.yield %h : bf16
  }
  return
}

// CHECK-LABEL: @quantized
// CHECK:      glu.pack <in_out, odd as <ui4, [<scale, group = 32>], per_byte = 2, zero = 8>>(%arg1
// CHECK:      gate<in_out, odd as <ui4, [<scale, group = 32>], per_byte = 2, zero = 8>>(%arg1 : tensor<32x8xi8>, %arg2 : tensor<2x8xf16>)
// CHECK-NEXT: value<panels of [64, 4] as <ui4, [], table = array<f32: 0.333333343, 1.000000e+00,
// CHECK-NEXT: down<out_in as <si6, [<zero, is_unsigned = true>, <offset, group = 16>], result = bf16>>(%arg3 : tensor<5x4xi8>, %arg4 : tensor<5x1xi8>, %arg5 : tensor<5x1xf32>)
func.func @quantized(%x: tensor<3x64xf32>, %w: tensor<32x8xi8>, %s: tensor<2x8xf16>,
    %d: tensor<5x4xi8>, %z: tensor<5x1xi8>, %o: tensor<5x1xf32>,
    %init: tensor<1x8x16x4xi8>, %y: tensor<3x5xf32>) -> tensor<3x5xf32> {
  %p = glu.pack <in_out, odd as <ui4, [<scale, group = 32>], per_byte = 2, zero = 8>>
      (%w : tensor<32x8xi8>) outs(%init : tensor<1x8x16x4xi8>) -> tensor<1x8x16x4xi8>
  %0 = glu.ffn %x : tensor<3x64xf32>
      gate<in_out, odd as <ui4, [<scale, group = 32>], zero = 8, per_byte = 2>>
        (%w : tensor<32x8xi8>, %s : tensor<2x8xf16>)
      value<panels of [64, 4] as <ui4, [], table = array<f32:
          0.333333343, 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.>>>
        (%p : tensor<1x8x16x4xi8>)
      down<out_in as <si6, [<zero, is_unsigned = true>, <offset, group = 16>], result = bf16>>
        (%d : tensor<5x4xi8>, %z : tensor<5x1xi8>, %o : tensor<5x1xf32>)
      outs(%y : tensor<3x5xf32>) hidden {
  ^bb0(%g: f32, %v: f32):
    %h = arith.mulf %g, %v : f32
    glu.yield %h : f32
  } -> tensor<3x5xf32>
  return %0 : tensor<3x5xf32>
}

// CHECK-LABEL: @mixture
// CHECK:      glu.moe %arg0 : tensor<2x?x8xbf16>
// CHECK-NEXT:   route(%arg1 : tensor<2x?x3xi64>, %arg2 : tensor<2x?x3xf32>)
// CHECK-NEXT:   gate<out_in, even>(%arg3 : tensor<4x12x8xbf16>)
// CHECK-NEXT:   value<out_in, odd>(%arg3 : tensor<4x12x8xbf16>)
// CHECK-NEXT:   down<in_out as <si8, [<scale>]>>(%arg4 : tensor<4x6x8xi8>, %arg5 : tensor<4x1x8xf16>)
// CHECK-NEXT:   outs(%arg0 : tensor<2x?x8xbf16>)
// CHECK-NEXT:   hidden with(%arg2 : tensor<2x?x3xf32> per_choice) {
// CHECK-NEXT: ^bb0(%gate: f32, %value: f32, %{{.*}}: f32):
// CHECK:      } epilogue with(%arg6 : tensor<4x8xf32> per_expert_unit) {
// CHECK-NEXT: ^bb0(%down: f32,
// CHECK:      } -> tensor<2x?x8xbf16>
func.func @mixture(%x: tensor<2x?x8xbf16>, %e: tensor<2x?x3xi64>, %s: tensor<2x?x3xf32>,
    %w: tensor<4x12x8xbf16>, %d: tensor<4x6x8xi8>, %scale: tensor<4x1x8xf16>,
    %b: tensor<4x8xf32>) -> tensor<2x?x8xbf16> {
  %y = glu.moe %x : tensor<2x?x8xbf16> route(%e : tensor<2x?x3xi64>, %s : tensor<2x?x3xf32>)
      gate<out_in, even>(%w : tensor<4x12x8xbf16>) value<out_in, odd>(%w : tensor<4x12x8xbf16>)
      down<in_out as <si8, [<scale>]>>(%d : tensor<4x6x8xi8>, %scale : tensor<4x1x8xf16>)
      outs(%x : tensor<2x?x8xbf16>) hidden with(%s : tensor<2x?x3xf32> per_choice) {
  ^bb0(%g: f32, %v: f32, %share: f32):
    %h = math.fma %g, %share, %v : f32
    glu.yield %h : f32
  } epilogue with(%b : tensor<4x8xf32> per_expert_unit) {
  ^bb0(%sum: f32, %bias: f32):
    %r = arith.addf %sum, %bias : f32
    glu.yield %r : f32
  } -> tensor<2x?x8xbf16>
  return %y : tensor<2x?x8xbf16>
}

// The default epilogue of a mixture yields f32, whatever outs holds.
// CHECK-LABEL: @mixture_of_buffers
// CHECK:      glu.pack <in_out>(%arg3 : memref<4x8x8xf16>) outs(%arg4 : memref<4x1x8x16x1xf16>)
// CHECK:      glu.moe %arg0 : memref<8xf16>
// CHECK-NEXT:   route(%arg1 : memref<?xi32>, %arg2 : memref<?xf16>)
// CHECK-NEXT:   gate<panels of [8, 8]>(%arg4 : memref<4x1x8x16x1xf16>)
// CHECK-NEXT:   down<in_out>
// CHECK-NOT:  epilogue
func.func @mixture_of_buffers(%x: memref<8xf16>, %e: memref<?xi32>, %s: memref<?xf16>,
    %w: memref<4x8x8xf16>, %p: memref<4x1x8x16x1xf16>, %y: memref<8xf16>) {
  glu.pack <in_out>(%w : memref<4x8x8xf16>) outs(%p : memref<4x1x8x16x1xf16>)
  glu.moe %x : memref<8xf16> route(%e : memref<?xi32>, %s : memref<?xf16>)
      gate<panels of [8, 8]>(%p : memref<4x1x8x16x1xf16>) down<in_out>(%w : memref<4x8x8xf16>)
      outs(%y : memref<8xf16>) hidden {
  ^bb0(%g: f32):
    glu.yield %g : f32
  }
  return
}
