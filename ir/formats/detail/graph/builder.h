// A graph's function in the making: its values, buffers and blocks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/core/function.h"
#include "ir/formats/detail/graph/extents.h"
#include "ir/formats/detail/graph/syntax.h"

namespace tirproof::detail::graph {

using Indices = std::vector<Expr>;

struct Value {
  TypeSyntax type;
  /// Absent for a scalar.
  Buffer buffer;
  /// A scalar's value, or the constant that fills a tensor; else absent.
  Expr scalar;

  const std::vector<Expr>& shape() const { return buffer->shape; }
  std::size_t rank() const { return buffer->rank(); }
  Expr at(const Indices& indices) const { return make_load(buffer, indices); }
};

/// An op whose operands are looked up, and agree with the types that it gives them.
struct TypedOp {
  const Operation& syntax;
  std::vector<Value> operands;
  std::vector<TypeSyntax> results;

  [[noreturn]] void fail(const std::string& cause) const;
  void require_operands(std::size_t count) const;
  const Value& tensor(std::size_t operand) const;
  /// The only result's type, which is a tensor.
  const TypeSyntax& result() const;
  /// A dimension of a tensor of this rank, from an attribute.
  std::size_t dimension(const Literal& literal, std::size_t rank) const;
};

/// The two parts of a reduction's block, given its spatial and its reduce iterators.
struct Fold {
  Stmt init;
  Stmt update;
};
using FoldBody = std::function<Fold(const Indices& at, const Indices& along)>;

class Builder {
public:
  /// Declares the arguments.
  Builder(const GraphSyntax& graph, Extents& extents);

  Extents& extents() { return extents_; }
  const Value& find(const ValueName& name) const;
  /// Fails if the condition on the sizes is false, and has the function assert it if that is not known.
  void require(const TypedOp& op, const Expr& condition, const std::string& otherwise);

  /// Defines a result of `op`, after checking its declared type against this one.
  Buffer define(const TypedOp& op, std::size_t result, Type element, std::vector<Expr> shape, Expr fill = {});
  void define_scalar(const TypedOp& op, Expr value);
  /// A buffer for a part of an op's work.
  Buffer temporary(const TypedOp& op, std::string_view role, Type element, std::vector<Expr> shape);

  /// Adds the block `out[i] = value(i)`.
  void compute(const TypedOp& op, const Buffer& out, const std::function<Expr(const Indices&)>& value);
  /// Adds a block over the elements of `out` and the extents `along`.
  void fold(const TypedOp& op, const Buffer& out, const std::vector<Expr>& along, const FoldBody& body);

  /// `op` is the closing `results`.
  Function finish(const TypedOp& op);

private:
  void declare_argument(const Port& port);
  void bind(const ValueName& name, Value value);
  std::vector<Expr> fit(const TypedOp& op, const TypeSyntax& declared, Type element, std::vector<Expr> shape);
  Buffer result_buffer(std::size_t index, Type element, std::vector<Expr> shape);
  void collect_sizes(Function& function) const;

  const GraphSyntax& graph_;
  Extents& extents_;
  std::unordered_map<std::string, Value> values_;
  /// The first result that each returned value is.
  std::unordered_map<std::string, std::size_t> returned_;
  std::vector<Param> arguments_;
  std::vector<Buffer> results_;
  std::vector<Buffer> temporaries_;
  std::vector<Stmt> assertions_;
  std::vector<Stmt> blocks_;
};

// The families of ops. Each returns false for an op that is not its own.
bool build_pointwise_op(Builder& builder, const TypedOp& op);
bool build_layout_op(Builder& builder, const TypedOp& op);
bool build_reduction_op(Builder& builder, const TypedOp& op);

}  // namespace tirproof::detail::graph
