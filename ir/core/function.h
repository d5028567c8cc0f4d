// Functions and modules.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/core/stmt.h"

namespace tirproof {

/// A buffer or a scalar, never both.
struct Param {
  Buffer buffer;
  Var scalar;

  const std::string& name() const { return buffer ? buffer->name : scalar.name(); }
  Type type() const { return buffer ? buffer->type : scalar.type(); }
};

/// Why a function has no body in this IR, and what stands in for it.
struct Unmodelled {
  /// "while", "T.launch_thread", "a Relax function"...
  std::string construct;
  SourcePos pos;
  /// The definition as written, for printing.
  std::string text;
  /// Its signature and body, free of layout, comments and attributes: equal exactly when they are unchanged.
  std::string fingerprint;
};

struct Function {
  std::string name = "main";
  std::vector<Param> params;
  /// The symbolic sizes, each at least 1, in order of first use in the parameters' shapes. A scalar
  /// parameter is here too if a shape uses it.
  std::vector<Var> sizes;
  /// Keys are without a dialect's prefix: "noalias" for "tir.noalias" and "tirx.noalias".
  Attributes attributes;
  /// Always a Block with no axes, the root; absent only if `unmodelled` is set.
  Stmt body;
  std::optional<Unmodelled> unmodelled;
  SourcePos pos;

  /// Throws Unsupported for an unmodelled function.
  const Block& root() const;
};

struct Module {
  std::vector<Function> functions;

  const Function* find(std::string_view name) const;
  /// The function called `name`; for an empty name the only TensorIR function, or else `main`.
  /// Throws an InputError that lists the names.
  const Function& function(std::string_view name = {}) const;
};

/// `lambda inputs: outputs`
struct IndexMap {
  std::vector<Var> inputs;
  std::vector<Expr> outputs;

  std::vector<Expr> operator()(const std::vector<Expr>& indices) const;
};

}  // namespace tirproof
