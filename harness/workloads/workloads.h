// Workloads: programs at any shape, with their schedules. A workload is a folder:
//
//   program.py          TVMScript whose sizes are top-level constants, such as `M = 128`
//   workload.json       {"format": 1, "summary": "...", "sizes": ["M", "N", "K"]}
//   TARGET/NAME.py      a schedule for `cpu` or `cuda`; it may have such constants too
//   TARGET/ladder.json  {"format": 1, "runs": [{"shape": "128x128x128", "variants": ["naive", NAME...]}]}
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "ir/core/tensor.h"
#include "support/json.h"

namespace tirproof {

/// What a ladder or a layer accepts of a proof beyond the default, as `--algebraic` and `--ignore-casts` do.
struct Grade {
  bool algebraic = false;
  bool ignore_casts = false;
};

/// From the members "algebraic" and "ignore_casts".
Grade read_grade(const detail::Json& json);

/// The variants that `bench` times at one shape. "naive" is the program without a schedule.
struct LadderRun {
  Sizes sizes;
  std::vector<std::string> variants;
  /// `"quick": true` puts a run in `bench --quick`, and in that alone.
  bool quick = false;
  Grade grade;
};

struct Workload {
  std::string name;
  std::string summary;
  std::filesystem::path folder;
  /// The constants that make a shape, in the order in which it is written.
  std::vector<std::string> sizes;

  Source program(const Sizes& constants) const;
  /// Throws an InputError that lists the schedules.
  Source schedule(std::string_view target, std::string_view schedule_name, const Sizes& constants) const;
  /// Empty if there is none for the target.
  std::vector<LadderRun> ladder(std::string_view target) const;

  /// "128x64x32"
  std::string shape_text(const Sizes& values) const;
  Sizes parse_shape(std::string_view text) const;
  /// As program.py has them. Throws InputError for a size that it does not define.
  Sizes default_sizes() const;
  std::vector<std::string> schedule_names(std::string_view target) const;
};

/// Beside the installed program, or else in the source tree.
std::filesystem::path corpora_folder();
/// Of the workloads in the corpora, sorted.
std::vector<std::string> workload_names();
/// By name, or by the path of its folder. Throws an InputError that lists the names.
Workload load_workload(const std::string& name);

/// Gives each line `NAME = integer` that starts in the first column the value that `constants` has for it, if
/// any.
Source with_constants(const Source& source, const Sizes& constants);

}  // namespace tirproof
