#include "ir/formats/graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "ir/formats/detail/graph/builder.h"
#include "ir/formats/detail/graph/literals.h"
#include "ir/formats/detail/graph/scanner.h"
#include "support/error.h"
#include "support/text.h"

namespace tirproof {
namespace {

using namespace detail::graph;

constexpr double kMaxSpan = 0x1p48;
// Half of int32's range, which leaves room for a tile that hangs over the end.
constexpr double kSpanOfInt32 = 0x1p30;

// The elements from a tensor's first to its last, as far as the text says.
double span_of(const TypeSyntax& type, const Literal* stride = nullptr) {
  double span = 1;
  for (const std::int64_t extent : type.shape) {
    if (extent == 0) throw InputError("an extent is at least 1", type.pos);
    if (extent != kDynamic) span *= static_cast<double>(extent);
  }
  const std::vector<std::int64_t> strides = stride ? strides_of(*stride) : std::vector<std::int64_t>{};
  double strided = 0;
  for (std::size_t d = 0; d < std::min(strides.size(), type.shape.size()); ++d) {
    strided += static_cast<double>(std::max<std::int64_t>(strides[d], 1)) *
               static_cast<double>(std::max<std::int64_t>(type.shape[d], 1));
  }
  if (std::max(span, strided) > kMaxSpan)
    throw InputError("this tensor is past the limit of 2^48 elements", type.pos);
  return std::max(span, strided);
}

Type index_type(const GraphSyntax& graph) {
  double largest = 0;
  for (const auto* ports : {&graph.op.arguments, &graph.results}) {
    for (const Port& port : *ports)
      largest = std::max(largest, span_of(port.type, port.attributes.find("stride")));
  }
  for (const Operation& op : graph.op.body) {
    for (const TypeSyntax& type : op.result_types ? *op.result_types : op.types) {
      largest = std::max(largest, span_of(type));
    }
  }
  return largest > kSpanOfInt32 ? Type::Int64 : Type::Int32;
}

struct Signature {
  /// Absent where the op does not say.
  std::vector<const TypeSyntax*> operands;
  std::vector<TypeSyntax> results;
};

// A form without an arrow gives one type, whose meaning depends on the op.
Signature signature_of(const Operation& op) {
  Signature signature;
  if (op.result_types || op.name == "results") {
    for (const TypeSyntax& type : op.types) signature.operands.push_back(&type);
    if (op.result_types) signature.results = *op.result_types;
    return signature;
  }
  for (const std::string_view name : {"convert", "broadcast", "reshape", "transpose", "slice", "concatenate",
                                      "reduce", "reduce_ud", "matmul"}) {
    if (op.name == name)
      throw InputError(fmt::format("{}: its type needs `->` and the result's", name), op.pos);
  }
  if (op.types.size() != 1) throw InputError(fmt::format("{}: it takes one type", op.name), op.pos);
  TypeSyntax& result = signature.results.emplace_back(op.types[0]);
  if (op.name != "splat" && op.name != "iota") signature.operands.assign(op.operands.size(), op.types.data());
  if (op.name == "binary_select" && !op.operands.empty()) signature.operands[0] = nullptr;
  if (op.name == "cmp" || op.name == "and" || op.name == "or") result.element = "i1";
  if (op.name == "dim") result = {.element = "index", .pos = result.pos};
  return signature;
}

TypedOp typed(const Builder& builder, const Operation& op) {
  Signature signature = signature_of(op);
  TypedOp result{op, {}, std::move(signature.results)};
  if (signature.operands.size() > op.operands.size()) result.fail("it has more types than operands");
  for (std::size_t i = 0; i < op.operands.size(); ++i) {
    const Value& value = result.operands.emplace_back(builder.find(op.operands[i]));
    const TypeSyntax* wanted = i < signature.operands.size() ? signature.operands[i] : nullptr;
    if (!wanted || wanted->text() == value.type.text()) continue;
    throw InputError(fmt::format("{}: %{} is {}, but is used as {}", op.name, op.operands[i].text,
                                 value.type.text(), wanted->text()),
                     op.operands[i].pos);
  }
  if (op.results.size() != result.results.size()) {
    result.fail(
        fmt::format("it names {} results, but has types for {}", op.results.size(), result.results.size()));
  }
  return result;
}

void build_op(Builder& builder, const Operation& op) {
  if (op.name == "results") throw InputError("`results` must be the last op of its graph", op.pos);
  if (op.name.ends_with("_bwd"))
    throw Unsupported(fmt::format("`{}`, which has no lowering", op.name), op.pos);
  const TypedOp checked = typed(builder, op);
  if (op.results.size() != 1 && op.name != "reduce_ud") checked.fail("it must have one result");
  try {
    if (build_pointwise_op(builder, checked) || build_layout_op(builder, checked)) return;
    if (build_reduction_op(builder, checked)) return;
  } catch (const InputError& error) {
    if (error.pos()) throw;
    checked.fail(error.cause());
  }
  throw InputError(fmt::format("`{}` is no op of nv_tensor_ir; docs/graphs.md lists them", op.name), op.pos);
}

Function build(const GraphSyntax& graph, Extents& extents) {
  Builder builder(graph, extents);
  const std::span<const Operation> ops = graph.op.body;
  for (const Operation& op : ops.first(ops.size() - 1)) build_op(builder, op);
  return builder.finish(typed(builder, ops.back()));
}

// Every size must be known from the parameters when the function is called.
void check_sizes(const Function& function) {
  ExprMap<bool> given;
  for (const Param& param : function.params) {
    for (const Expr& extent : param.buffer ? param.buffer->shape : std::vector{param.scalar}) {
      for (const Var& size : free_vars(extent)) given[size] = true;
    }
  }
  for (const Buffer& buffer : function.root().allocations) {
    for (const Expr& extent : buffer->shape) {
      if (std::ranges::all_of(free_vars(extent), [&](const Var& size) { return given.contains(size); }))
        continue;
      throw InputError("nothing decides a `?` of this tensor; give it with dynamic_dims", buffer->pos);
    }
  }
}

Function to_function(const GraphSyntax& graph) {
  if (graph.op.body.empty() || graph.op.body.back().name != "results")
    throw InputError("a graph must end with `results`", graph.op.pos);
  Extents extents(index_type(graph));
  Function function = build(graph, extents);
  if (function.sizes.empty()) return function;
  std::set<std::string> taken;
  for (const Param& param : function.params) taken.insert(param.name());
  for (const Buffer& buffer : function.root().allocations) taken.insert(buffer->name);
  extents.settle(taken);
  function = build(graph, extents);
  check_sizes(function);
  return function;
}

// The text of a graph is printed among TVMScript.
std::string as_comment(std::string_view graph) {
  std::string text = "# ";
  for (const char c : graph) text += c == '\n' ? std::string("\n# ") : std::string(1, c);
  return text + "\n";
}

Unsupported mistaken(const InputError& mistake) {
  return Unsupported(fmt::format("a graph with a mistake ({})", mistake.cause()), mistake.pos());
}

Function unmodelled(const GraphSyntax& graph, const Unsupported& why) {
  std::string tokens;
  for (Scanner in(source_from_text(graph.text)); !in.at_end();) {
    const std::size_t start = in.offset();
    const std::string_view word = in.next_word();
    tokens += in.at("\"") ? in.string() : word.empty() ? graph.text.substr(start, 1) : word;
    if (in.offset() == start) in.accept(graph.text.substr(start, std::max<std::size_t>(word.size(), 1)));
    tokens += ' ';
  }
  return {.name = graph.name,
          .unmodelled = Unmodelled{why.cause(), why.pos(), as_comment(graph.text), std::move(tokens)},
          .pos = graph.op.pos};
}

std::vector<Function> read_part(const Source& part, bool stands_alone) {
  std::vector<Function> functions;
  std::set<std::string> names;
  for (const GraphSyntax& graph : parse_graphs(part)) {
    if (!names.insert(graph.name).second)
      throw InputError(fmt::format("there is already a graph @{}", graph.name), graph.op.pos);
    try {
      functions.push_back(to_function(graph));
    } catch (const Unsupported& why) {
      functions.push_back(unmodelled(graph, why));
    } catch (const InputError& mistake) {
      if (stands_alone) throw;
      functions.push_back(unmodelled(graph, mistaken(mistake)));
    }
  }
  return functions;
}

/// The inputs between the lines `// -----` that hold more than comments, each on its own lines of the file.
std::vector<Source> parts_of(const Source& source) {
  constexpr std::string_view kSeparator = "// -----";
  if (source->text().find(kSeparator) == std::string::npos) return {source};
  std::vector<Source> parts;
  std::size_t size = 0;
  std::string text;
  const auto end_part = [&] {
    size += text.size();
    if (size > SourceFile::kMaxBytes)
      throw InputError("this file has too many parts for its length", {source, 1, 1});
    if (Source part = source_from_text(text, source->name()); !Scanner(part).at_end())
      parts.push_back(std::move(part));
    std::erase_if(text, [](char c) { return c != '\n'; });
  };
  for (const std::string_view line : detail::split_lines(source->text())) {
    // A longer rule is a decoration, and so is one inside a graph.
    if (line.substr(0, line.find_last_not_of(" \t") + 1) == kSeparator) end_part();
    text.append(line).push_back('\n');
  }
  end_part();
  return parts.size() > 1 ? parts : std::vector{source};
}

/// For a part that does not parse: the name of its first graph, if that can be seen.
std::string name_in(const Source& part) {
  for (const std::string_view line : detail::split_lines(part->text())) {
    const std::size_t name = line.find('@');
    if (line.find("graph") < name && name < line.find("//"))
      return std::string(line.substr(name + 1, line.find_first_of("( ", name) - name - 1));
  }
  return "part";
}

}  // namespace

// MLIR's tests put several inputs in a file, some with mistakes on purpose, so a mistake costs only its part.
Module read_graphs(const Source& source) {
  const std::vector<Source> parts = parts_of(source);
  Module module;
  for (const Source& part : parts) {
    try {
      std::ranges::move(read_part(part, parts.size() == 1), std::back_inserter(module.functions));
    } catch (const InputError& mistake) {
      if (parts.size() == 1) throw;
      const std::string_view text =
          std::string_view(part->text()).substr(part->text().find_first_not_of('\n'));
      module.functions.push_back({.name = name_in(part),
                                  .unmodelled = Unmodelled{mistaken(mistake).cause(), mistake.pos(),
                                                           as_comment(text), std::string(text)},
                                  .pos = mistake.pos()});
    }
  }
  std::map<std::string, int> uses;
  for (Function& function : module.functions) {
    while (++uses[function.name] > 1) function.name += fmt::format(".{}", uses[function.name]);
  }
  return module;
}

bool is_graph_source(const Source& source) {
  if (source->name().ends_with(".mlir")) return true;
  Scanner in(source);
  if (in.accept_word("module")) return in.at("{") || in.at("@") || in.next_word() == "attributes";
  return in.at("nv_tensor_ir.graph") || in.at("\"nv_tensor_ir.graph\"") || in.at("\"builtin.module\"");
}

}  // namespace tirproof
