// How a command names its program: a file, or a workload at a shape.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/workloads/workloads.h"

namespace tirproof {

struct NamedProgram {
  Source source;
  /// Absent for a file.
  std::optional<Workload> workload;
  /// The shape that was asked for. With none it is empty, and the constants are as the files have them.
  Sizes sizes;
  /// Those that it is read from, which no output may replace.
  std::vector<std::filesystem::path> files;

  /// A file that goes with the program, such as its scheduled form, at the same shape.
  Source companion(const std::filesystem::path& file) const;
  /// Such a file, or else one of the workload's schedules: "cuda/naive", or "packed", which is sought under
  /// `target` first. These also get the `machine`'s constants, such as LANES. Null for an empty name.
  Source schedule(const std::string& name, std::string_view target = "cpu", const Sizes& machine = {}) const;
  /// One of `schedules_of` the workload.
  Source own_schedule(const std::string& name, Sizes machine) const;
};

/// Rather than a file, whether or not there is such a workload.
bool names_a_workload(const std::string& name);

/// A file wins over a workload of its name. `shape` may be empty, and goes with a workload's name, its folder
/// or its program.py. Throws InputError.
NamedProgram load_program(const std::string& name, std::string_view shape = {});

/// A stored schedule may be the program as it is after one. A script may define functions too, for an
/// intrinsic.
bool is_whole_program(const Source& schedule);

/// All of them, as "cpu/packed".
std::vector<std::string> schedules_of(const Workload& workload);

}  // namespace tirproof
