// Machine code from Tile bytecode, made by NVIDIA's `tileiras`. It needs no device or driver.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "backends/tile/program.h"

namespace tirproof {

/// $TIRPROOF_TILEIRAS if that is set; else the first on the path, in what `./dev` installs, in the active
/// conda or Python environment, or in the CUDA Toolkit.
std::optional<std::filesystem::path> find_tile_assembler();

/// `arch` is such as "sm_100". Throws CudaUnavailable (backends/runtime/cuda_device.h) without the assembler,
/// and InputError if it does not know the architecture.
std::string assemble_tile(const TileProgram& program, const std::string& arch);

}  // namespace tirproof
