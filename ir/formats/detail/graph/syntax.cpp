#include "ir/formats/detail/graph/syntax.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <functional>
#include <utility>

#include "ir/formats/detail/graph/scanner.h"
#include "support/error.h"

namespace tirproof::detail::graph {
namespace {

constexpr int kMaxNesting = 200;
constexpr std::size_t kMaxRank = 32;
constexpr std::int64_t kMaxResultsOfOp = 64;

std::string without_dialect(std::string name) {
  constexpr std::string_view kPrefix = "nv_tensor_ir.";
  return name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : name;
}

void add_entry(Literal& dictionary, std::string key, Literal value) {
  dictionary.keys.push_back(without_dialect(std::move(key)));
  dictionary.items.push_back(std::move(value));
}

class Parser {
public:
  explicit Parser(const Source& source) : text_(source->text()), in_(source) {}

  std::vector<GraphSyntax> file() {
    while (!in_.at_end()) top_level_item();
    if (graphs_.empty()) in_.fail_expecting("`nv_tensor_ir.graph`");
    return std::move(graphs_);
  }

private:
  class Nested {
  public:
    explicit Nested(Parser& parser) : depth_(parser.depth_) {
      if (++depth_ <= kMaxNesting) return;
      throw InputError(fmt::format("this is nested past the limit of {} levels", kMaxNesting),
                       parser.in_.pos());
    }
    ~Nested() { --depth_; }

  private:
    int& depth_;
  };

  void until(std::string_view closer, const std::function<void()>& item) {
    if (in_.accept(closer)) return;
    do {
      item();
    } while (in_.accept(","));
    in_.expect(closer);
  }

  void skip_location() {
    if (in_.accept_word("loc")) in_.skip_brackets();
  }

  std::int64_t count() {
    const SourcePos pos = in_.pos();
    const std::string digits = in_.digits();
    std::int64_t value = 0;
    if (digits.empty()) in_.fail_expecting("a number from 0");
    if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec == std::errc{}) return value;
    throw InputError("this number does not fit in 64 bits", pos);
  }

  TypeSyntax type() {
    TypeSyntax type{.pos = in_.pos()};
    type.element = in_.word("a type");
    if (type.element != "tensor") return type;
    type.is_tensor = true;
    in_.expect("<");
    while (in_.at("?") || in_.at_number()) {
      if (type.shape.size() == kMaxRank) {
        throw InputError(fmt::format("this tensor is past the limit of {} dimensions", kMaxRank), type.pos);
      }
      type.shape.push_back(in_.accept("?") ? kDynamic : count());
      in_.expect("x");
    }
    type.element = in_.word("an extent or an element type");
    if (in_.at(",")) throw InputError("a tensor cannot have an encoding; use nv_tensor_ir.stride", in_.pos());
    in_.expect(">");
    return type;
  }

  std::vector<TypeSyntax> types(bool several_without_brackets) {
    std::vector<TypeSyntax> list;
    if (in_.accept("(")) {
      until(")", [&] { list.push_back(type()); });
      return list;
    }
    do {
      list.push_back(type());
    } while (several_without_brackets && in_.accept(","));
    return list;
  }

  void entries(Literal& dictionary, std::string_view closer) {
    until(closer, [&] {
      Literal unit{.kind = Literal::Kind::Word, .pos = in_.pos()};
      std::string key = in_.at("\"") ? in_.string() : in_.word("the name of an attribute");
      add_entry(dictionary, std::move(key), in_.accept("=") ? typed_literal() : std::move(unit));
    });
  }

  Literal typed_literal() {
    Literal value = literal();
    if (in_.accept(":")) value.types = {type()};
    return value;
  }

  Literal literal() {
    using enum Literal::Kind;
    const Nested nested(*this);
    Literal value{.kind = List, .pos = in_.pos()};
    const auto item = [&] { value.items.push_back(typed_literal()); };
    if (in_.at_number()) return {.kind = Number, .text = in_.number(), .pos = value.pos};
    if (in_.at("\"")) return {.kind = String, .text = in_.string(), .pos = value.pos};
    if (in_.accept("[")) {
      until("]", item);
    } else if (in_.accept("{")) {
      value.kind = Dictionary;
      entries(value, "}");
    } else if (in_.accept_word("array")) {
      in_.expect("<");
      type();
      in_.accept(":");
      until(">", item);
    } else if (in_.accept_word("dense")) {
      value.kind = Dense;
      in_.expect("<");
      until(">", item);
    } else if (in_.at("(")) {
      value.kind = Signature;
      types(false);
      in_.expect("->");
      value.types = types(false);
    } else {
      value.kind = Word;
      if (!in_.at("<")) value.text = in_.at("#") ? in_.name('#') : in_.word("a value");
      if (in_.at("<") || (value.text == "loc" && in_.at("("))) value.text = in_.skip_brackets();
    }
    return value;
  }

  ValueName value_name() {
    const SourcePos pos = in_.pos();
    return {in_.name('%'), pos};
  }

  Port port(bool named) {
    Port port;
    if (named) {
      port.name = value_name();
      in_.expect(":");
    }
    port.type = type();
    if (in_.accept("{")) entries(port.attributes, "}");
    skip_location();
    return port;
  }

  void arguments(Operation& op) {
    in_.expect("(");
    until(")", [&] { op.arguments.push_back(port(true)); });
  }

  void region(Operation& op) {
    const Nested nested(*this);
    in_.expect("{");
    if (in_.at("^")) {
      in_.name('^');
      if (in_.at("(")) arguments(op);
      in_.expect(":");
    }
    while (!in_.accept("}")) op.body.push_back(operation());
  }

  void operands(Operation& op) {
    in_.expect("(");
    until(")", [&] {
      op.operands.push_back(value_name());
      if (in_.accept(":")) type();
    });
  }

  void result_names(Operation& op) {
    do {
      const ValueName name = value_name();
      if (!in_.accept(":")) {
        op.results.push_back(name);
        continue;
      }
      const std::int64_t results = count();
      if (results > kMaxResultsOfOp) {
        throw InputError(fmt::format("this op is past the limit of {} results", kMaxResultsOfOp), name.pos);
      }
      for (std::int64_t i = 0; i < results; ++i)
        op.results.push_back({fmt::format("{}#{}", name.text, i), name.pos});
    } while (in_.accept(","));
    in_.expect("=");
  }

  // "name"(operands) <{properties}> ({region}) {attributes}
  void generic_parts(Operation& op) {
    operands(op);
    if (in_.accept("<")) {
      in_.expect("{");
      entries(op.attributes, "}");
      in_.expect(">");
    }
    if (in_.accept("(")) {
      region(op);
      in_.expect(")");
    }
    if (in_.accept("{")) entries(op.attributes, "}");
  }

  // The custom forms differ only in which of these parts they have.
  void custom_part(Operation& op) {
    const SourcePos pos = in_.pos();
    if (in_.at("%")) {
      op.operands.push_back(value_name());
      if (in_.at("=")) throw InputError(fmt::format("this `{}` lacks `:` and its type", op.name), op.pos);
    } else if (in_.at("(") && op.name == "reduce_ud" && !op.operands.empty()) {
      arguments(op);
      region(op);
    } else if (in_.accept_word("dynamic_dims") || in_.accept_word("accum") || in_.at("(")) {
      operands(op);
    } else if (in_.accept("<")) {
      entries(op.attributes, ">");
    } else if (in_.accept("{")) {
      entries(op.attributes, "}");
    } else if (op.name.ends_with("constant")) {
      add_entry(op.attributes, "value", literal());
    } else if (!in_.accept(",")) {
      std::string word = in_.word("`:` and a type");
      if (in_.accept("=")) {
        add_entry(op.attributes, std::move(word), literal());
      } else if (in_.at("<")) {
        in_.skip_brackets();  // fastmath and overflow flags, which permit but never require
      } else {
        add_entry(op.attributes, "predicate", {.kind = Literal::Kind::Word, .text = word, .pos = pos});
      }
    }
  }

  void signature(Operation& op) {
    in_.expect(":");
    op.types = types(true);
    if (in_.accept("->") || in_.accept_word("to")) op.result_types = types(true);
  }

  // `constant true` is the one op that may go without a type.
  bool ends_untyped(Operation& op) {
    if (!op.name.ends_with("constant") || op.attributes.items.empty() || in_.at(":")) return false;
    const Literal& last = op.attributes.items.back();
    if (last.text != "true" && last.text != "false") return false;
    op.types = {{.element = "i1", .pos = last.pos}};
    return true;
  }

  Operation operation() {
    Operation op;
    if (in_.at("%")) result_names(op);
    op.pos = in_.pos();
    const bool generic = in_.at("\"");
    op.name = without_dialect(generic ? in_.string() : in_.word("an op, or `}`"));
    if (generic) generic_parts(op);
    if (!generic && op.name == "results" && (in_.at("}") || in_.next_word() == "loc")) {
      skip_location();
      return op;
    }
    while (!generic && !in_.at(":") && !ends_untyped(op)) custom_part(op);
    if (op.types.empty()) signature(op);
    skip_location();
    return op;
  }

  void custom_graph(GraphSyntax& graph) {
    if (!in_.accept_word("private") && !in_.accept_word("nested")) in_.accept_word("public");
    graph.name = in_.name('@');
    arguments(graph.op);
    const bool has_results = in_.accept("->");
    if (has_results && in_.accept("(")) {
      until(")", [&] { graph.results.push_back(port(false)); });
    } else if (has_results) {
      graph.results.push_back({.type = type()});
    }
    if (in_.accept_word("attributes")) {
      in_.expect("{");
      entries(graph.op.attributes, "}");
    }
    region(graph.op);
  }

  void generic_graph(GraphSyntax& graph) {
    generic_parts(graph.op);
    signature(graph.op);
    const Literal& attributes = graph.op.attributes;
    const Literal* name = attributes.find("sym_name");
    const Literal* function_type = attributes.find("function_type");
    if (!name || !function_type) throw InputError("a graph needs sym_name and function_type", graph.op.pos);
    graph.name = name->text;
    for (const TypeSyntax& result : function_type->types) graph.results.push_back({.type = result});
    for (auto [key, ports] : {std::pair{"arg_attrs", &graph.op.arguments}, {"res_attrs", &graph.results}}) {
      const Literal* list = attributes.find(key);
      for (std::size_t i = 0; list && i < std::min(list->items.size(), ports->size()); ++i) {
        (*ports)[i].attributes = list->items[i];
      }
    }
  }

  void module(bool generic) {
    const Nested nested(*this);
    Operation ignored;
    if (generic) {
      operands(ignored);
      if (in_.at("<")) in_.skip_brackets();
      in_.expect("(");
    }
    if (in_.at("@")) in_.name('@');
    if (in_.accept_word("attributes")) literal();
    in_.expect("{");
    while (!in_.accept("}")) top_level_item();
    if (!generic) return;
    in_.expect(")");
    if (in_.at("{")) literal();
    signature(ignored);
  }

  void top_level_item() {
    if (in_.at("#")) {
      in_.name('#');
      in_.expect("=");
      typed_literal();
      return;
    }
    GraphSyntax graph{.op = {.pos = in_.pos()}};
    const std::size_t start = in_.offset();
    const bool generic = in_.at("\"");
    const std::string name = without_dialect(generic ? in_.string() : in_.word("`nv_tensor_ir.graph`"));
    if (name == "module" || name == "builtin.module") {
      module(generic);
    } else if (name == "graph") {
      generic ? generic_graph(graph) : custom_graph(graph);
      graph.text = text_.substr(start, in_.offset() - start);
      graphs_.push_back(std::move(graph));
    } else {
      throw InputError(fmt::format("expected `nv_tensor_ir.graph`, but found `{}`", name), graph.op.pos);
    }
    skip_location();
  }

  std::string_view text_;
  Scanner in_;
  int depth_ = 0;
  std::vector<GraphSyntax> graphs_;
};

}  // namespace

std::string TypeSyntax::text() const {
  if (!is_tensor) return element;
  std::string extents;
  for (const std::int64_t extent : shape) extents += extent == kDynamic ? "?x" : fmt::format("{}x", extent);
  return fmt::format("tensor<{}{}>", extents, element);
}

const Literal* Literal::find(std::string_view key) const {
  const auto found = std::ranges::find(keys, key);
  return found == keys.end() ? nullptr : &items[found - keys.begin()];
}

std::vector<GraphSyntax> parse_graphs(const Source& source) { return Parser(source).file(); }

}  // namespace tirproof::detail::graph
