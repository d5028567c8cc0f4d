// The CPU back end's machine code, for reading.
#pragma once

#include "backends/llvm/cpu.h"

namespace tirproof {

/// What `emit_object` gives, in the syntax of the platform's assembler.
std::string emit_assembly(const Function& function, const CpuOptions& options = {});

}  // namespace tirproof
