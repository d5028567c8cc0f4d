#include "ir/formats/detail/tvmscript/fingerprint.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

namespace tirproof::detail::tvmscript {
namespace {

// Writes out some syntax, then the value of each outer name in it, and for a function its syntax in turn.
class Fingerprinter {
public:
  explicit Fingerprinter(Evaluator& evaluator) : evaluator_(evaluator), scope_(&evaluator.scope()) {}

  std::string of_expression(const Node& node) {
    add(node);
    return finish();
  }

  std::string of_definition(const Node& definition) {
    seen_.emplace(scope_, definition.text);
    for (const Node& decorator : definition.decorators()) add_decorator(decorator);
    for (const Node& part : definition) {
      if (&part != &definition.decorators() && &part != &definition.body()) add(part);
    }
    for (const Node& statement : definition.body()) {
      if (attributes_in(statement) == nullptr) add(statement);
    }
    if (const Node* module = scope_->node; module != nullptr && module->is(Kind::Class))
      add_module(*module, definition);
    return finish();
  }

private:
  std::string finish() {
    std::size_t done = 0;
    const auto add_outer = [&] {
      // Each of these may bring more.
      while (done < outer_.size()) add(Value(outer_[done++]));
    };
    add_outer();
    if (depends_on_running_) add_all_but_programs(evaluator_.tree().root());
    add_outer();
    evaluator_.spend(text_.size() / 64);
    return std::move(text_);
  }

  void add_decorator(const Node& decorator) {
    const std::string name = evaluator_.decorator_name(decorator);
    if (name != "T.prim_func" && name != "R.function" && name != "I.ir_module") return add(decorator);
    if (!decorator.is(Kind::Call)) return;
    for (const Node& option : decorator.arguments()) {
      if (option.text != "private" && option.text != "check_well_formed") add(option);
    }
  }

  // What else a module's class says that the function may depend on.
  void add_module(const Node& module, const Node& definition) {
    for (const Node& decorator : module.decorators()) {
      if (evaluator_.decorator_name(decorator) != "I.ir_module") add(decorator);
    }
    const bool is_relax = std::ranges::any_of(definition.decorators(), [&](const Node& decorator) {
      return evaluator_.decorator_name(decorator) == "R.function";
    });
    for (const Node* other : evaluator_.declarations(module).members) {
      const Node& member = *other;
      evaluator_.spend(1 + definition.source.size() / 256);
      const auto is_named = [&](const Node& node) {
        return node.is(Kind::Attribute, member.is(Kind::Assign) ? member.target().text : member.text);
      };
      const auto is_constant = [](const Node& node) { return node.is(Kind::Name, "metadata"); };
      if (member.is(Kind::Expression) ? is_relax && python::any_node(member, is_constant)
                                      : python::any_node(definition, is_named))
        add(member);
    }
  }

  void add_all_but_programs(const Node& node) {
    // Printing adds imports and a module's class, and drops those that no name uses.
    if (is_program(node) || (node.is(Kind::Import) && node.column == 1 && !node.imports_all())) return;
    if (node.is(Kind::Class) && std::ranges::any_of(node.body(), is_program)) {
      for (const Node& member : node.body()) add_all_but_programs(member);
      return;
    }
    if (!node.is_statement() || node.is(Kind::Expression)) return add(node);
    fmt::format_to(std::back_inserter(text_), "({} {}", static_cast<int>(node.kind), node.text);
    for (const Node& child : node) add_all_but_programs(child);
    text_ += ')';
  }

  void add(const Node& node) {
    if (node.is(Kind::Expression) && node.value().is(Kind::String)) return;
    const bool is_number = node.is(Kind::Int) || node.is(Kind::Float);
    const std::string_view text = is_number ? ""
                                  : node.is(Kind::OtherExpression) || node.is(Kind::OtherStatement)
                                      ? node.source
                                      : node.text;
    const Kind kind = node.is(Kind::List) ? Kind::Tuple : node.kind;
    fmt::format_to(std::back_inserter(text_), "({} {}:{}", static_cast<int>(kind), text.size(), text);
    if (node.integer != 0 || node.real != 0)
      fmt::format_to(std::back_inserter(text_), " {} {}", node.integer, node.real);
    for (const Node& child : node) add(child);
    text_ += ')';
    if (node.is(Kind::Name)) add_name(node.text);
    // A size may be a string that names a constant.
    const std::string_view callee = node.is(Kind::Call) ? node.callee().text : "";
    if ((callee == "Buffer" || callee == "buffer" || callee == "Tensor") && !node.arguments().empty()) {
      for (const Node& extent : python::items_of(node.arguments().front())) {
        if (extent.is(Kind::String)) add_words(extent.text);
      }
    }
  }

  void add_words(std::string_view text) {
    constexpr std::string_view kSeparators = " +-*/%(),.";
    for (std::size_t at = 0; (at = text.find_first_not_of(kSeparators, at)) != std::string_view::npos;) {
      const std::string_view word = text.substr(at, text.find_first_of(kSeparators, at) - at);
      add_name(word);
      at += word.size();
    }
  }

  void add_name(std::string_view name) {
    if (!seen_.emplace(scope_, name).second) return;
    const Value* value = evaluator_.find(name, scope_);
    if (value != nullptr) outer_.push_back(*value);
    // A class's names do not hide the outer ones from its functions.
    const bool is_class = scope_->node != nullptr && scope_->node->is(Kind::Class);
    const Value* hidden = is_class ? evaluator_.find(name, scope_->parent) : nullptr;
    if (hidden != nullptr && hidden != value) outer_.push_back(*hidden);
    depends_on_running_ |= value == nullptr ? evaluator_.has_unseen_names()
                                            : value->is(Is::Symbol) && evaluator_.is_patched(value->text);
  }

  void add(const Value& value) {
    evaluator_.spend(1);
    // A variable's node is only its place.
    const Node* node = value.expr ? nullptr : value.node;
    fmt::format_to(std::back_inserter(text_), "[{} {} {} {}:{}", static_cast<int>(value.kind), value.integer,
                   value.real, value.is(Is::Unknown) ? 0 : value.text.size(),
                   value.is(Is::Unknown) ? "" : value.text);
    const auto add_expr = [&](const Expr& expr) {
      fmt::format_to(std::back_inserter(text_), " {} {}", to_string(expr), expr.hash());
    };
    if (value.expr) add_expr(value.expr);
    if (const Buffer& buffer = value.buffer) {
      fmt::format_to(std::back_inserter(text_), " {} {} {} {}", to_string(buffer->type), buffer->scope,
                     buffer->alignment, buffer->offset_factor);
      std::ranges::for_each(buffer->shape, add_expr);
      text_ += ';';
      std::ranges::for_each(buffer->strides, add_expr);
    }
    // The constants that TVM left out of a text may be any, so they equal only those of this very reading.
    if (value.is(Is::Symbol) && value.text == "metadata")
      fmt::format_to(std::back_inserter(text_), " {}", fmt::ptr(evaluator_.tree().source().get()));
    // Another program of the file has a verdict of its own.
    const bool is_own = node == nullptr ? !value.is(Is::Symbol) : !is_program(*node);
    if (value.parts && is_own) add_parts(*value.parts);
    if (node != nullptr && is_own && seen_nodes_.emplace(value.scope, node).second) {
      const ScopedValue closure(scope_, value.scope != nullptr ? value.scope : scope_);
      add(*node);
    }
    depends_on_running_ |= is_own && node != nullptr && !value.is(Is::Function);
    if (node != nullptr && is_own) add_place(value.scope, node);
    text_ += ']';
  }

  void add_parts(const Parts& parts) {
    depends_on_running_ |= parts.lost != nullptr || parts.form == Form::Once;
    const auto [entry, is_new] = numbers_.emplace(&parts, numbers_.size());
    fmt::format_to(std::back_inserter(text_), " {}#{}", parts.values.size(), entry->second);
    // They follow in turn, so that lists may nest to any depth.
    if (is_new) outer_.insert(outer_.end(), parts.values.begin(), parts.values.end());
  }

  // Tells apart functions whose syntax has been written out before.
  void add_place(const Scope* scope, const Node* node) {
    for (const void* key : {static_cast<const void*>(scope), static_cast<const void*>(node)})
      fmt::format_to(std::back_inserter(text_), " #{}", numbers_.emplace(key, numbers_.size()).first->second);
  }

  Evaluator& evaluator_;
  Scope* scope_;
  std::string text_;
  std::set<std::pair<const Scope*, std::string_view>> seen_;
  std::set<std::pair<const Scope*, const Node*>> seen_nodes_;
  std::map<const void*, std::size_t> numbers_;
  std::vector<Value> outer_;
  /// Any statement may have a say in an unknown value, or in the attributes of a class.
  bool depends_on_running_ = false;
};

// Our printing is handed to TVM to run, so it may repeat only calls of a few of TVM's functions on plain
// data.
bool is_inert(const Node& node, std::vector<std::string_view> parameters) {
  std::span<const Node> rest = node.children();
  if (node.is(Kind::Name)) return std::ranges::count(parameters, node.text) > 0;
  if (node.is(Kind::Lambda)) {
    for (const Node& parameter : node.parameters()) {
      if (parameter.default_value() || parameter.text == "T") return false;
      parameters.push_back(parameter.text);
    }
    rest = {&node.body(), 1};
  } else if (node.is(Kind::Call)) {
    const std::string_view name = node.callee().text;
    if (!node.callee().is(Kind::Attribute) || !node.callee().value().is(Kind::Name, "T") ||
        (name != "index_map" && name != "target" && !type_called(name))) {
      return false;
    }
    rest = node.arguments();
  } else if (node.kind > Kind::None && !node.is(Kind::Unary) && !node.is(Kind::Binary) &&
             !node.is(Kind::Keyword) && !node.is(Kind::Tuple) && !node.is(Kind::List) &&
             !node.is(Kind::Dict) && !node.is(Kind::Pair)) {
    return false;
  }
  return std::ranges::all_of(rest, [&](const Node& child) { return is_inert(child, parameters); });
}

}  // namespace

std::string fingerprint(Evaluator& evaluator, const Node& definition) {
  return Fingerprinter(evaluator).of_definition(definition);
}

Attribute opaque_attribute(std::string text, std::string fingerprint) {
  return {
      .kind = Attribute::Kind::Dict,
      .items = {{.scalar = make_string(std::move(text))}, {.scalar = make_string(std::move(fingerprint))}},
      .keys = {std::string(kOpaqueText), "tirproof.fingerprint"}};
}

Attribute opaque_attribute(Evaluator& evaluator, const Node& value) {
  const bool is_repeated =
      value.is(Kind::Call) && value.source.find('\n') == std::string_view::npos && is_inert(value, {});
  return opaque_attribute(std::string(is_repeated ? value.source : ""),
                          Fingerprinter(evaluator).of_expression(value));
}

const Node* attributes_in(const Node& statement) {
  if (!statement.is(Kind::Expression)) return nullptr;
  const Node& call = statement.value();
  if (!call.is(Kind::Call) || !call.callee().is(Kind::Attribute, "func_attr")) return nullptr;
  const Node& dict = call.only_argument();
  const auto has_plain_key = [](const Node& pair) {
    return pair.is(Kind::Pair) && pair.key().is(Kind::String);
  };
  return dict.is(Kind::Dict) && std::ranges::all_of(dict, has_plain_key) ? &dict : nullptr;
}

}  // namespace tirproof::detail::tvmscript
