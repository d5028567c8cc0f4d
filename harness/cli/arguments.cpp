#include "harness/cli/arguments.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

#include "ir/core/detail/signature.h"
#include "ir/core/error.h"
#include "ir/formats/detail/npy_folder.h"
#include "ir/formats/npy.h"

namespace tirproof::detail::cli {
namespace {

void require_sizes_exist(const Function& function, const Sizes& sizes) {
  std::vector<std::string> names;
  for (const Var& size : function.sizes) names.push_back(size.name());
  for (const auto& size : sizes) {
    if (std::ranges::count(names, size.first) != 0) continue;
    throw InputError(fmt::format(
        "{} has no size `{}`; {}", function.name, size.first,
        names.empty() ? "its shapes are static" : fmt::format("its sizes are: {}", fmt::join(names, ", "))));
  }
}

}  // namespace

Arguments load_arguments(const Function& function, const std::filesystem::path& folder, const Sizes& sizes,
                         std::uint64_t seed) {
  if (!folder.empty() && !std::filesystem::is_directory(folder))
    throw InputError(fmt::format("{}: no such folder", folder.string()));
  require_sizes_exist(function, sizes);
  std::vector<std::optional<Tensor>> given;
  std::vector<std::optional<ArgumentShape>> shapes;
  for (const Param& param : function.params) {
    const bool present = !folder.empty() && std::filesystem::exists(npy_path(folder, param));
    given.push_back(present ? std::optional(read_npy(npy_path(folder, param), param.type())) : std::nullopt);
    shapes.push_back(present ? std::optional(ArgumentShape::of(*given.back())) : std::nullopt);
  }
  Arguments arguments =
      noise_arguments(function, fit_sizes(function, shapes, sizes), Noise::SmallIntegers, seed);
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i]) {
      arguments[i] = std::move(*given[i]);
    } else if (is_signed(arguments[i].type()) && bits(arguments[i].type()) >= 32) {
      // Such integers are often indices.
      for (std::int64_t k = 0; k < arguments[i].size(); ++k)
        arguments[i].set_int(k, std::abs(arguments[i].get_int(k)));
    }
  }
  return arguments;
}

}  // namespace tirproof::detail::cli
