module {
  func.func @packed_with_bias(%arg0: tensor<2x?x576xf32>, %arg1: tensor<3072x576xf16>, %arg2: tensor<1536xf32>, %arg3: tensor<2x?x1536xf32>) -> tensor<2x?x1536xf32> {
    %0 = glu.gated_matmul %arg0 : tensor<2x?x576xf32>
        gate<out_in, first_half>(%arg1 : tensor<3072x576xf16>)
        value<out_in, second_half>(%arg1 : tensor<3072x576xf16>)
        outs(%arg3 : tensor<2x?x1536xf32>)
        hidden with(%arg2 : tensor<1536xf32> per_unit) {
    ^bb0(%gate: f32, %value: f32, %arg4: f32):
      %1 = arith.addf %gate, %arg4 : f32
      %2 = glu.swish %1 beta 1.500000e+00 : f32
      %3 = arith.mulf %2, %value : f32
      glu.yield %3 : f32
    } -> tensor<2x?x1536xf32>
    return %0 : tensor<2x?x1536xf32>
  }
  func.func @epilogue(%arg0: tensor<?x8xf32>, %arg1: tensor<8x?xf32>, %arg2: tensor<?x8xf32>, %arg3: f32) -> tensor<?x8xf32> {
    %0 = glu.ffn %arg0 : tensor<?x8xf32>
        gate<in_out, even>(%arg1 : tensor<8x?xf32>)
        value<in_out, odd>(%arg1 : tensor<8x?xf32>)
        down<in_out>(%arg2 : tensor<?x8xf32>)
        outs(%arg0 : tensor<?x8xf32>)
        hidden {
    ^bb0(%gate: f32, %value: f32):
      %1 = glu.gelu_tanh %gate : f32
      %2 = arith.mulf %1, %value : f32
      glu.yield %2 : f32
    } epilogue with(%arg0 : tensor<?x8xf32> per_element, %arg3 : f32 uniform) {
    ^bb0(%down: f32, %arg4: f32, %arg5: f32):
      %1 = math.fma %down, %arg5, %arg4 : f32
      glu.yield %1 : f32
    } -> tensor<?x8xf32>
    return %0 : tensor<?x8xf32>
  }
  func.func @scheduled_buffers(%arg0: memref<?x8xbf16>, %arg1: memref<2x4x16x2xbf16>, %arg2: memref<8x20xbf16>, %arg3: memref<?x8xbf16>) {
    glu.ffn %arg0 : memref<?x8xbf16>
        gate<panels of [8, 20]>(%arg1 : memref<2x4x16x2xbf16>)
        down<out_in>(%arg2 : memref<8x20xbf16>)
        outs(%arg3 : memref<?x8xbf16>)
        schedules [#glu.schedule<up_to 4, block 4, [<outer, tokens = 4, vectors = 2, depth = 64, width = 32>, <inner, tokens = 4, vectors = 4, depth = 64, width = 16>]>, #glu.schedule<block 64, [<outer, tokens = 8, vectors = 2, depth = 64, width = 32>, <staged, tokens = 8, vectors = 2, depth = 64, width = 32>]>]
        hidden {
    ^bb0(%gate: f32):
      %0 = glu.gelu %gate : f32
      %1 = arith.truncf %0 : f32 to bf16
      glu.yield %1 : bf16
    }
    return
  }
  func.func @quantized(%arg0: tensor<3x64xf32>, %arg1: tensor<32x8xi8>, %arg2: tensor<2x8xf16>, %arg3: tensor<5x4xi8>, %arg4: tensor<5x1xi8>, %arg5: tensor<5x1xf32>, %arg6: tensor<1x8x16x4xi8>, %arg7: tensor<3x5xf32>) -> tensor<3x5xf32> {
    %0 = glu.pack <in_out, odd as <ui4, [<scale, group = 32>], per_byte = 2, zero = 8>>(%arg1 : tensor<32x8xi8>) outs(%arg6 : tensor<1x8x16x4xi8>) -> tensor<1x8x16x4xi8>
    %1 = glu.ffn %arg0 : tensor<3x64xf32>
        gate<in_out, odd as <ui4, [<scale, group = 32>], per_byte = 2, zero = 8>>(%arg1 : tensor<32x8xi8>, %arg2 : tensor<2x8xf16>)
        value<panels of [64, 4] as <ui4, [], table = array<f32: 0.333333343, 1.000000e+00, 2.000000e+00, 3.000000e+00, 4.000000e+00, 5.000000e+00, 6.000000e+00, 7.000000e+00, 8.000000e+00, 9.000000e+00, 1.000000e+01, 1.100000e+01, 1.200000e+01, 1.300000e+01, 1.400000e+01, 1.500000e+01>>>(%0 : tensor<1x8x16x4xi8>)
        down<out_in as <si6, [<zero, is_unsigned = true>, <offset, group = 16>], result = bf16>>(%arg3 : tensor<5x4xi8>, %arg4 : tensor<5x1xi8>, %arg5 : tensor<5x1xf32>)
        outs(%arg7 : tensor<3x5xf32>)
        hidden {
    ^bb0(%gate: f32, %value: f32):
      %2 = arith.mulf %gate, %value : f32
      glu.yield %2 : f32
    } -> tensor<3x5xf32>
    return %1 : tensor<3x5xf32>
  }
  func.func @mixture(%arg0: tensor<2x?x8xbf16>, %arg1: tensor<2x?x3xi64>, %arg2: tensor<2x?x3xf32>, %arg3: tensor<4x12x8xbf16>, %arg4: tensor<4x6x8xi8>, %arg5: tensor<4x1x8xf16>, %arg6: tensor<4x8xf32>) -> tensor<2x?x8xbf16> {
    %0 = glu.moe %arg0 : tensor<2x?x8xbf16>
        route(%arg1 : tensor<2x?x3xi64>, %arg2 : tensor<2x?x3xf32>)
        gate<out_in, even>(%arg3 : tensor<4x12x8xbf16>)
        value<out_in, odd>(%arg3 : tensor<4x12x8xbf16>)
        down<in_out as <si8, [<scale>]>>(%arg4 : tensor<4x6x8xi8>, %arg5 : tensor<4x1x8xf16>)
        outs(%arg0 : tensor<2x?x8xbf16>)
        hidden with(%arg2 : tensor<2x?x3xf32> per_choice) {
    ^bb0(%gate: f32, %value: f32, %arg7: f32):
      %1 = math.fma %gate, %arg7, %value : f32
      glu.yield %1 : f32
    } epilogue with(%arg6 : tensor<4x8xf32> per_expert_unit) {
    ^bb0(%down: f32, %arg7: f32):
      %1 = arith.addf %down, %arg7 : f32
      glu.yield %1 : f32
    } -> tensor<2x?x8xbf16>
    return %0 : tensor<2x?x8xbf16>
  }
  func.func @mixture_of_buffers(%arg0: memref<8xf16>, %arg1: memref<?xi32>, %arg2: memref<?xf16>, %arg3: memref<4x8x8xf16>, %arg4: memref<4x1x8x16x1xf16>, %arg5: memref<8xf16>) {
    glu.pack <in_out>(%arg3 : memref<4x8x8xf16>) outs(%arg4 : memref<4x1x8x16x1xf16>)
    glu.moe %arg0 : memref<8xf16>
        route(%arg1 : memref<?xi32>, %arg2 : memref<?xf16>)
        gate<panels of [8, 8]>(%arg4 : memref<4x1x8x16x1xf16>)
        down<in_out>(%arg3 : memref<4x8x8xf16>)
        outs(%arg5 : memref<8xf16>)
        hidden {
    ^bb0(%gate: f32):
      glu.yield %gate : f32
    }
    return
  }
  func.func @compact(%arg0: tensor<4x8xbf16> {glu.name = "x"}, %arg1: tensor<20x8xbf16>, %arg2: tensor<1x5x32x2xbf16>, %arg3: tensor<4xf32>, %arg4: tensor<4x20xf32>) -> (tensor<4x20xf32>, index) {
    %0 = glu.pack <out_in>(%arg1 : tensor<20x8xbf16>) compact outs(%arg2 : tensor<1x5x32x2xbf16>) -> tensor<1x5x32x2xbf16>
    %1 = glu.gated_matmul %arg0 : tensor<4x8xbf16>
        gate<compact of [8, 20]>(%0 : tensor<1x5x32x2xbf16>)
        outs(%arg4 : tensor<4x20xf32>)
        schedules [#glu.schedule<block 8, [<outer, tokens = 4, vectors = 2, depth = 64, width = 32, prefetch = 64>]>] attributes {glu.int8_activations, glu.tuned_for_panels}
        hidden with(%arg3 : tensor<4xf32> per_token) {
    ^bb0(%gate: f32, %arg5: f32):
      %3 = glu.sigmoid %gate : f32
      %4 = arith.mulf %3, %arg5 : f32
      glu.yield %4 : f32
    } -> tensor<4x20xf32>
    %2 = glu.thread_count
    return %1, %2 : tensor<4x20xf32>, index
  }
  func.func @gpu_schedules(%arg0: tensor<?x256xf16>, %arg1: tensor<256x256xf16>) -> tensor<?x256xf16> {
    %0 = glu.ffn %arg0 : tensor<?x256xf16>
        gate<out_in>(%arg1 : tensor<256x256xf16>)
        down<out_in>(%arg1 : tensor<256x256xf16>)
        outs(%arg0 : tensor<?x256xf16>)
        schedules [#glu.gpu_schedule<up_to 8, [<warps [1, 1, 4], tokens = 8, units = 16, depth = 128, stages = 4>, <warps [1, 1, 4], tokens = 8, units = 16, depth = 128, stages = 4, split = 2>]>, #glu.gpu_schedule<[<cooperative, tokens = 128, units = 128, depth = 64, stages = 4, cluster = 2, fallback = <warps [2, 2, 1], tokens = 128, units = 64, depth = 32, stages = 4>>, <ping_pong, tokens = 64, units = 128, depth = 64, stages = 4, fallback = <warps [2, 2, 1], tokens = 128, units = 64, depth = 32, stages = 4>>]>]
        hidden {
    ^bb0(%gate: f32):
      %1 = glu.swish %gate : f32
      %2 = arith.truncf %1 : f32 to f16
      glu.yield %2 : f16
    } -> tensor<?x256xf16>
    return %0 : tensor<?x256xf16>
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%arg0: !transform.any_op {transform.readonly}) {
      %0 = transform.glu.fuse %arg0 : (!transform.any_op) -> !transform.any_op
      transform.glu.set_schedules %0 to [#glu.schedule<block 8, [<outer, tokens = 2, vectors = 2, depth = 8, width = 32>]>] : !transform.any_op
      transform.yield 
    }
  }
}
