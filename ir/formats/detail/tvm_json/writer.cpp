// Index maps as node graphs, which is how TVM's JSON traces hold them.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "ir/core/literals.h"
#include "ir/core/visit.h"
#include "ir/formats/detail/tvm_json/node_graph.h"
#include "ir/formats/evaluator/tir_calls.h"
#include "ir/formats/tvm_json.h"

namespace tirproof {
namespace {

using detail::tvm_json::Id;
using detail::tvm_json::json_string;

class Writer {
public:
  explicit Writer(Dialect dialect) : current_(dialect == Dialect::Current) {}

  std::string write(const IndexMap& map) {
    nodes_.emplace_back(current_ ? R"({"type":"None"})" : R"({"type_key":""})");
    const Id inputs = array(map.inputs);
    const Id root = object(current_ ? "tirx.IndexMap" : "tir.IndexMap",
                           {field("initial_indices", inputs), field("final_indices", array(map.outputs)),
                            field("inverse_index_map", 0)});
    return current_ ? fmt::format(R"({{"root_index":{},"nodes":[{}],"metadata":{{"tvm_version":"0.27.0"}}}})",
                                  root, fmt::join(nodes_, ","))
                    : fmt::format(
                          R"({{"root":{},"nodes":[{}],"b64ndarrays":[],"attrs":{{"tvm_version":"0.20.0"}}}})",
                          root, fmt::join(nodes_, ","));
  }

private:
  Id add(std::string_view type, std::string_view old_key, std::string_view data) {
    nodes_.push_back(fmt::format(R"({{"{}":"{}","{}":{}}})", current_ ? "type" : "type_key", type,
                                 current_ ? "data" : old_key, data));
    return nodes_.size() - 1;
  }

  template <typename Number>
  std::string field(std::string_view name, Number number) const {
    return current_ ? fmt::format(R"("{}":{})", name, number) : fmt::format(R"("{}":"{}")", name, number);
  }

  Id object(std::string_view type, const std::vector<std::string>& fields) {
    return add(type, "attrs", fmt::format("{{{}}}", fmt::join(fields, ",")));
  }

  Id array(const std::vector<Expr>& exprs) {
    std::vector<Id> items;
    for (const Expr& expr : exprs) items.push_back(expression(expr));
    return add(current_ ? "ffi.Array" : "Array", "data", fmt::format("[{}]", fmt::join(items, ",")));
  }

  Id typed(const std::string& kind, Type type, std::vector<std::string> fields) {
    const std::string dtype = fmt::format(R"("dtype":"{}")", to_string(type));
    fields.push_back(field("span", 0));
    fields.push_back(current_ ? field("ty", object("ir.PrimType", {field("span", 0), dtype})) : dtype);
    if (!current_ && kind == "Var") fields.push_back(field("type_annotation", object("PrimType", {dtype})));
    const bool is_constant = kind.ends_with("Imm");
    const std::string prefix = !current_                                        ? (is_constant ? "" : "tir.")
                               : is_constant || kind == "Var" || kind == "Call" ? "ir."
                                                                                : "prim.";
    return object(prefix + kind, fields);
  }

  Id expression(const Expr& expr) {
    if (const auto found = written_.find(expr); found != written_.end()) return found->second;
    const Id id = node(expr);
    written_.emplace(expr, id);
    return id;
  }

  Id operation(const std::string& kind, const Expr& expr, std::initializer_list<std::string_view> names) {
    std::vector<std::string> fields;
    for (const Expr& arg : expr.args())
      fields.push_back(field(names.begin()[fields.size()], expression(arg)));
    return typed(kind, expr.type(), std::move(fields));
  }

  Id node(const Expr& expr) {
    const Type type = expr.type();
    switch (expr.op()) {
    case Op::Int:
      return typed("IntImm", type,
                   {current_ ? field("value", add("int", "", fmt::to_string(expr.int_value())))
                             : field("value", expr.int_value())});
    case Op::Float: {
      const double value = detail::written_value(expr);
      const std::string text = std::isfinite(value) ? fmt::format("{:.17e}", value)
                               : !current_          ? fmt::to_string(value)
                               : std::isnan(value)  ? "NaN"
                               : value > 0          ? "Infinity"
                                                    : "-Infinity";
      return typed("FloatImm", type, {field("value", text)});
    }
    case Op::Var:
      return typed("Var", type,
                   {field("name", add(current_ ? "ffi.String" : "runtime.String", "repr_str",
                                      json_string(expr.name())))});
    case Op::Not: return operation("Not", expr, {"a"});
    case Op::Cast: return operation("Cast", expr, {"value"});
    case Op::Select: return operation("Select", expr, {"condition", "true_value", "false_value"});
    case Op::IfThenElse: return call("if_then_else", expr);
    case Op::Call: return call(expr.name(), expr);
    default:
      if (!is_binary(expr.op()))
        throw Unsupported(fmt::format("`{}` cannot be written in an index map", to_string(expr)));
      return operation(std::string(detail::tvmscript::node_name(expr.op())), expr, {"a", "b"});
    }
  }

  Id call(const std::string& name, const Expr& expr) {
    for (const auto& [kind, function] : detail::tvm_json::kBitOperations) {
      if (current_ && name == function) return operation(std::string(kind), expr, {"a", "b"});
    }
    const std::string prefix = !current_ ? "tir." : name == "if_then_else" ? "prim." : "tirx.";
    std::vector fields{field("op", add(current_ ? "ir.Op" : "Op", "repr_str", json_string(prefix + name))),
                       field("args", array(expr.args()))};
    if (current_) fields.insert(fields.end(), {field("attrs", 0), field("ty_args", array({}))});
    return typed("Call", expr.type(), std::move(fields));
  }

  bool current_;
  std::vector<std::string> nodes_;
  ExprMap<Id> written_;
};

}  // namespace

std::string print_tvm_index_map(const IndexMap& map, Dialect dialect) { return Writer(dialect).write(map); }

}  // namespace tirproof
