// The Evaluator of a file of programs. The reader of schedules builds on it, since a file may hold both.
#pragma once

#include <optional>
#include <set>

#include "ir/formats/evaluator/evaluator.h"
#include "ir/formats/given_values.h"
#include "ir/formats/tvmscript.h"

namespace tirproof::detail::tvmscript {

class ProgramEvaluator : public Evaluator {
public:
  /// `given` may be null.
  ProgramEvaluator(const SyntaxTree& tree, GivenValues* given,
                   std::size_t spare_operations = kSpareOperations);

  /// For a Def that `run_file` offers: nothing if it is plain Python. Throws InputError.
  std::optional<Function> read_definition(const Node& definition);
  /// The definitions that have been put in the place of their launches.
  const std::set<const Node*>& kernels() const { return kernels_; }

  Value operation(std::string_view symbol, const Value& a, const Value& b) override;

protected:
  Value dispatch(const Node& node) override;
  Value call_symbol(Call& call) override;

  bool reads_definition() const { return definition_ != nullptr; }

private:
  bool reads_tirx() const;
  std::optional<Value> given_value(const Node& name);

  GivenValues* given_;
  std::optional<Dialect> dialect_;
  const Node* definition_ = nullptr;
  std::set<const Node*> kernels_;
};

/// As `tirproof::read_tvmscript`. `given` may be null.
Module read_programs(const Source& source, GivenValues* given);

}  // namespace tirproof::detail::tvmscript
