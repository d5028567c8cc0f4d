#include "harness/check/detail/functions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <future>

#include "harness/check/detail/callees.h"
#include "ir/core/visit.h"
#include "ir/gpu/scope.h"
#include "support/add_new.h"
#include "support/deadline.h"
#include "verify/assumptions.h"

namespace tirproof::detail::check {
namespace {

bool has_param(const Function& function, const std::string& name) {
  return std::ranges::any_of(function.params, [&](const Param& param) { return param.name() == name; });
}

}  // namespace

Function described(const Function& function, const Intrinsics& intrinsics,
                   std::vector<std::string>& assumptions) {
  if (intrinsics.empty() || function.unmodelled) return function;
  DescribedFunction result = describe_external_calls(function, intrinsics);
  for (const std::string& form : result.assumed) {
    add_new(
        assumptions,
        {fmt::format("the external implementation of intrinsic `{}` does what its description says", form)});
  }
  return std::move(result.function);
}

Function with_global_scope(Function function, const std::vector<Buffer>& buffers) {
  for (const Buffer& buffer : buffers) {
    BufferNode global = *buffer;
    global.scope = scope_name(StorageScope::Global);
    function.body = replace_buffer(function.body, buffer, make_buffer(std::move(global)));
  }
  return function;
}

FunctionProof prove_pair(Prover& prover, const Function& before, const Function& after,
                         const ProofOptions& options) {
  std::vector<std::string> assumptions;
  FunctionProof proof{.before = described(before, options.intrinsics, assumptions),
                      .after = described(after, options.intrinsics, assumptions),
                      .given = after};
  ProveOptions own = options;
  std::erase_if(own.layouts, [&](const auto& layout) { return !has_param(before, layout.first); });
  proof.verdict = prover.prove(proof.before, proof.after, own);
  proof.verdict.function = before.name;
  add_new(proof.verdict.assumptions, assumptions);
  return proof;
}

void join(Verdict& whole, const Verdict& part) {
  whole.equivalence = weakest(whole.equivalence, part.equivalence);
  whole.new_layout |= part.new_layout;
  add_new(whole.assumptions, part.assumptions);
}

void require_options_apply(const std::vector<const Function*>& functions, const ProofOptions& options) {
  const auto names = [&] {
    std::vector<std::string> all;
    for (const Function* function : functions) {
      for (const Var& size : function->sizes) add_new(all, {size.name()});
      for (const Param& param : function->params) add_new(all, {param.name()});
    }
    return fmt::format("{}", fmt::join(all, ", "));
  };
  for (const std::string& text : options.assumptions) {
    if (std::ranges::none_of(functions, [&](const Function* f) { return assumption_applies(*f, text); })) {
      throw InputError(
          fmt::format("no function has every name in the assumption `{}`; the names are: {}", text, names()));
    }
  }
  for (const auto& layout : options.layouts) {
    if (std::ranges::none_of(functions, [&](const Function* f) { return has_param(*f, layout.first); })) {
      throw InputError(fmt::format("a layout is given for `{}`, which is no parameter; the names are: {}",
                                   layout.first, names()));
    }
  }
}

Proof prove_each(Prover& prover, Subject subject, std::size_t count, int jobs, const ProveOne& prove_one) {
  const auto start = std::chrono::steady_clock::now();
  Proof proof{.subject = subject, .functions = std::vector<FunctionProof>(count)};
  std::atomic<std::size_t> next = 0;
  const auto work = [&](Prover& own) {
    for (std::size_t index = next++; index < count; index = next++)
      proof.functions[index] = prove_one(own, index);
  };
  {
    // A solver context costs about as much as a few proofs, so small modules stay on one thread.
    constexpr std::size_t kFunctionsPerThread = 4;
    std::vector<std::future<void>> others;
    while (others.size() + 1 < std::min<std::size_t>(std::max(jobs, 1), count / kFunctionsPerThread)) {
      others.push_back(std::async(std::launch::async, [&] {
        Prover own;
        work(own);
      }));
    }
    work(prover);
    for (std::future<void>& other : others) other.get();
  }

  account_for_calls(proof.functions);
  for (const FunctionProof& function : proof.functions) {
    add_new(proof.assumptions, function.verdict.assumptions);
    for (const std::string& warning : function.verdict.warnings)
      proof.warnings.push_back(count == 1 ? warning
                                          : fmt::format("{}: {}", function.verdict.function, warning));
  }
  if (std::ranges::all_of(proof.functions, [](const FunctionProof& f) { return f.verdict.unchanged; })) {
    proof.warnings.emplace_back(subject == Subject::Pair
                                    ? "nothing changed: BEFORE and AFTER are the same program"
                                    : "nothing changed: the schedule leaves the program as it was");
  }
  proof.seconds = seconds_since(start);
  return proof;
}

}  // namespace tirproof::detail::check
