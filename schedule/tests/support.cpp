#include "schedule/tests/support.h"

#include <fmt/format.h>

#include "ir/arith/arith.h"

namespace tirproof::test {
namespace {

std::string extent_text(const Expr& extent, const Function& function) {
  if (extent.as_int()) return to_string(extent);
  std::string text;
  for (const int size : {1, 37, 130}) {
    Substitution values;
    for (const Var& var : free_vars(extent)) values[var] = size % 2;
    for (const Var& var : function.sizes) values[var] = size;
    text += (text.empty() ? "" : "/") + to_string(detail::Arith().simplify(substitute(extent, values)));
  }
  return text;
}

std::string outline_inside(const Stmt& stmt, const Function& function) {
  constexpr std::string_view kKinds[] = {"", "parallel ", "vectorized ", "unrolled ", " "};
  std::string text;
  for (const Stmt& child : children(stmt)) {
    std::string part = outline_inside(child, function);
    if (const auto* block = child.as<Block>()) {
      part = part.empty() ? block->name : fmt::format("{} {{ {} }}", block->name, part);
    } else if (const auto* loop = child.as<For>()) {
      part = fmt::format("{}{}{} {{ {} }}", loop->thread, kKinds[static_cast<int>(loop->kind)],
                         extent_text(loop->extent, function), part);
    }
    text += (text.empty() || part.empty() ? "" : " ") + part;
  }
  return text;
}

}  // namespace

const std::string_view kMatmulRelu = R"(
@T.prim_func
def main(A: T.Buffer((12, 8)), B: T.Buffer((8, 16)), C: T.Buffer((12, 16))):
    Y = T.alloc_buffer((12, 16))
    for i, j, k in T.grid(12, 16, 8):
        with T.block("Y"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                Y[vi, vj] = T.float32(0)
            Y[vi, vj] = Y[vi, vj] + A[vi, vk] * B[vk, vj]
    for i, j in T.grid(12, 16):
        with T.block("C"):
            vi, vj = T.axis.remap("SS", [i, j])
            C[vi, vj] = T.max(Y[vi, vj], T.float32(0))
)";

Module module_at(const std::filesystem::path& file) { return read_tvmscript(source_from_file(file)); }

Schedule scheduled(std::string_view program, std::string_view script, const Intrinsics& intrinsics) {
  Schedule schedule(read_tvmscript(program));
  for (const auto& intrinsic : intrinsics) schedule.add_intrinsic(intrinsic);
  apply_script(schedule, source_from_text(script, "schedule.py"));
  return schedule;
}

Schedule unscheduled_case(const std::filesystem::path& folder) {
  Schedule schedule(module_at(folder / "before.py"));
  if (exists(folder / "intrinsic.py")) {
    for (const auto& intrinsic : read_intrinsics(source_from_file(folder / "intrinsic.py")))
      schedule.add_intrinsic(intrinsic);
  }
  return schedule;
}

Schedule replayed_case(const std::filesystem::path& folder) {
  Schedule schedule = unscheduled_case(folder);
  apply_script(schedule, source_from_file(folder / "schedule.py"));
  return schedule;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  ADD_FAILURE() << "nothing was refused";
  return {};
}

std::string refusal(std::string_view program, std::string_view script, const Intrinsics& intrinsics) {
  return error_of([&] { scheduled(program, script, intrinsics); });
}

std::string outline(const Function& function) { return outline_inside(function.body, function); }

Prover& shared_prover() {
  static Prover prover;
  return prover;
}

testing::AssertionResult is_proved(const Proof& proof) {
  if (proof.outcome() == Outcome::Proved) return testing::AssertionSuccess();
  return testing::AssertionFailure() << to_text(proof);
}

testing::AssertionResult is_proved(const Schedule& schedule, const Intrinsics& intrinsics) {
  ProofOptions options;
  options.intrinsics = intrinsics;
  testing::AssertionResult result = is_proved(prove_schedule(shared_prover(), schedule, options));
  if (!result) result << print_tvmscript(schedule.module());
  return result;
}

}  // namespace tirproof::test
