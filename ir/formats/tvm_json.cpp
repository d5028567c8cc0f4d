#include "ir/formats/tvm_json.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/formats/detail/tvm_json/reader.h"
#include "ir/formats/python/lexer.h"
#include "support/error.h"

namespace tirproof {
namespace {

using namespace detail::tvm_json;

std::size_t budget_for(std::string_view json) {
  constexpr std::size_t kSpareSteps = 500'000;
  return kSpareSteps + 4 * json.size();
}

}  // namespace

Module read_tvm_module(std::string_view json) {
  const NodeGraph graph(json);
  std::size_t budget = budget_for(json);
  Module module;
  const auto add = [&](const std::string& name, Id id) {
    // The text is not to be had, so only the same function of the same graph counts as unchanged.
    const auto unmodelled = [&](const std::string& construct) {
      const std::string text = fmt::format("pass  # {} is not modelled\n", detail::python::quoted(name));
      module.functions.push_back(
          {.name = name,
           .unmodelled =
               Unmodelled{construct, {}, text, graph.fingerprint(id) + graph.names_under(id, budget)}});
    };
    if (graph.kind(id) != "PrimFunc") return unmodelled("a Relax function");
    try {
      module.functions.push_back(Reader(graph, budget).function(id, name));
    } catch (const Unsupported& error) {
      unmodelled(error.cause());
    }
  };
  const std::string& kind = graph.kind(graph.root());
  if (kind == "PrimFunc") {
    add("main", graph.root());
    return module;
  }
  if (kind != "IRModule")
    throw InputError(fmt::format("expected an IRModule or a PrimFunc, but found a {}", kind));
  const std::vector<Id>& pairs = graph.items(graph.root(), "functions");
  for (std::size_t i = 0; i + 1 < pairs.size(); i += 2) add(graph.text(pairs[i], "name_hint"), pairs[i + 1]);
  // TVM's order is that of a hash table.
  std::ranges::stable_sort(module.functions, {}, &Function::name);
  if (module.functions.empty()) throw InputError("the module has no functions");
  return module;
}

bool is_tvm_json(const Source& source) {
  const std::size_t start = source->text().find_first_not_of(" \t\n");
  return start != std::string::npos && source->text()[start] == '{';
}

Module read_tvm_module(const Source& source) {
  try {
    return read_tvm_module(source->text());
  } catch (const InputError& error) {
    throw InputError(error.cause(), {source, 1, 1});
  }
}

Module read_tvm_workload(std::string_view line) { return read_tvm_module(unpack_workload(line)); }

IndexMap read_tvm_index_map(std::string_view json, const std::function<Expr(const std::string&)>& value_of) {
  const NodeGraph graph(json);
  std::size_t budget = budget_for(json);
  try {
    return Reader(graph, budget).index_map(graph.root(), value_of);
  } catch (const Unsupported& error) {
    throw InputError(fmt::format("an index map cannot hold {}", error.cause()));
  }
}

}  // namespace tirproof
