#include "backends/cuda/program.h"

#include <fmt/format.h>

#include <algorithm>

#include "backends/cuda/detail/kernel_printer.h"
#include "backends/cuda/detail/names.h"
#include "backends/cuda/detail/passes.h"
#include "backends/cuda/detail/preamble.h"
#include "backends/lower/passes.h"
#include "ir/arith/facts.h"
#include "ir/core/evaluation.h"
#include "ir/core/search.h"
#include "ir/gpu/launch.h"
#include "support/error.h"

namespace tirproof {
namespace {

using namespace detail;
using namespace detail::cuda;

void set_shape(CudaKernel& kernel, const KernelCode& code) {
  std::array<std::int64_t, 3> block{};
  for (std::size_t i = 0; i < block.size(); ++i) {
    kernel.grid[i] = code.axes[i].range.extent;
    check_grid_axis(i, kernel.grid[i].as_int().value_or(0), kernel);
    const Expr& threads = code.axes[kFirstThreadAxis + i].range.extent;
    if (!threads.as_int()) {
      throw Unsupported(fmt::format("{} has the extent {}, but a block's shape must be constant",
                                    thread_tag(kThreadAxes[kFirstThreadAxis + i]), to_string(threads)),
                        code.pos);
    }
    block[i] = threads.int_value();
  }
  check_block(block, kernel);
  std::ranges::copy(block, kernel.block.begin());
}

/// The variables that the kernel uses and does not define, in order of first use.
std::vector<Var> outer_variables(const KernelCode& code, const CudaKernel& kernel) {
  std::vector<Var> defined, outer;
  for (const VarRange& axis : code.axes) defined.push_back(axis.var);
  const auto note = [&](const Expr& expr) {
    for (const Var& var : free_vars(expr)) {
      if (!contains(defined, var) && !contains(outer, var)) outer.push_back(var);
    }
  };
  note(kernel.dynamic_shared_bytes);
  visit(code.body, [&](const Stmt& stmt) {
    std::ranges::for_each(own_exprs(stmt), note);
    if (stmt.as<For>() != nullptr) defined.push_back(stmt.as<For>()->var);
    if (stmt.as<Let>() != nullptr) defined.push_back(stmt.as<Let>()->var);
  });
  return outer;
}

/// A kernel can test neither the elements of a whole buffer on entry, nor an assertion where it stands, so a
/// proof that may rest on those does not excuse its indices.
bool needs_index_checks(const Function& function, const Safety& safety) {
  bool needs = !safety.in_bounds || std::ranges::any_of(safety.preconditions, [](const Precondition& each) {
    return each.buffer != nullptr;
  });
  const std::vector<Stmt> leading = items_of(function.root().body);
  visit(function.body, [&](const Stmt& stmt) {
    const auto* assume = stmt.as<Assume>();
    needs = needs || (assume != nullptr && (has_load(assume->condition) ||
                                            std::ranges::count(leading, stmt.node(), &Stmt::node) == 0));
  });
  return needs;
}

class Lowering {
public:
  Lowering(const Function& function, const std::string& arch, const Safety& safety)
      : arch_(Architecture::named(arch)), safety_(safety), program_{.function = function, .arch = arch} {}

  CudaProgram run() && {
    const Function bound = bind_unbound_code(with_explicit_evaluation(program_.function));
    paddings_ = find_paddings(bound);
    const Arith known = facts_about(bound);
    const bool checked = needs_index_checks(program_.function, safety_);
    Stmt body = lower::remove_blocks(unify_threads(expand_reductions(bound)), checked);
    body = lower::simplify(checked ? lower::drop_proved_checks(body, known) : body, known);
    Host host = split_host(body, known, [&](KernelCode code) { return add_kernel(std::move(code)); });
    program_.host = std::move(host.code);
    program_.temporaries = std::move(host.temporaries);
    std::string assumed;
    for (const Precondition& precondition : safety_.preconditions) {
      std::string text = precondition.text;
      std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
      assumed += fmt::format("// Assumes that {}.\n", text);
    }
    program_.source =
        fmt::format("// {}, compiled by tirproof for {}.\n{}{}{}", identifier_for(program_.function.name),
                    program_.arch, assumed, preamble_for(kernels_), kernels_);
    return std::move(program_);
  }

private:
  Stmt add_kernel(KernelCode code) {
    CudaKernel kernel{.name = names_.take(program_.function.name + "_kernel"), .pos = code.pos};
    set_shape(kernel, code);
    code.body = shrink_to_tiles(code, paddings_);
    code.body = interleave_virtual_threads(code);
    code.body = pipeline_loops(code, arch_);
    code = distribute_fragments(std::move(code), arch_);
    code.body = place_barriers(code);
    code.body = converge_threads(code);
    FlatKernel flat = flatten_buffers(code);
    code = std::move(flat.code);
    code.body = vectorize_accesses(code);
    code.body = use_cp_async(code);
    code.body = swizzle_tiles(code);
    code.body = choose_unrolling(code);
    code.body = convert_bit_fields(code);
    code = narrow_integers(code);
    for (const Precondition& precondition : safety_.preconditions) {
      if (!precondition.buffer)
        code.body = make_sequence({call_statement(lower::kRequire, {precondition.condition}), code.body});
    }
    const std::vector<SharedArray> shared = plan_memory(code.body, arch_, kernel);

    const std::vector<Param>& params = program_.function.params;
    std::ranges::stable_sort(flat.globals, {}, [&](const auto& global) {
      return std::ranges::find(params, global.first, &Param::buffer) - params.begin();
    });
    std::vector<Param> flat_params;
    for (const auto& [buffer, twin] : flat.globals) {
      kernel.arguments.push_back({.buffer = buffer});
      flat_params.push_back({.buffer = twin});
    }
    for (const Var& var : outer_variables(code, kernel))
      flat_params.push_back(kernel.arguments.emplace_back(Param{.scalar = var}));
    kernels_ += '\n' + print_kernel(kernel, code, flat_params, shared);
    return call_statement(program_.kernels.emplace_back(std::move(kernel)).name, {}, code.pos);
  }

  const Architecture arch_;
  const Safety& safety_;
  CudaProgram program_;
  Paddings paddings_;
  Names names_;
  std::string kernels_;
};

}  // namespace

CudaProgram lower_to_cuda(const Function& function, const std::string& arch, const Safety& safety) {
  detail::refuse_launches(function);
  return Lowering(function, arch, safety).run();
}

}  // namespace tirproof
