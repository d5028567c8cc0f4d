// Graph text as a tree. The custom and the generic form of an op give the same node.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/source.h"

namespace tirproof::detail::graph {

/// The extent `?`.
inline constexpr std::int64_t kDynamic = -1;

struct TypeSyntax {
  bool is_tensor = false;
  std::vector<std::int64_t> shape;
  /// As written: "f32", "si8", "index".
  std::string element;
  SourcePos pos;

  std::string text() const;
};

struct Literal {
  enum class Kind : std::uint8_t { Word, Number, String, List, Dense, Dictionary, Signature };

  Kind kind = Kind::Dictionary;
  /// A word, number or string. An enumerator is a word, however it was wrapped.
  std::string text;
  std::vector<Literal> items;
  /// A dictionary's keys, without the dialect's prefix.
  std::vector<std::string> keys;
  /// What follows a colon, or a signature's results.
  std::vector<TypeSyntax> types;
  SourcePos pos;

  const Literal* find(std::string_view key) const;
};

struct ValueName {
  /// Without the %. The results of `%r:2` are r#0 and r#1.
  std::string text;
  SourcePos pos;
};

/// An argument, or a result, which has no name.
struct Port {
  ValueName name;
  TypeSyntax type;
  Literal attributes;
};

struct Operation {
  /// Without `nv_tensor_ir.`.
  std::string name;
  SourcePos pos;
  std::vector<ValueName> results;
  /// Those of `dynamic_dims` and `accum` come last.
  std::vector<ValueName> operands;
  /// A bare constant is under "value", and a bare word under "predicate".
  Literal attributes;
  /// The types before the arrow, or the only ones.
  std::vector<TypeSyntax> types;
  std::optional<std::vector<TypeSyntax>> result_types;
  // Its region:
  std::vector<Port> arguments;
  std::vector<Operation> body;
};

struct GraphSyntax {
  std::string name;
  /// Holds the arguments, the attributes and the body.
  Operation op;
  std::vector<Port> results;
  std::string_view text;
};

/// Throws InputError. The result points into the source.
std::vector<GraphSyntax> parse_graphs(const Source& source);

}  // namespace tirproof::detail::graph
