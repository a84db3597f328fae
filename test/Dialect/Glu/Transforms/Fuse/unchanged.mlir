// Nothing here is a block, so even the dead and the repeated ops stay.

// RUN: glu-opt %s -o %t
// RUN: glu-opt %s --glu-fuse | diff - %t

!s = tensor<4x4xf32>

func.func private @activation(%x: !s) -> !s {
  %a = math.tanh %x : !s
  return %a : !s
}

func.func @one_matmul(%x: !s, %w: !s) -> !s {
  %zero = arith.constant dense<0.0> : !s
  %dead = arith.constant dense<0.0> : !s
  %g = linalg.matmul ins(%x, %w : !s, !s) outs(%zero : !s) -> !s
  %a = call @activation(%g) : (!s) -> !s
  return %a : !s
}

func.func @low_rank(%x: !s, %a: !s, %b: !s) -> !s {
  %zero = arith.constant dense<0.0> : !s
  %scale = arith.constant dense<2.0> : !s
  %p = linalg.matmul ins(%x, %a : !s, !s) outs(%zero : !s) -> !s
  %scaled = arith.mulf %p, %scale : !s
  %y = linalg.matmul ins(%scaled, %b : !s, !s) outs(%zero : !s) -> !s
  return %y : !s
}

func.func @sum_of_projections(%x: !s, %a: !s, %b: !s) -> !s {
  %zero = arith.constant dense<0.0> : !s
  %p = linalg.matmul ins(%x, %a : !s, !s) outs(%zero : !s) -> !s
  %q = linalg.matmul ins(%x, %b : !s, !s) outs(%zero : !s) -> !s
  %y = arith.addf %p, %q : !s
  return %y : !s
}

func.func @diagonal_quarters(%x: !s, %w: !s) -> tensor<2x2xf32> {
  %zero = arith.constant dense<0.0> : !s
  %p = linalg.matmul ins(%x, %w : !s, !s) outs(%zero : !s) -> !s
  %g = tensor.extract_slice %p[0, 0] [2, 2] [1, 1] : !s to tensor<2x2xf32>
  %v = tensor.extract_slice %p[2, 2] [2, 2] [1, 1] : !s to tensor<2x2xf32>
  %h = arith.mulf %g, %v : tensor<2x2xf32>
  return %h : tensor<2x2xf32>
}

func.func @some_of_the_tokens(%x: tensor<?x4xf32>, %w: !s, %c: tensor<?x4xf32>, %n: index) -> tensor<?x2xf32> {
  %p = linalg.matmul ins(%x, %w : tensor<?x4xf32>, !s) outs(%c : tensor<?x4xf32>) -> tensor<?x4xf32>
  %g = tensor.extract_slice %p[0, 0] [%n, 2] [1, 1] : tensor<?x4xf32> to tensor<?x2xf32>
  %v = tensor.extract_slice %p[0, 2] [%n, 2] [1, 1] : tensor<?x4xf32> to tensor<?x2xf32>
  %h = arith.mulf %g, %v : tensor<?x2xf32>
  return %h : tensor<?x2xf32>
}

func.func @negated_product(%x: !s, %a: !s, %b: !s) -> !s {
  %zero = arith.constant dense<0.0> : !s
  %g = linalg.generic {indexing_maps = [affine_map<(t, u, k) -> (t, k)>, affine_map<(t, u, k) -> (k, u)>, affine_map<(t, u, k) -> (t, u)>],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x, %a : !s, !s) outs(%zero : !s) {
  ^bb0(%l: f32, %r: f32, %sum: f32):
    %n = arith.negf %l : f32
    %p = arith.mulf %n, %r : f32
    %s = arith.addf %sum, %p : f32
    linalg.yield %s : f32
  } -> !s
  %v = linalg.matmul ins(%x, %b : !s, !s) outs(%zero : !s) -> !s
  %h = arith.mulf %g, %v : !s
  return %h : !s
}

func.func @strided_convolution(%x: tensor<1x4x8xf32>, %w: tensor<4x4x1xf32>) -> tensor<1x2x4xf32> {
  %zero = arith.constant dense<0.0> : tensor<1x4x4xf32>
  %p = linalg.conv_1d_ncw_fcw {strides = dense<2> : vector<1xi64>}
      ins(%x, %w : tensor<1x4x8xf32>, tensor<4x4x1xf32>) outs(%zero : tensor<1x4x4xf32>) -> tensor<1x4x4xf32>
  %g = tensor.extract_slice %p[0, 0, 0] [1, 2, 4] [1, 1, 1] : tensor<1x4x4xf32> to tensor<1x2x4xf32>
  %v = tensor.extract_slice %p[0, 2, 0] [1, 2, 4] [1, 1, 1] : tensor<1x4x4xf32> to tensor<1x2x4xf32>
  %h = arith.mulf %g, %v : tensor<1x2x4xf32>
  return %h : tensor<1x2x4xf32>
}

func.func private @checked(%x: !s, %ok: i1) -> !s {
  cf.assert %ok, "this must still run"
  %a = math.tanh %x : !s
  return %a : !s
}

func.func private @endless(%x: !s, %ok: i1) -> !s {
  %a = call @endless(%x, %ok) : (!s, i1) -> !s
  return %a : !s
}

func.func @opaque_calls(%x: !s, %w: !s, %ok: i1) -> !s {
  %zero = arith.constant dense<0.0> : !s
  %p = linalg.matmul ins(%x, %w : !s, !s) outs(%zero : !s) -> !s
  %a = call @checked(%p, %ok) : (!s, i1) -> !s
  %q = linalg.matmul ins(%a, %w : !s, !s) outs(%zero : !s) -> !s
  %b = call @endless(%q, %ok) : (!s, i1) -> !s
  %y = linalg.matmul ins(%b, %w : !s, !s) outs(%zero : !s) -> !s
  return %y : !s
}

func.func @buffers(%x: memref<4x4xf32>, %w: memref<4x4xf32>, %y: memref<4x4xf32>) {
  linalg.matmul ins(%x, %w : memref<4x4xf32>, memref<4x4xf32>) outs(%y : memref<4x4xf32>)
  return
}
