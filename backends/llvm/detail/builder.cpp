#include "backends/llvm/detail/builder.h"

#include <llvm-c/DebugInfo.h>

#include <algorithm>

namespace tirproof::detail::cpu {
namespace {

LlvmType shaped_like(Value value, LlvmType element) {
  const unsigned lanes = lanes_of(value);
  return lanes == 0 ? element : LLVMVectorType(element, lanes);
}

}  // namespace

unsigned lanes_of(Value value) {
  const LlvmType type = LLVMTypeOf(value);
  return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetVectorSize(type) : 0;
}

LlvmType element_type(Value value) {
  return lanes_of(value) == 0 ? LLVMTypeOf(value) : LLVMGetElementType(LLVMTypeOf(value));
}

std::vector<LlvmType> types_of(const std::vector<Value>& values) {
  std::vector<LlvmType> types(values.size());
  std::ranges::transform(values, types.begin(), LLVMTypeOf);
  return types;
}

Builder::Builder(LLVMModuleRef module)
    : module_(module),
      context_(LLVMGetModuleContext(module)),
      builder_(LLVMCreateBuilderInContext(context_)) {}

LlvmType Builder::record(std::vector<LlvmType> fields) const {
  return LLVMStructTypeInContext(context_, fields.data(), fields.size(), 0);
}

LlvmType Builder::in_register(Type type) const {
  if (type == Type::Void) return LLVMVoidTypeInContext(context_);
  if (type == Type::Handle) return pointer();
  if (is_float(type)) return type == Type::Float64 ? f64() : f32();
  return integer(bits(type));
}

LlvmType Builder::in_memory(Type type) const {
  return bits(type) <= 16 ? integer(8 * bytes(type)) : in_register(type);
}

Value Builder::int_like(Value like, std::int64_t value) {
  const LlvmType type = element_type(like);
  const unsigned unused = 64 - LLVMGetIntTypeWidth(type);
  return LLVMConstInt(type, static_cast<std::uint64_t>(value) << unused >> unused, 0);
}

Value Builder::float_like(Value like, double value) { return LLVMConstReal(element_type(like), value); }

Value Builder::int_vector(LlvmType element, const std::vector<std::int64_t>& values) {
  std::vector<Value> items;
  items.reserve(values.size());
  for (const std::int64_t value : values) items.push_back(LLVMConstInt(element, value, 1));
  return LLVMConstVector(items.data(), items.size());
}

Value Builder::broadcast(Value value, unsigned lanes) {
  if (lanes == 0 || lanes_of(value) != 0) return value;
  const Value empty = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(value), lanes));
  return shuffle(LLVMBuildInsertElement(raw(), empty, value, i32(0), ""), std::vector<std::int64_t>(lanes));
}

Value Builder::op(LLVMOpcode opcode, Value a, Value b) {
  a = broadcast(a, lanes_of(b));
  return LLVMBuildBinOp(raw(), opcode, a, broadcast(b, lanes_of(a)), "");
}

Value Builder::compare(LLVMIntPredicate predicate, Value a, Value b) {
  a = broadcast(a, lanes_of(b));
  return LLVMBuildICmp(raw(), predicate, a, broadcast(b, lanes_of(a)), "");
}

Value Builder::compare(LLVMRealPredicate predicate, Value a, Value b) {
  a = broadcast(a, lanes_of(b));
  return LLVMBuildFCmp(raw(), predicate, a, broadcast(b, lanes_of(a)), "");
}

Value Builder::select(Value condition, Value a, Value b) {
  a = broadcast(a, std::max(lanes_of(condition), lanes_of(b)));
  return LLVMBuildSelect(raw(), condition, a, broadcast(b, lanes_of(a)), "");
}

Value Builder::convert(LLVMOpcode opcode, Value value, LlvmType element) {
  return LLVMBuildCast(raw(), opcode, value, shaped_like(value, element), "");
}

Value Builder::resize(Value value, LlvmType element, bool is_signed) {
  return LLVMBuildIntCast2(raw(), value, shaped_like(value, element), is_signed ? 1 : 0, "");
}

Value Builder::any_lane(Value mask) {
  const Value packed = LLVMBuildBitCast(raw(), mask, integer(static_cast<int>(lanes_of(mask))), "");
  return LLVMBuildIsNotNull(raw(), packed, "");
}

Value Builder::lane(Value value, unsigned index) {
  return lanes_of(value) == 0 ? value : LLVMBuildExtractElement(raw(), value, i32(index), "");
}

Value Builder::shuffle(Value vector, const std::vector<std::int64_t>& picks) {
  return LLVMBuildShuffleVector(raw(), vector, LLVMConstNull(LLVMTypeOf(vector)),
                                int_vector(integer(32), picks), "");
}

Value Builder::from_lanes(unsigned lanes, const std::function<Value(unsigned)>& make) {
  Value vector = nullptr;
  for (unsigned i = 0; i < lanes; ++i) {
    const Value item = make(i);
    if (i == 0) vector = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(item), lanes));
    vector = LLVMBuildInsertElement(raw(), vector, item, i32(i), "");
  }
  return vector;
}

Value Builder::intrinsic(std::string_view name, std::vector<LlvmType> overloads, std::vector<Value> args) {
  const unsigned id = LLVMLookupIntrinsicID(name.data(), name.size());
  const Value callee = LLVMGetIntrinsicDeclaration(module_, id, overloads.data(), overloads.size());
  return LLVMBuildCall2(raw(), LLVMGlobalGetValueType(callee), callee, args.data(), args.size(), "");
}

Value Builder::elementwise(std::string_view name, std::vector<Value> args) {
  unsigned lanes = 0;
  for (const Value arg : args) lanes = std::max(lanes, lanes_of(arg));
  for (Value& arg : args) arg = broadcast(arg, lanes);
  return intrinsic(name, {LLVMTypeOf(args[0])}, args);
}

Value Builder::call(Value callee, LlvmType result, std::vector<Value> args) {
  std::vector<LlvmType> params = types_of(args);
  const LlvmType type = LLVMFunctionType(result, params.data(), params.size(), 0);
  return LLVMBuildCall2(raw(), type, callee, args.data(), args.size(), "");
}

Value Builder::call(const std::string& name, LlvmType result, std::vector<Value> args) {
  Value callee = LLVMGetNamedFunction(module_, name.c_str());
  if (callee == nullptr) {
    std::vector<LlvmType> params = types_of(args);
    callee =
        LLVMAddFunction(module_, name.c_str(), LLVMFunctionType(result, params.data(), params.size(), 0));
  }
  return call(callee, result, std::move(args));
}

// Not `inbounds`: under a mask, or before a constant is added, an address may lie outside its buffer.
Value Builder::offset(LlvmType element, Value address, Value index) {
  if (LLVMIsConstant(index) != 0 && LLVMIsNull(index) != 0 && lanes_of(index) == 0) return address;
  return LLVMBuildGEP2(raw(), element, address, &index, 1, "");
}

Value Builder::load(LlvmType type, Value address, int alignment) {
  const Value value = LLVMBuildLoad2(raw(), type, address, "");
  LLVMSetAlignment(value, alignment);
  return value;
}

void Builder::store(Value value, Value address, int alignment) {
  LLVMSetAlignment(LLVMBuildStore(raw(), value, address), alignment);
}

Value Builder::stack_slot(LlvmType type, int alignment, const std::string& name) {
  const LLVMBasicBlockRef here = current_block();
  const LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(here));
  LLVMPositionBuilder(raw(), entry, LLVMGetFirstInstruction(entry));
  const Value slot = LLVMBuildAlloca(raw(), type, name.c_str());
  LLVMSetAlignment(slot, alignment);
  enter(here);
  return slot;
}

Value Builder::define(const std::string& name, std::vector<LlvmType> params,
                      const std::function<void(Value, const std::vector<Value>&)>& body) {
  const LLVMBasicBlockRef here = current_block();
  const Value function =
      LLVMAddFunction(module_, name.c_str(), LLVMFunctionType(integer(32), params.data(), params.size(), 0));
  add_attribute(function, LLVMAttributeFunctionIndex, "nounwind");
  enter(LLVMAppendBasicBlockInContext(context_, function, "entry"));
  std::vector<Value> values(params.size());
  if (!values.empty()) LLVMGetParams(function, values.data());
  body(function, values);
  if (here != nullptr) enter(here);
  return function;
}

void Builder::add_attribute(Value function, unsigned index, std::string_view name, std::uint64_t value) {
  const unsigned kind = LLVMGetEnumAttributeKindForName(name.data(), name.size());
  LLVMAddAttributeAtIndex(function, index, LLVMCreateEnumAttribute(context_, kind, value));
}

LLVMBasicBlockRef Builder::new_block(const char* name) {
  return LLVMAppendBasicBlockInContext(context_, LLVMGetBasicBlockParent(current_block()), name);
}

void Builder::branch(Value condition, const std::function<void()>& then_part,
                     const std::function<void()>& else_part) {
  const LLVMBasicBlockRef then_block = new_block("then");
  const LLVMBasicBlockRef else_block = else_part ? new_block("else") : nullptr;
  const LLVMBasicBlockRef after = new_block("endif");
  LLVMBuildCondBr(raw(), condition, then_block, else_part ? else_block : after);
  const auto fill = [&](LLVMBasicBlockRef block, const std::function<void()>& part) {
    enter(block);
    part();
    if (LLVMGetBasicBlockTerminator(current_block()) == nullptr) LLVMBuildBr(raw(), after);
  };
  fill(then_block, then_part);
  if (else_part) fill(else_block, else_part);
  LLVMMoveBasicBlockAfter(after, current_block());
  enter(after);
}

LLVMBasicBlockRef Builder::aside(const char* name, const std::function<void()>& body) {
  const LLVMBasicBlockRef here = current_block();
  const LLVMBasicBlockRef block = new_block(name);
  enter(block);
  body();
  enter(here);
  return block;
}

Value Builder::choose(Value condition, const std::function<Value()>& then_part,
                      const std::function<Value()>& else_part) {
  Value values[2] = {};
  LLVMBasicBlockRef ends[2] = {};
  const auto arm = [&](int which, const std::function<Value()>& part) {
    values[which] = part();
    ends[which] = current_block();
  };
  branch(condition, [&] { arm(0, then_part); }, [&] { arm(1, else_part); });
  const LLVMBasicBlockRef after = current_block();
  for (const int which : {0, 1}) {
    LLVMPositionBuilderBefore(raw(), LLVMGetBasicBlockTerminator(ends[which]));
    values[which] = broadcast(values[which], lanes_of(values[1 - which]));
  }
  enter(after);
  const Value merged = LLVMBuildPhi(raw(), LLVMTypeOf(values[0]), "");
  LLVMAddIncoming(merged, values, ends, 2);
  return merged;
}

Value Builder::loop(const std::string& name, Value begin, Value end, bool is_signed,
                    const std::function<void(Value)>& body) {
  const LLVMIntPredicate less = is_signed ? LLVMIntSLT : LLVMIntULT;
  const LLVMBasicBlockRef before = current_block();
  const LLVMBasicBlockRef head = new_block("loop");
  const LLVMBasicBlockRef after = new_block("endloop");
  LLVMBuildCondBr(raw(), compare(less, begin, end), head, after);
  enter(head);
  const Value index = LLVMBuildPhi(raw(), LLVMTypeOf(begin), name.c_str());
  body(index);
  const Value next = (is_signed ? LLVMBuildNSWAdd : LLVMBuildNUWAdd)(raw(), index, int_like(index, 1), "");
  const Value repeat = LLVMBuildCondBr(raw(), compare(less, next, end), head, after);
  Value values[] = {begin, next};
  LLVMBasicBlockRef sources[] = {before, current_block()};
  LLVMAddIncoming(index, values, sources, 2);
  LLVMMoveBasicBlockAfter(after, current_block());
  enter(after);
  return repeat;
}

void Builder::keep_rolled(Value repeating_branch) {
  constexpr std::string_view kKind = "llvm.loop";
  constexpr std::string_view kOption = "llvm.loop.unroll.disable";
  const LLVMContextRef context = LLVMGetTypeContext(pointer());
  LLVMMetadataRef option = LLVMMDStringInContext2(context, kOption.data(), kOption.size());
  // A loop's node begins with itself.
  LLVMMetadataRef items[] = {LLVMTemporaryMDNode(context, nullptr, 0),
                             LLVMMDNodeInContext2(context, &option, 1)};
  const LLVMMetadataRef node = LLVMMDNodeInContext2(context, items, 2);
  LLVMMetadataReplaceAllUsesWith(items[0], node);
  LLVMSetMetadata(repeating_branch, LLVMGetMDKindIDInContext(context, kKind.data(), kKind.size()),
                  LLVMMetadataAsValue(context, node));
}

}  // namespace tirproof::detail::cpu
