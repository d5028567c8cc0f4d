#include "harness/tvm/lowering_faults.h"

#include <algorithm>
#include <array>
#include <regex>

#include "ir/core/visit.h"
#include "ir/formats/tvmscript.h"
#include "schedule/analysis/tree.h"

namespace tirproof::detail {
namespace {

/// These give no construct its meaning, so whatever they change in a result is a fault of their own.
constexpr std::array<std::string_view, 10> kOptimisations = {
    "StmtSimplify", "NarrowDataType", "LoopPartition",           "StorageRewrite",    "InsertHoistIfThenElse",
    "RemoveNoOp",   "UnrollLoop",     "RenormalizeSplitPattern", "CommonSubexprElim", "LLVM"};

bool any_store(const Function& function, const auto& test) {
  bool found = false;
  visit(function.body,
        [&](const Stmt& stmt) { found = found || (stmt.as<Store>() != nullptr && test(*stmt.as<Store>())); });
  return found;
}

// No build can leave this pass out, so it is known by what it writes.
bool divides_by_a_negative(const FaultyPass& faulty, const Function& program) {
  static const std::regex division(R"((//|%) (T\.int64\()?-\d)");
  const bool may_be_flattening =
      faulty.fault ? faulty.pass == "FlattenBuffer" : faulty.pass != "VectorizeLoop";
  return may_be_flattening && std::regex_search(faulty.flattened, division) &&
         !std::regex_search(print_tvmscript(program), division);
}

bool maps_one_intermediate_to_another(const FaultyPass& faulty, const Function& program) {
  return faulty.pass == "StorageRewrite" && any_store(program, [&](const Store& store) {
           return !sched::is_parameter(program, store.buffer) && any_node(store.value, [&](const Expr& node) {
             return node.op() == Op::Load && node.buffer() != store.buffer &&
                    !sched::is_parameter(program, node.buffer());
           });
         });
}

bool adds_and_subtracts_floats(const FaultyPass& faulty, const Function& program) {
  const auto is_float_op = [](const Expr& node, Op op) { return node.op() == op && is_float(node.type()); };
  const auto mixes = [&](const Expr& node) {
    return std::ranges::any_of(node.args(), [&](const Expr& operand) {
      return (is_float_op(node, Op::Sub) && is_float_op(operand, Op::Add)) ||
             (is_float_op(node, Op::Add) && is_float_op(operand, Op::Sub));
    });
  };
  return faulty.pass == "StmtSimplify" &&
         any_store(program, [&](const Store& store) { return any_node(store.value, mixes); });
}

struct KnownFault {
  /// Its example is the folder of this name in corpora/tvm-faults.
  const char* name;
  const char* pass;
  const char* summary;
  bool (*matches)(const FaultyPass& faulty, const Function& program);
};

constexpr std::array kKnownFaults = {
    KnownFault{
        "reversed-index-divided", "FlattenBuffer",
        "FlattenBuffer drops the constant of a reversed index that is divided, so (7 - i) % 4 becomes -i % 4",
        divides_by_a_negative},
    KnownFault{"input-overwritten-in-place", "StorageRewrite",
               "StorageRewrite computes one intermediate in place of another, though a later iteration reads "
               "the old element again",
               maps_one_intermediate_to_another},
    KnownFault{"float-terms-cancelled", "StmtSimplify",
               "StmtSimplify treats floats as reals, so (x + c) - c becomes x and is not rounded",
               adds_and_subtracts_floats}};

}  // namespace

std::optional<LoweringFault> known_lowering_fault(const FaultyPass& faulty, const Function& program) {
  // An annotation may ask any pass for another meaning.
  if (faulty.needs_annotations) return std::nullopt;
  for (const KnownFault& known : kKnownFaults) {
    if (known.matches(faulty, program)) return LoweringFault{known.name, known.pass, known.summary};
  }
  if (std::ranges::count(kOptimisations, faulty.pass) == 0) return std::nullopt;
  return LoweringFault{"unlisted-in-" + faulty.pass, faulty.pass,
                       "an optimisation changes the result, in a way that is not yet listed"};
}

}  // namespace tirproof::detail
