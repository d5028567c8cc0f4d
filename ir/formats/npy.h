// NumPy's .npy files. NumPy has no bfloat16, so it travels as float32.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "ir/core/tensor.h"

namespace tirproof {

/// Any byte order, and C or Fortran order. Throws an InputError that names the file and the cause.
Tensor read_npy(const std::filesystem::path& path);
/// As above for an array that must have `type`; a float32 one is rounded when bfloat16 is asked for.
Tensor read_npy(const std::filesystem::path& path, Type type);

/// `name` is for messages.
Tensor decode_npy(std::string_view bytes, const std::string& name = "<npy>");
std::string encode_npy(const Tensor& tensor);

}  // namespace tirproof
