// np.maximum(x + bias, 0) + skip
module {
  // Each large input takes 128 MiB, so memory sets the pace.
  nv_tensor_ir.graph @bias_relu_residual(
      %x: tensor<8192x4096xf32> {nv_tensor_ir.alignment = 16},
      %bias: tensor<1x4096xf32> {nv_tensor_ir.alignment = 16},
      %skip: tensor<8192x4096xf32> {nv_tensor_ir.alignment = 16}) -> (tensor<8192x4096xf32> {nv_tensor_ir.alignment = 16}) {
    %rows = broadcast %bias : tensor<1x4096xf32> -> tensor<8192x4096xf32>
    %shifted = add %x, %rows : tensor<8192x4096xf32>
    %active = relu_fwd %shifted : tensor<8192x4096xf32>
    %y = add %active, %skip : tensor<8192x4096xf32>
    results %y : tensor<8192x4096xf32>
  }
}
