// The elements that an InputRule describes.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/interp/detail/value.h"
#include "verify/counterexample.h"

namespace tirproof::detail::refute {

/// By flat index in BEFORE's shape.
interp::Value draw_element(const InputRule& rule, Type type, std::uint64_t seed, std::size_t param,
                           std::int64_t index);

/// Where AFTER keeps BEFORE's element, as a flat index. Throws Unsupported if the layout leaves its shape.
std::int64_t index_in_after(const InputRule& rule, const Sizes& sizes, std::int64_t index);

}  // namespace tirproof::detail::refute
