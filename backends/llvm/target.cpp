// The one file that needs LLVM's C++ interface: the C one cannot say what a CPU is capable of.
#include "backends/llvm/target.h"

#include <fmt/format.h>
#include <llvm-c/Target.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/TargetParser/Host.h>

#include <memory>
#include <mutex>

#include "support/error.h"

namespace tirproof::detail::cpu {
namespace {

void register_targets() {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  });
}

/// Those in which the host differs from others of its name. A short list is quicker for LLVM to parse.
std::string host_features(const llvm::MCSubtargetInfo& namesake) {
  const auto host = llvm::sys::getHostCPUFeatures();
  std::vector<std::string> features;
  for (const llvm::SubtargetFeatureKV& feature : namesake.getAllProcessorFeatures()) {
    const auto found = host.find(feature.Key);
    if (found == host.end() || found->second == namesake.hasFeature(feature.Value)) continue;
    features.push_back(fmt::format("{}{}", found->second ? '+' : '-', feature.Key));
  }
  return fmt::format("{}", fmt::join(features, ","));
}

// Only the extensions that a compiler picks for arithmetic matter; a virtual machine often hides others.
std::string feature_that_host_lacks(const llvm::MCSubtargetInfo& cpu) {
  const auto host = llvm::sys::getHostCPUFeatures();
  for (const llvm::SubtargetFeatureKV& feature : cpu.getAllProcessorFeatures()) {
    const llvm::StringRef name = feature.Key;
    const bool matters = name.starts_with("avx") || name.starts_with("fma") || name.starts_with("sse") ||
                         name.starts_with("bmi") || name.starts_with("sve") || name == "xop";
    if (matters && cpu.hasFeature(feature.Value) && !host.lookup(name)) return name.str();
  }
  return {};
}

Target describe_target(const CpuOptions& options) {
  register_targets();
  const llvm::Triple host(llvm::sys::getProcessTriple());
  const llvm::Triple triple =
      options.triple.empty() ? host : llvm::Triple(llvm::Triple::normalize(options.triple));
  const bool is_x86 = triple.getArch() == llvm::Triple::x86_64;
  std::string error;
  const llvm::Target* family = llvm::TargetRegistry::lookupTarget(triple.str(), error);
  if (family == nullptr || (!is_x86 && triple.getArch() != llvm::Triple::aarch64) ||
      !triple.isOSBinFormatELF()) {
    throw InputError(fmt::format("cannot generate code for `{}`: try x86_64-linux-gnu or aarch64-linux-gnu",
                                 options.triple));
  }

  Target target{.triple = triple.str(), .cpu = options.cpu};
  const auto describe = [&](const std::string& cpu, const std::string& features) {
    return std::unique_ptr<llvm::MCSubtargetInfo>(
        family->createMCSubtargetInfo(target.triple, cpu, features));
  };
  const bool native = triple.getArch() == host.getArch();
  const bool host_cpu = native && (target.cpu.empty() || target.cpu == "native");
  if (host_cpu) {
    target.cpu = llvm::sys::getHostCPUName().str();
    target.features = host_features(*describe(target.cpu, ""));
  } else if (target.cpu.empty()) {
    target.cpu = is_x86 ? "x86-64" : "generic";
  }
  const bool known = host_cpu || describe("", "")->isCPUStringValid(target.cpu);
  const auto cpu = known ? describe(target.cpu, target.features) : nullptr;
  if (!cpu || (is_x86 && !cpu->checkFeatures("+64bit"))) {
    throw InputError(fmt::format("LLVM knows no 64-bit CPU `{}` for {}: try {}", target.cpu, target.triple,
                                 is_x86 ? "x86-64-v3 (AVX2), x86-64-v4 (AVX-512), znver4 or sapphirerapids"
                                        : "generic, neoverse-n1 or neoverse-v2"));
  }

  if (is_x86) {
    // On most CPUs these instructions are slower than the scalar accesses that LLVM would replace by them.
    target.features +=
        fmt::format("{}+prefer-no-gather,+prefer-no-scatter", target.features.empty() ? "" : ",");
    target.cheap_masks = cpu->checkFeatures("+avx512vl");
    target.vector_bits = cpu->checkFeatures("+avx512f") ? 512 : cpu->checkFeatures("+avx") ? 256 : 128;
    target.vector_registers = target.vector_bits == 512 ? 32 : 16;
    target.vnni = cpu->checkFeatures(target.vector_bits == 512 ? "+avx512vnni,+avx512vl" : "+avxvnni");
    target.bfloat16_dot = cpu->checkFeatures("+avx512bf16,+avx512vl");
    target.pmaddwd_bits = cpu->checkFeatures("+avx512bw") ? 512 : cpu->checkFeatures("+avx2") ? 256 : 128;
  } else {
    target.arm_dot = cpu->checkFeatures("+dotprod");
  }
  if (!native) {
    target.foreign = fmt::format("it is {}, not {}", host.str(), target.triple);
  } else if (const std::string missing = host_cpu ? "" : feature_that_host_lacks(*cpu); !missing.empty()) {
    target.foreign = fmt::format("it lacks {}, which {} has", missing, target.cpu);
  }
  return target;
}

}  // namespace

Target find_target(const CpuOptions& options) {
  if (!options.cpu.empty() || !options.triple.empty()) return describe_target(options);
  // Asking the CPU is slow in a virtual machine.
  static const Target host = describe_target({});
  return host;
}

std::string llvm_version() { return LLVM_VERSION_STRING; }

}  // namespace tirproof::detail::cpu
