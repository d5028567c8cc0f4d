#include "backends/llvm/cpu.h"
