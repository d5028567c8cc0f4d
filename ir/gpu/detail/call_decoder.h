// What a row of the table of intrinsics works with, to read a call's arguments and to write its loops.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "ir/gpu/intrinsics.h"

namespace tirproof::detail {

inline Expr wide(const Expr& expr) { return cast(Type::Int64, expr); }

/// Where a view starts in the buffer that is behind it and all other views.
struct Window {
  Buffer storage;
  /// In int64.
  std::vector<Expr> origin;
};

class CallDecoder {
public:
  /// For each buffer that the function's calls have loaded so far, whether that was column-major.
  using Layouts = std::unordered_map<Buffer, bool>;

  /// `enclosing` are the statements round the call, from the function's body inwards.
  CallDecoder(const Intrinsic& row, const Stmt& stmt, std::span<const Stmt> enclosing, Layouts& layouts);

  IntrinsicCall decode() &&;

  const Expr& arg(std::size_t index) const { return stmt_.as<Evaluate>()->value.arg(index); }
  /// The type that stands before the arguments, if any does.
  std::optional<Type> given_type() const { return given_type_; }
  std::span<const Stmt> enclosing() const { return enclosing_; }
  IntrinsicCall& result() { return call_; }
  /// Throws Unsupported unless it holds.
  void require(bool holds, std::string_view cause) const;
  /// See `IntrinsicCall::deviation`.
  void deviate(std::string cause);
  /// Appends to `IntrinsicCall::operands`.
  void pass(const std::vector<Expr>& operands);

  /// The buffer whose `data` this is, which must have that many constant extents. It is passed on.
  Buffer view_at(const Expr& pointer, std::size_t rank);
  Window window(const Buffer& view) const;
  StorageScope scope(const Buffer& view) const { return scope_of(window(view).storage); }
  /// In int64, with each `elem_offset` and `strides[i]` as the storage's declared, row-major shape has it.
  Expr resolve_fields(const Expr& expr) const;
  Layouts& layouts() const { return layouts_; }

  Stmt loop(const Var& var, std::int64_t extent, Stmt body) const {
    return stmt_.with(For{.var = var, .extent = extent, .body = std::move(body)});
  }
  /// `element` is a Load.
  Stmt assign(const Expr& element, Expr value) const {
    return stmt_.with(Store{element.buffer(), element.args(), std::move(value)});
  }
  /// What the instruction needs. It is proved, and not assumed.
  Stmt assume(Expr condition) const { return stmt_.with(Assume{std::move(condition)}); }

private:
  /// Without the type.
  Stmt stmt_;
  std::optional<Type> given_type_;
  std::span<const Stmt> enclosing_;
  std::vector<View> views_;
  Layouts& layouts_;
  IntrinsicCall call_;
};

}  // namespace tirproof::detail
