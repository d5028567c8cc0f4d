// The data that kernels are timed on, and whether they computed the right results from it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/core/tensor.h"
#include "schedule/schedule.h"

namespace tirproof::detail::bench {

/// Noise. Where data decides an index or the length of a loop, integers are 0, since noise could leave the
/// bounds. Words that the program takes apart are random in every bit.
Arguments benchmark_arguments(const Function& program, const Sizes& sizes);

/// The arguments as a function takes them after `layouts`, which are steps that laid a parameter out anew.
Arguments laid_out(Arguments arguments, const std::vector<Step>& layouts, const Sizes& sizes);
/// The reverse.
Arguments laid_back(Arguments arguments, const std::vector<Step>& layouts, const Sizes& sizes);

/// The distinct shapes of the parameters: "64x32,32".
std::string shape_label(const Function& program, const Sizes& sizes);

/// Half the digits of the narrowest float type. One term missing from a sum of a million is still more than
/// that.
double tolerance_for(const Function& program);

/// The first element that differs by more than rounding in the program's narrowest float type could explain:
/// "C[3, 4] is 1.5 and should be 2".
std::optional<std::string> first_error(const Function& program, const Arguments& results,
                                       const Arguments& expected, double more_tolerance = 0);

/// Whether `layout_free_buffers` lists the parameter: constant weights, which may be laid out ahead.
bool is_layout_free(const Function& program, std::size_t param);
bool is_written(const Function& program, std::size_t param);

/// In huge pages where the original is, as a plain copy is not. Those are quicker to fill and to read.
Arguments copy_of(const Arguments& arguments);

/// Each element as a cast would give it.
Tensor converted(Tensor tensor, Type type);
Arguments typed_for(const Function& program, Arguments arguments);

}  // namespace tirproof::detail::bench
