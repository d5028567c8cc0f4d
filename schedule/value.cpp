#include "schedule/value.h"

namespace tirproof {

// Out of line, since the variant's special members are slow to compile.
Value::Value(const Value&) = default;
Value::Value(Value&&) noexcept = default;
Value& Value::operator=(const Value&) = default;
Value& Value::operator=(Value&&) noexcept = default;
Value::~Value() = default;

}  // namespace tirproof
