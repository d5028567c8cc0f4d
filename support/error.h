// The three ways to fail: the user's mistake, a limit of ours, and a bug of ours.
#pragma once

#include <stdexcept>
#include <string>

#include "support/source.h"

namespace tirproof {

/// `what()` is `file:line:column: cause`, then the line with a caret, or the cause alone with no position.
class Error : public std::runtime_error {
public:
  explicit Error(std::string cause, SourcePos pos = {});

  const std::string& cause() const { return cause_; }
  const SourcePos& pos() const { return pos_; }

private:
  std::string cause_;
  SourcePos pos_;
};

/// Bad input or usage.
class InputError : public Error {
public:
  using Error::Error;
};

/// Valid input that is beyond this tool or its budget. In a proof it becomes `unknown`.
class Unsupported : public Error {
public:
  using Error::Error;
};

/// A bug in tirproof.
class InternalError : public Error {
public:
  using Error::Error;
};

}  // namespace tirproof
