// A script's tensor expressions: `te.placeholder`, `te.compute` and the like. A tensor is a Buffer value.
#pragma once

#include <optional>
#include <vector>

#include "ir/core/te.h"
#include "ir/formats/evaluator/evaluator.h"

namespace tirproof::detail::sched {

class TensorExpressions {
public:
  explicit TensorExpressions(tvmscript::Evaluator& evaluator) : evaluator_(evaluator) {}

  /// Nothing if the call makes no tensor, axis or reduction.
  std::optional<tvmscript::Value> call(const tvmscript::Call& call);
  static Function create_prim_func(const tvmscript::Call& call);

private:
  const te::ReduceAxis* axis_of(const tvmscript::Value& value) const;
  std::optional<tvmscript::Value> reduction(const tvmscript::Call& call) const;
  tvmscript::Value compute(const tvmscript::Call& call);

  tvmscript::Evaluator& evaluator_;
  std::vector<te::ReduceAxis> axes_;
};

}  // namespace tirproof::detail::sched
