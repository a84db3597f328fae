// There is a roofline only if it counts no more bytes than the arguments hold.

// RUN: glu-run %s --threads=1 --activations=int8 --benchmark=%t.json | FileCheck %s
// CHECK: % of the roofline

#q4_0 = #glu.quantization<ui4, [<scale, group = 32>], per_byte = 2, zero = 8>
!codes = tensor<1024x512xi8>
!scales = tensor<1024x32xf16>
!tokens = tensor<2x1024xf32>

func.func @main(%x: !tokens, %gate: !codes, %gate_scales: !scales,
                %value: !codes, %value_scales: !scales,
                %down: !codes, %down_scales: !scales) -> !tokens {
  %init = tensor.empty() : !tokens
  %y = glu.ffn %x : !tokens
      gate<out_in as #q4_0>(%gate : !codes, %gate_scales : !scales)
      value<out_in as #q4_0>(%value : !codes, %value_scales : !scales)
      down<out_in as #q4_0>(%down : !codes, %down_scales : !scales)
      outs(%init : !tokens) hidden {
  ^bb0(%g: f32, %v: f32):
    %h = arith.mulf %g, %v : f32
    glu.yield %h : f32
  } -> !tokens
  return %y : !tokens
}
