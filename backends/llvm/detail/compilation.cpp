#include "backends/llvm/detail/compilation.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <algorithm>

#include "backends/llvm/detail/arithmetic.h"
#include "backends/llvm/detail/c_header.h"
#include "backends/llvm/detail/loop_passes.h"
#include "support/error.h"

namespace tirproof::detail::cpu {
namespace {

std::string take(char* message) {
  const Owned<char*, LLVMDisposeMessage> owner(message);
  return message == nullptr ? "" : message;
}

LLVMTargetMachineRef create_machine(const Target& target, Optimization optimization) {
  LLVMTargetRef family = nullptr;
  char* message = nullptr;
  if (LLVMGetTargetFromTriple(target.triple.c_str(), &family, &message) != 0)
    throw InternalError(take(message));
  const auto level = optimization == Optimization::Full ? LLVMCodeGenLevelAggressive : LLVMCodeGenLevelNone;
  return LLVMCreateTargetMachine(family, target.triple.c_str(), target.cpu.c_str(), target.features.c_str(),
                                 level, LLVMRelocPIC, LLVMCodeModelDefault);
}

void define_jit_entry(Builder& b, const Function& function, Value kernel) {
  b.define(kJitEntry, {b.pointer(), b.pointer(), b.pointer()}, [&](Value, const std::vector<Value>& params) {
    const auto item = [&](LlvmType type, Value array, std::int64_t index) {
      return b.load(type, b.offset(type, array, b.i64(index)));
    };
    std::vector<Value> args{params[0]};
    for (std::int64_t i = 0; i < std::ssize(function.params); ++i) {
      const Param& param = function.params[i];
      const Value address = item(b.pointer(), params[1], i);
      args.push_back(param.buffer
                         ? address
                         : from_memory(b, param.type(), b.load(b.in_memory(param.type()), address, 1)));
    }
    for (const Var& size : implicit_sizes(function)) {
      const std::int64_t index =
          std::ranges::find(function.sizes, size.node(), &Expr::node) - function.sizes.begin();
      args.push_back(emit_cast(b, Type::Int64, size.type(), item(b.integer(64), params[2], index)));
    }
    b.return_value(b.call(kernel, b.integer(32), args));
  });
}

void define_c_entry(Builder& b, const Function& function, Value kernel, bool takes_runner) {
  // How each scalar travels in C: a Bool as a byte, and a 16-bit float as a float.
  const auto passed_as = [](Type type) {
    return type == Type::Bool ? Type::UInt8 : is_float(type) && bits(type) == 16 ? Type::Float32 : type;
  };
  std::vector<Type> types(takes_runner ? 1 : 0, Type::Handle);
  for (const Param& param : params_and_sizes(function))
    types.push_back(param.buffer ? Type::Handle : param.type());
  std::vector<LlvmType> passed;
  passed.reserve(types.size());
  for (const Type type : types) passed.push_back(b.in_register(passed_as(type)));

  b.define(c_name(function) + (takes_runner ? "_parallel" : ""), passed,
           [&](Value, const std::vector<Value>& params) {
             std::vector<Value> args(takes_runner ? 0 : 1, LLVMConstNull(b.pointer()));
             for (std::size_t i = 0; i < types.size(); ++i)
               args.push_back(emit_cast(b, passed_as(types[i]), types[i], params[i]));
             b.return_value(b.call(kernel, b.integer(32), args));
           });
}

}  // namespace

void check(LLVMErrorRef error) {
  if (error == nullptr) return;
  const Owned<char*, LLVMDisposeErrorMessage> message(LLVMGetErrorMessage(error));
  throw InternalError(std::string("LLVM failed: ") + message.get());
}

Compilation::Compilation(const Function& function, const Target& target, const CpuOptions& options,
                         Entry entry)
    : context_(LLVMContextCreate()),
      module_(LLVMModuleCreateWithNameInContext("tirproof", context_.get())),
      machine_(create_machine(target, options.optimization)) {
  LLVMContextSetDiscardValueNames(context_.get(), entry == Entry::Jit ? 1 : 0);
  LLVMSetTarget(module_.get(), target.triple.c_str());
  const Owned<LLVMTargetDataRef, LLVMDisposeTargetData> layout(LLVMCreateTargetDataLayout(machine_.get()));
  LLVMSetModuleDataLayout(module_.get(), layout.get());

  Builder builder(module_.get());
  Emitter emitter(builder, target, function,
                  {.contract = options.contract, .declared_strides = entry == Entry::C});
  const Value kernel = emitter.emit_function(options.safety, [&](lower::IndexChecks checks, bool rare) {
    return loops_for_cpu(function, target, rare ? Optimization::Quick : options.optimization, checks);
  });
  written_ = emitter.written();
  requirements_ = emitter.requirements();
  if (entry == Entry::Jit) {
    define_jit_entry(builder, function, kernel);
  } else {
    if (std::ranges::count(requirements_.externs, c_name(function), &Requirements::Extern::text) != 0) {
      throw InputError("the function has the name of one that it calls: rename it", function.pos);
    }
    for (const bool takes_runner : {false, true}) define_c_entry(builder, function, kernel, takes_runner);
  }
  char* message = nullptr;
  const bool broken = LLVMVerifyModule(module_.get(), LLVMReturnStatusAction, &message) != 0;
  if (const std::string why = take(message); broken) throw InternalError("invalid LLVM IR: " + why);
  optimize(target, options.optimization);
}

void Compilation::optimize(const Target& target, Optimization optimization) {
  for (Value function = LLVMGetFirstFunction(module_.get()); function != nullptr;
       function = LLVMGetNextFunction(function)) {
    if (LLVMIsDeclaration(function) != 0) continue;
    LLVMAddTargetDependentFunctionAttr(function, "target-cpu", target.cpu.c_str());
    if (!target.features.empty())
      LLVMAddTargetDependentFunctionAttr(function, "target-features", target.features.c_str());
    LLVMAddTargetDependentFunctionAttr(function, "prefer-vector-width",
                                       std::to_string(target.vector_bits).c_str());
  }
  if (optimization == Optimization::Quick) return;
  const Owned<LLVMPassBuilderOptionsRef, LLVMDisposePassBuilderOptions> options(
      LLVMCreatePassBuilderOptions());
  check(LLVMRunPasses(module_.get(), "default<O3>", machine_.get(), options.get()));
}

std::string Compilation::text() const { return take(LLVMPrintModuleToString(module_.get())); }

MemoryBuffer Compilation::object(LLVMCodeGenFileType type) {
  char* message = nullptr;
  LLVMMemoryBufferRef buffer = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine_.get(), module_.get(), type, &message, &buffer) != 0) {
    throw InternalError("LLVM failed: " + take(message));
  }
  return MemoryBuffer(buffer);
}

}  // namespace tirproof::detail::cpu
