// np.maximum(a.astype(np.float32) @ b.astype(np.float32), 0)
module {
  // Large enough that the tensor cores set the pace.
  nv_tensor_ir.graph @matmul_relu(
      %a: tensor<4096x4096xf16> {nv_tensor_ir.alignment = 16},
      %b: tensor<4096x4096xf16> {nv_tensor_ir.alignment = 16}) -> (tensor<4096x4096xf32> {nv_tensor_ir.alignment = 16})
      attributes {tile_size = array<i32: 128, 128>} {
    %product = matmul(%a, %b) : (tensor<4096x4096xf16>, tensor<4096x4096xf16>) -> tensor<4096x4096xf32>
    %y = relu_fwd %product : tensor<4096x4096xf32>
    results %y : tensor<4096x4096xf32>
  }
}
