#include "ir/core/function.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "ir/core/visit.h"
#include "support/error.h"

namespace tirproof {

const Block& Function::root() const {
  if (unmodelled) {
    throw Unsupported(fmt::format("{} is not modelled", unmodelled->construct), unmodelled->pos);
  }
  const auto* block = body.as<Block>();
  if (block == nullptr) throw InternalError(fmt::format("the body of {} is not a block", name));
  return *block;
}

const Function* Module::find(std::string_view name) const {
  const auto found = std::ranges::find(functions, name, &Function::name);
  return found == functions.end() ? nullptr : &*found;
}

const Function& Module::function(std::string_view name) const {
  if (name.empty()) {
    const auto modelled = [](const Function& function) { return !function.unmodelled; };
    if (functions.size() == 1) return functions[0];
    if (std::ranges::count_if(functions, modelled) == 1) return *std::ranges::find_if(functions, modelled);
  }
  if (const Function* found = find(name.empty() ? "main" : name)) return *found;
  std::vector<std::string> names;
  for (const Function& function : functions) names.push_back(function.name);
  const std::string problem =
      name.empty() ? "name the function to use" : fmt::format("there is no function `{}`", name);
  throw InputError(fmt::format("{}; the functions are: {}", problem, fmt::join(names, ", ")));
}

std::vector<Expr> IndexMap::operator()(const std::vector<Expr>& indices) const {
  if (indices.size() != inputs.size()) {
    throw InputError(
        fmt::format("the index map takes {} indices, but is given {}", inputs.size(), indices.size()));
  }
  // Unlike `substitute`, this keeps the indices' own type: a map is written without knowing it.
  Substitution values;
  for (std::size_t i = 0; i < inputs.size(); ++i) values.emplace(inputs[i], indices[i]);
  std::vector<Expr> mapped;
  for (const Expr& output : outputs) {
    mapped.push_back(rewrite(output, [&](const Expr& node) {
      const auto found = node.op() == Op::Var ? values.find(node) : values.end();
      return found == values.end() ? node : found->second;
    }));
  }
  return mapped;
}

}  // namespace tirproof
