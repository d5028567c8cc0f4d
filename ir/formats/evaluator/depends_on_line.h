// An Unsupported whose cause names another line, which only the Evaluator can put as a reader counts it.
#pragma once

#include <string>
#include <utility>

#include "support/document.h"
#include "support/error.h"

namespace tirproof::detail::tvmscript {

class DependsOnLine : public Unsupported {
public:
  DependsOnLine(std::string before, int line, std::string after)
      : Unsupported(before + line_name({nullptr, line}) + after),
        before_(std::move(before)),
        line_(line),
        after_(std::move(after)) {}

  Unsupported at(const SourcePos& pos) const {
    return Unsupported(before_ + line_name({pos.file, line_}) + after_, pos);
  }

private:
  std::string before_;
  int line_;
  std::string after_;
};

}  // namespace tirproof::detail::tvmscript
