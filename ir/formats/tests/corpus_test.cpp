// Every program of the corpus is read, and printed so that it reads back the same.
#include <gtest/gtest.h>

#include <filesystem>

#include "ir/core/same_ir.h"
#include "ir/formats/numpy_reference.h"
#include "ir/formats/tvmscript.h"

namespace tirproof {
namespace {

std::vector<std::filesystem::path> corpus_programs() {
  std::vector<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("corpora/cases")) {
    const std::string name = entry.path().filename();
    if (name == "before.py" || name == "after.py" || name == "intrinsic.py") paths.push_back(entry.path());
  }
  return paths;
}

TEST(Corpus, PrintThenReadGivesTheSameIr) {
  const auto paths = corpus_programs();
  ASSERT_GE(paths.size(), 912U);
  for (const auto& path : paths) {
    const Source source = source_from_file(path);
    Module module =
        is_numpy_reference(source)
            ? read_reference(source, read_tvmscript(source_from_file(path.parent_path() / "after.py")))
            : read_tvmscript(source);
    // The text of a reference that is not modelled is no TVMScript.
    if (is_numpy_reference(source) && module.functions[0].unmodelled) continue;
    // Printed, a reference is TVMScript like any other.
    std::erase_if(module.functions[0].attributes,
                  [](const auto& entry) { return entry.first == "tirproof.reference"; });
    for (const Dialect dialect : {Dialect::Tvm020, Dialect::Current}) {
      const Module again = read_tvmscript(print_tvmscript(module, dialect));
      ASSERT_EQ(again.functions.size(), module.functions.size()) << path;
      for (std::size_t i = 0; i < module.functions.size(); ++i) {
        EXPECT_EQ(again.functions[i].name, module.functions[i].name) << path;
        EXPECT_EQ(detail::first_difference(module.functions[i], again.functions[i]).value_or(""), "") << path;
      }
    }
  }
}

}  // namespace
}  // namespace tirproof
