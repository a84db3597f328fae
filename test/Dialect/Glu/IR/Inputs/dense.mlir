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
