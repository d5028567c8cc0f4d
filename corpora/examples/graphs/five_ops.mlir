// np.maximum(np.abs(a * b + a) - b, 0)
module {
  // Each input takes 256 MiB, so memory sets the pace.
  nv_tensor_ir.graph @five_ops(%a: tensor<8192x8192xf32>, %b: tensor<8192x8192xf32>) -> (tensor<8192x8192xf32>) {
    %prod = mul %a, %b : tensor<8192x8192xf32>
    %sum = add %prod, %a : tensor<8192x8192xf32>
    %size = abs %sum : tensor<8192x8192xf32>
    %excess = sub %size, %b : tensor<8192x8192xf32>
    %y = relu_fwd %excess : tensor<8192x8192xf32>
    results %y : tensor<8192x8192xf32>
  }
}
