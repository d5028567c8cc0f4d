// What is swept: a workload, or a function of the user's.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "harness/sweep/detail/cases/references.h"

namespace tirproof::detail::sweep {

struct SweptProgram {
  std::string name;
  Source source;
  /// As --function gave it.
  std::string function;
  /// Null if schedules are held against the unscheduled program, interpreted.
  const Reference* reference = nullptr;
  std::vector<Dimension> dimensions;
  /// The values that the source gives to those dimensions that are constants of it. The others are the
  /// function's symbolic sizes.
  Sizes constants;
  /// Of a workload that has no `reference`.
  std::filesystem::path folder;

  // What such a workload's unscheduled program must match.

  Source numpy_reference;
  /// A function in a shared library, which `open_reference` finds.
  std::filesystem::path library;
  std::string symbol;
  void* native_reference = nullptr;

  /// False only if the sizes surely make no program.
  bool fits(const Sizes& sizes) const;
  /// "3x5x7"
  std::string shape_text(const Sizes& sizes) const;
  std::vector<std::filesystem::path> files() const;

  // These throw InputError.

  /// `ranges` are by name, and may have others' too. `shape` is empty, or has a range for each dimension.
  void narrow(const std::map<std::string, std::string>& ranges, const std::string& shape = {});
  void open_reference();
};

/// From a workload's name or folder, or a file. It runs none of the user's code. A name is sought in
/// `corpora`, which is by default the program's own. Throws InputError.
SweptProgram load_program(const std::string& name, const std::string& function = {},
                          const std::filesystem::path& corpora = {});
SweptProgram program_from(std::string name, const Source& source, const std::string& function);
/// Those of corpora/sweep/lowering.py, which `load_program` knows by name.
std::vector<SweptProgram> lowering_programs();

}  // namespace tirproof::detail::sweep
