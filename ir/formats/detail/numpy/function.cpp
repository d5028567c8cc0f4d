// A reference's parameters, temporaries and results.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "ir/core/search.h"
#include "ir/formats/detail/numpy/narrowing.h"
#include "ir/formats/detail/numpy/reference_reader.h"

namespace tirproof::detail::numpy {
namespace {

/// What the last statement returns, other than the function's own parameters.
std::vector<const Node*> new_results(const Node& definition, bool counting_parameters = false) {
  std::vector<const Node*> results;
  const Node& last = definition.body().children().back();
  if (!last.is(Kind::Return) || !last.value() || last.value().is(Kind::None)) return results;
  for (const Node& item :
       last.value().is(Kind::Tuple) ? last.value().children() : std::span(&last.value(), 1)) {
    const auto is_item = [&](const Node& parameter) { return item.is(Kind::Name, parameter.text); };
    if (counting_parameters || std::ranges::none_of(definition.parameters(), is_item))
      results.push_back(&item);
  }
  return results;
}

bool loads(const Stmt& body, const Buffer& buffer) {
  return any_expr(body, [&](const Expr& node) { return node.buffer() == buffer; });
}

/// Whether two loads take the same steps as `index` grows, or opposite ones.
bool have_like_strides(const Expr& a, const Expr& b, const Var& index, const Arith& arith) {
  const auto step = [&](const Expr& place) {
    return arith.simplify(substitute(place, {{index, index + 1}}) - place);
  };
  return std::ranges::any_of(std::array{1, -1}, [&](int sign) {
    return std::ranges::equal(a.args(), b.args(), [&](const Expr& x, const Expr& y) {
      return step(x).as_int() && step(y).is_int(sign * step(x).int_value());
    });
  });
}

}  // namespace

std::optional<std::size_t> arguments_for(const Node& definition, const Function& partner) {
  const Node& parameters = definition.parameters();
  if (parameters.size() > python::kMaxHeight || std::ranges::any_of(parameters, &Node::gathers))
    return std::nullopt;
  const std::size_t required = std::ranges::count_if(parameters, &Node::is_required);
  // `x = x + 1; return x` returns a new array under a parameter's name.
  for (const bool counting_parameters : {false, true}) {
    const std::size_t taken = partner.params.size() - new_results(definition, counting_parameters).size();
    if (taken >= required && taken <= parameters.size() && taken <= partner.params.size()) return taken;
  }
  return std::nullopt;
}

Function ReferenceReader::read(const Value& definition, const Function& partner) {
  constexpr int kMostPasses = 16;
  require_uncompiled(*definition.node);
  joins_.clear();
  for (int pass = 0; pass < kMostPasses; ++pass) {
    retyped_ = false;
    Function function = read_once(definition, partner);
    if (retyped_) continue;
    ranges_.forget_loads();
    return narrowed(std::move(function), partner, ranges_);
  }
  throw Unsupported("a variable whose type keeps changing, or an integer of Python's that keeps growing,");
}

// A scalar parameter is given as a number of Python's.
Value ReferenceReader::argument(const Param& param) {
  if (param.buffer) {
    ranges_.bind_argument(param.buffer);
    return to_value(whole(param.buffer));
  }
  const Value scalar = Value::of(param.scalar);
  parameters_.insert(param.scalar.node());
  if (is_float(param.type())) return Numbers::of(numbers_.python_float(scalar), true);
  ranges_.bind_parameter(param.scalar, sizes_.contains(param.scalar.node()));
  return Numbers::of(param.type() == Type::Bool ? param.scalar : numbers_.python_integer(scalar), true);
}

Function ReferenceReader::read_once(const Value& value, const Function& partner) {
  const Node& definition = *value.node;
  const Frame frame(*this, value.scope);
  numbers_.reset();
  guards_ = 0;
  homes_.clear();
  loops_.clear();
  result_types_.clear();
  sizes_.clear();
  temporaries_.clear();
  results_.clear();
  pos_ = tree().pos(definition);
  Function function{.name = partner.name, .pos = pos_};

  const std::size_t taken = *arguments_for(definition, partner);
  const auto name_of = [&](std::size_t i) {
    return i < taken ? std::string(definition.parameters().children()[i].text) : partner.params[i].name();
  };
  Substitution own;
  for (std::size_t i = 0; i < partner.params.size(); ++i) {
    if (const Var& scalar = partner.params[i].scalar)
      own.emplace(scalar, make_var(name_of(i), scalar.type()));
  }
  for (const Var& size : partner.sizes) {
    function.sizes.push_back(own.emplace(size, make_var(size.name(), size.type())).first->second);
    arith_.bind_size(function.sizes.back());
    ranges_.bind_parameter(function.sizes.back(), true);
    sizes_.insert(function.sizes.back().node());
  }
  parameters_ = sizes_;
  for (const Param& result : std::span(partner.params).subspan(taken)) result_types_.insert(result.type());
  for (const Param& theirs : partner.params) {
    if (theirs.scalar) {
      function.params.push_back({nullptr, own.at(theirs.scalar)});
      continue;
    }
    function.params.push_back({make_buffer({.name = name_of(function.params.size()),
                                            .type = theirs.type(),
                                            .shape = substitute(theirs.buffer->shape, own),
                                            .pos = pos_})});
  }

  Suite body;
  out_ = top_ = &body;
  // A name that the function sets anywhere is its own everywhere.
  forget(names_set_in(definition.body().children()));
  for (std::size_t i = 0; i < definition.parameters().size(); ++i) {
    const Node& parameter = definition.parameters().children()[i];
    if (i >= taken && !parameter.default_value()) throw Unsupported("a parameter with no partner");
    bind(parameter.text, i < taken ? argument(function.params[i]) : default_argument(value, i));
  }
  const Node& last = definition.body().children().back();
  statements(definition.body().children().first(definition.body().size() - (last.is(Kind::Return) ? 1 : 0)),
             false);
  const auto wanted = std::span(function.params).subspan(taken);
  const bool counting_parameters = new_results(definition).size() != wanted.size();
  const auto results = new_results(definition, counting_parameters);
  for (const Node* result : new_results(definition, true)) {
    const auto place = std::ranges::find(results, result) - results.begin();
    at(*result, [&] { deliver(*result, place < std::ssize(wanted) ? wanted[place] : Param{}, function); });
  }

  Stmt stmt = body.finish();
  // A temporary that is only a result is the parameter itself, unless that would hide a read of np.empty.
  for (const auto& [temporary, parameter] : results_) {
    if (!empty_.contains(temporary) || !loads(stmt, temporary)) {
      stmt = replace_buffer(stmt, temporary, parameter);
      std::erase(temporaries_, temporary);
      continue;
    }
    Suite copy;
    out_ = &copy;
    store(whole(parameter), to_value(whole(temporary)));
    stmt = make_sequence({stmt, copy.finish()});
  }
  out_ = top_ = nullptr;
  const auto say = [&](std::string key, std::string text) {
    if (!text.empty())
      set_attribute(function.attributes, std::move(key), {.scalar = make_string(std::move(text))});
  };
  set_attribute(function.attributes, "tirproof.reference", {.scalar = make_bool(true)});
  say("assumption", fmt::format("{}", fmt::join(numbers_.assumptions, "; ")));
  say("inexact", std::string(numbers_.inexact));
  function.body = Stmt(Block{.name = "root", .allocations = temporaries_, .body = stmt}, function.pos);
  return function;
}

void ReferenceReader::deliver(const Node& result, const Param& param, const Function& function) {
  pos_ = tree().pos(result);
  const Value value = evaluate(result);
  const Buffer storage = value.array && value.array->depth == 0 ? value.array->storage : nullptr;
  if (!param.buffer) {
    if (param.scalar) throw InputError("this result stands where the other program has a scalar parameter");
    if (storage && std::ranges::count(function.params, storage, &Param::buffer) > 0) return;
    throw InputError("this is a new array, but the other program has no parameter left for it");
  }
  const std::vector<Expr> shape = shape_of(value);
  const auto same = [&](const Expr& a, const Expr& b) { return arith_.can_prove_equal(a, b); };
  const bool is_single =
      std::ranges::all_of(param.buffer->shape, [](const Expr& extent) { return extent.is_int(1); });
  const bool fits = std::ranges::equal(shape, param.buffer->shape, same);
  if (!fits && !(shape.empty() && is_single)) {
    const auto text = [](const std::vector<Expr>& extents) {
      std::string list;
      for (const Expr& extent : extents) list += (list.empty() ? "" : ", ") + to_string(extent);
      return list;
    };
    throw InputError(fmt::format("this result has the shape ({}), but the other program's {} has ({})",
                                 text(shape), param.name(), text(param.buffer->shape)));
  }
  if (!is_held_by(param.type(), value)) {
    const NumberType type = numbers_.type_of(value);
    throw Unsupported(
        fmt::format("a result of {}, which the {} of the other program's {} may not hold (convert it with "
                    "`.astype`, if that is meant),",
                    to_string(type.alone()), to_string(param.type()), param.name()));
  }
  const auto is_taken = [&](const auto& pair) { return pair.first == storage; };
  if (fits && std::ranges::count(temporaries_, storage) > 0 && storage->type == param.type() &&
      std::ranges::none_of(results_, is_taken)) {
    spend(tree().source()->text().size() / 8);
    results_.emplace_back(storage, param.buffer);
  } else {
    store(whole(param.buffer), converted(value, param.type()));
  }
}

bool ReferenceReader::is_held_by(Type type, const Value& value) {
  if (value.array) {
    if (held_by_[value.array->storage].contains(type)) return true;
    Indices probe;
    for (const Expr& extent : value.array->shape) probe.push_back(make_var("i", extent.type()));
    return fits_in(type, value.array->element(probe), ranges_);
  }
  const Mixture mixture = numbers_.mixture_of(Numbers::scalar(value));
  return std::ranges::all_of(mixture.options, [&](const Option& option) {
    if (option.is_python_integer()) return option.bounds.within(type);
    if (option.constant) return fits_in(type, option.constant, ranges_);
    return numpy::holds(type, option.type) ||
           (option.type == mixture.type && fits_in(type, value.expr, ranges_));
  });
}

Array ReferenceReader::allocate(std::string name, const std::vector<Expr>& shape, Type type) {
  // A buffer's shape may use only the sizes, so one that varies gets room for its largest.
  BufferNode description{.name = std::move(name), .type = type, .pos = pos_};
  const auto varies = [&](const Expr& node) {
    return node.op() == Op::Load || (node.op() == Op::Var && !sizes_.contains(node.node()));
  };
  for (const Expr& extent : shape) {
    const std::int64_t largest = arith_.bounds(extent).high;
    if (extent.as_int().value_or(0) < 0) throw Unsupported("an array with a negative extent");
    if (has_load(extent) || (any_node(extent, varies) && largest >= max_value(Type::Int32))) {
      throw Unsupported("an array whose shape changes as the function runs");
    }
    description.shape.push_back(any_node(extent, varies) ? Expr(std::max<std::int64_t>(largest, 0)) : extent);
  }
  Array array = whole(make_buffer(std::move(description)));
  array.shape = shape;
  held_by_[array.storage] = result_types_;
  if (out_ == top_ && out_ != nullptr) {
    temporaries_.push_back(array.storage);
  } else {
    emit(Stmt(Allocate{array.storage}, pos_));
  }
  return array;
}

void ReferenceReader::emit(Stmt stmt) {
  if (guards_ > 0) throw Unsupported("an operation on whole arrays in a conditional expression");
  if (out_ == nullptr) throw Unsupported("an array outside the function");
  spend(4);
  if (const auto* store = stmt.as<Store>()) {
    ranges_.forget_argument(store->buffer);
    std::erase_if(held_by_[store->buffer], [&](Type type) { return !fits_in(type, store->value, ranges_); });
  }
  out_->add(std::move(stmt));
}

Stmt ReferenceReader::nested(const std::function<void()>& body, int levels) {
  Suite inner(out_);
  for (int level = 0; level < levels; ++level) inner.deepen();
  Suite* const outer = std::exchange(out_, &inner);
  const Arith known = arith_;
  try {
    body();
  } catch (const Error&) {
    out_ = outer;
    throw;
  }
  out_ = outer;
  arith_ = known;
  return inner.finish();
}

void ReferenceReader::for_each_index(const std::vector<Expr>& shape,
                                     const std::function<void(const Indices&)>& body) {
  Indices indices;
  for (const Expr& extent : shape)
    indices.push_back(make_var(fmt::format("ax{}", indices.size()), extent.type()));
  if (shape.empty()) return body(indices);
  Stmt stmt = nested([&] { body(indices); }, static_cast<int>(shape.size()));
  for (std::size_t d = shape.size(); d-- > 0;)
    stmt = Stmt(For{.var = indices[d], .extent = shape[d], .body = stmt}, pos_);
  emit(std::move(stmt));
}

void ReferenceReader::store(const Array& target, const Value& value) {
  if (!target.storage) throw Unsupported("a store to an array that has no name");
  if (target.may_be_copy) throw Unsupported("a store to a reshaped array, which NumPy may have copied,");
  const std::vector<Expr> shape = broadcast(target.shape, shape_of(value), arith_);
  const auto same = [&](const Expr& a, const Expr& b) { return arith_.can_prove_equal(a, b); };
  if (!std::ranges::equal(shape, target.shape, same))
    throw InputError("the value is larger than the place that it is stored to");
  if (copied_views_.contains(target.storage)) {
    throw Unsupported(
        "a store to an array after a name was given to a view of it that depends on data or strides");
  }
  Value source = value.array ? value : Value::of(numbers_.assigned(Numbers::scalar(value), target.type));
  if (!shape.empty()) {
    // NumPy computes the whole right side first, which matters if it reads the target anywhere but in place.
    Indices probe;
    for (const Expr& extent : shape) probe.push_back(make_var("i", extent.type()));
    const Expr place = target.element(probe);
    const auto overlaps = [&](const Expr& node) {
      return node.buffer() == target.storage && !equal(node, place);
    };
    if (std::ranges::any_of(place.args(), [&](const Expr& index) { return any_node(index, overlaps); })) {
      throw Unsupported("a slice whose index is loaded from the array that it stores to");
    }
    const Expr element = element_at(source, probe).expr;
    // Between two views with one axis it copies in place, which is the same only if their strides are.
    if (shape.size() == 1 && source.array && source.array->storage == target.storage &&
        uses(element, probe[0]) && !have_like_strides(place, element, probe[0], arith_)) {
      throw Unsupported("a copy between views of one array that have different strides");
    }
    if (any_node(element, overlaps))
      source = source.array ? copy_of(source, "whole") : define("value", source);
  }
  for_each_index(shape, [&](const Indices& at) {
    const Expr place = target.element(at);
    emit(Stmt(Store{place.buffer(), place.args(), numbers_.converted(element_at(source, at), target.type)},
              pos_));
  });
}

Value ReferenceReader::copy_of(const Value& array, std::string name) {
  Array copy = allocate(std::move(name), array.array->shape, array.array->type);
  store(copy, array);
  copy.permuted = array.array->permuted;
  // A view of a new array may have gaps.
  copy.depth = array.array->owner ? 1 : 0;
  return to_value(copy);
}

}  // namespace tirproof::detail::numpy
