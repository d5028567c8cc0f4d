// Reads one @T.prim_func.
#pragma once

#include <map>
#include <set>
#include <string_view>

#include "ir/core/function.h"
#include "ir/core/visit.h"
#include "ir/formats/detail/tvmscript/evaluator.h"
#include "ir/formats/detail/tvmscript/suite.h"
#include "ir/formats/tvmscript.h"

namespace tirproof::detail::tvmscript {

/// The name under which a function attribute is kept, and the one that a dialect with `prefix` gives it.
std::string attribute_key(std::string_view written);
std::string written_attribute_key(std::string_view key, std::string_view prefix);

/// The variables of the parameters' shapes, in order of first use.
std::vector<Var> sizes_in(const std::vector<Param>& params);

/// Names that are assigned again in a suite nested within the one that first sets them: the Name nodes of
/// those first assignments.
std::set<const Node*> find_mutable_names(const Node& suite);

class FunctionReader {
public:
  /// `dialect` is the one that the file's imports point to, if any.
  FunctionReader(Evaluator& evaluator, const Node& definition, std::optional<Dialect> dialect);

  /// Throws Unsupported, whose cause is the construct, or InputError.
  Function read();

private:
  /// A block whose text is being read.
  struct OpenBlock {
    Block block;
    /// The one suite that may hold its declarations.
    const Suite* suite = nullptr;
    bool declares_reads = false;
    bool declares_writes = false;
  };

  bool assignment_mutates() const { return dialect_ == Dialect::Current; }

  // signature.cpp
  void read_decorator();
  void declare_sizes();
  void read_parameters();
  void match_handle(const Node& target, const Value& handle, BufferNode description, const Value& offset);
  Buffer define_buffer(std::string_view name, BufferNode description, const Node& node,
                       const Value& offset = {});
  void check_variables(const Stmt& body) const;
  void read_attributes(const Node& dict, Attributes& attributes, bool of_function);

  // statements.cpp
  Stmt nested_suite(const Node& suite, const Suite& outer, int levels = 1);
  void statements(const Node& suite, Suite& out);
  void statement(const Node& node, Suite& out);
  void expression_statement(const Node& node, Suite& out);
  void assignment(const Node& node, Suite& out);
  void assign(const Node& target, const Value& value, std::optional<Type> type, Suite& out);
  Buffer declare_cell(const Node& target, Type type, Suite& out);
  void define_variable(const Node& target, const Expr& value, Suite& out);
  void annotated_assignment(const Node& node, Suite& out);
  void loop(const Node& node, Suite& out);
  std::vector<For> loop_headers(const Node& iterable);
  void branch(const Node& node, Suite& out);
  void with(const Node& node, Suite& out);
  void assertion(const Node& node, Suite& out);
  /// "T.grid" for a call of it; empty for anything but a call of a Symbol.
  std::string callee_of(const Node& node);

  // blocks.cpp
  Stmt block(const Node& node, const Call& call, const Suite& outer);
  Stmt finish_block(OpenBlock& open, const Suite& body, const Node& node, bool is_root);
  bool block_declaration(const Node& call, const std::string& name, const Suite& out);
  void init(const Node& suite, const Suite& out);
  void axes(const Node& target, const Call& call, const Suite& out);
  void allocation(const Node& target, const Call& call, Suite& out);
  void match_buffer(const Node& target, const Node& call, const Suite& out);
  Block& open_block(std::string_view declaration, const Suite& out, bool may_be_root = false);
  void regions(const Node& node, std::vector<Region>& out);
  Region region(const Node& node);

  Evaluator& evaluator_;
  const SyntaxTree& tree_;
  const Node& definition_;
  Function function_;
  /// In current TVM, assignment changes a variable; in 0.20 it declares another.
  std::optional<Dialect> dialect_;
  /// In current TVM, T.alloc_buffer is a statement; in 0.20 it declares a buffer of the block.
  bool allocation_is_statement_ = false;
  std::set<const Node*> mutable_names_;
  OpenBlock root_;
  OpenBlock* open_ = &root_;
  /// Whether the body is one block named "root", which then needs none around it.
  bool explicit_root_ = false;
  ExprMap<Range> loop_ranges_;
  /// The variables that a statement or the signature gives a value.
  std::set<const ExprNode*> defined_;
  std::map<const ExprNode*, std::size_t> handles_;
};

}  // namespace tirproof::detail::tvmscript
