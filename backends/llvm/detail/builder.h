// A thin layer over LLVM's instruction builder. A value is a scalar or a vector, and an operation on both
// broadcasts the scalar, so that one piece of code serves a loop whether or not it is vectorized.
#pragma once

#include <llvm-c/Core.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "ir/core/type.h"

namespace tirproof::detail::cpu {

using Value = LLVMValueRef;
using LlvmType = LLVMTypeRef;

template <auto Dispose>
struct Disposer {
  void operator()(auto* handle) const { Dispose(handle); }
};
/// Owns a handle of LLVM's C interface.
template <typename Handle, auto Dispose>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Disposer<Dispose>>;

/// 0 for a scalar.
unsigned lanes_of(Value value);
LlvmType element_type(Value value);

class Builder {
public:
  explicit Builder(LLVMModuleRef module);

  LLVMBuilderRef raw() const { return builder_.get(); }
  LLVMModuleRef module() const { return module_; }

  LlvmType integer(int bits) const { return LLVMIntTypeInContext(context_, bits); }
  LlvmType f16() const { return LLVMHalfTypeInContext(context_); }
  LlvmType f32() const { return LLVMFloatTypeInContext(context_); }
  LlvmType f64() const { return LLVMDoubleTypeInContext(context_); }
  LlvmType pointer() const { return LLVMPointerTypeInContext(context_, 0); }
  LlvmType record(std::vector<LlvmType> fields) const;
  /// The 16-bit floats are held as the float32 of the same value.
  LlvmType in_register(Type type) const;
  /// The 16-bit floats are their bits, and a Bool is a byte.
  LlvmType in_memory(Type type) const;

  Value i32(std::int64_t value) const { return LLVMConstInt(integer(32), value, 1); }
  Value i64(std::int64_t value) const { return LLVMConstInt(integer(64), value, 1); }
  /// A scalar of `like`'s element type.
  static Value int_like(Value like, std::int64_t value);
  static Value float_like(Value like, double value);
  static Value int_vector(LlvmType element, const std::vector<std::int64_t>& values);

  /// Leaves a vector as it is, and so anything when `lanes` is 0.
  Value broadcast(Value value, unsigned lanes);
  Value op(LLVMOpcode opcode, Value a, Value b);
  Value compare(LLVMIntPredicate predicate, Value a, Value b);
  Value compare(LLVMRealPredicate predicate, Value a, Value b);
  Value select(Value condition, Value a, Value b);
  Value negate(Value condition) { return LLVMBuildNot(raw(), condition, ""); }
  Value convert(LLVMOpcode opcode, Value value, LlvmType element);
  Value resize(Value value, LlvmType element, bool is_signed);
  Value any_lane(Value mask);
  Value lane(Value value, unsigned index);
  /// A pick just past the last lane gives zero.
  Value shuffle(Value vector, const std::vector<std::int64_t>& picks);
  /// The vector of `make(0)`, `make(1)`...
  Value from_lanes(unsigned lanes, const std::function<Value(unsigned)>& make);

  Value intrinsic(std::string_view name, std::vector<LlvmType> overloads, std::vector<Value> args);
  /// An intrinsic whose operands and result have one type.
  Value elementwise(std::string_view name, std::vector<Value> args);
  Value call(Value callee, LlvmType result, std::vector<Value> args);
  /// Declares the C function if need be.
  Value call(const std::string& name, LlvmType result, std::vector<Value> args);

  Value offset(LlvmType element, Value address, Value index);
  Value load(LlvmType type, Value address, int alignment = 8);
  void store(Value value, Value address, int alignment = 8);
  /// In the current function's frame.
  Value stack_slot(LlvmType type, int alignment, const std::string& name);

  /// `body` gets the parameters and ends in a `return_value`. The builder then goes back to where it was.
  Value define(const std::string& name, std::vector<LlvmType> params,
               const std::function<void(Value function, const std::vector<Value>& params)>& body);
  void add_attribute(Value function, unsigned index, std::string_view name, std::uint64_t value = 0);
  void return_value(Value value) { LLVMBuildRet(raw(), value); }
  void branch(Value condition, const std::function<void()>& then_part,
              const std::function<void()>& else_part = {});
  /// A block apart from the flow, which `body` ends. The builder then goes back to where it was.
  LLVMBasicBlockRef aside(const char* name, const std::function<void()>& body);
  Value choose(Value condition, const std::function<Value()>& then_part,
               const std::function<Value()>& else_part);
  /// Returns the branch that repeats it.
  Value loop(const std::string& name, Value begin, Value end, bool is_signed,
             const std::function<void(Value)>& body);
  void keep_rolled(Value repeating_branch);

private:
  LLVMBasicBlockRef new_block(const char* name);
  LLVMBasicBlockRef current_block() const { return LLVMGetInsertBlock(raw()); }
  void enter(LLVMBasicBlockRef block) { LLVMPositionBuilderAtEnd(raw(), block); }

  LLVMModuleRef module_;
  LLVMContextRef context_;
  Owned<LLVMBuilderRef, LLVMDisposeBuilder> builder_;
};

std::vector<LlvmType> types_of(const std::vector<Value>& values);

}  // namespace tirproof::detail::cpu
