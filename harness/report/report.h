// Tables and plots from the result files of bench, sweep and audit.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace tirproof::detail::report {

struct Column {
  /// With its unit, since cells have none: "time (ms)".
  std::string name;
  bool numeric = false;
};

struct Table {
  std::string title;
  std::vector<Column> columns;
  /// A cell for each column. A column whose cells are all empty is not shown.
  std::vector<std::vector<std::string>> rows;
  std::vector<std::string> notes;
};

struct Figure {
  /// For its file: "roofline".
  std::string name;
  std::string caption;
  std::string svg;
};

struct Report {
  /// The machines, and whatever could not be read.
  std::vector<std::string> notes;
  std::vector<Table> tables;
  std::vector<Figure> figures;
  /// Something that it shows should fail a build: a missing shard, a kernel that is refuted or got slower.
  bool alarming = false;
  /// The files that it was made from.
  std::vector<std::filesystem::path> inputs;
};

/// Each path is a result file, or a folder with *.jsonl under it. Throws InputError.
Report read_report(const std::vector<std::filesystem::path>& paths);
/// From lines that are in no file.
Report report_of(std::string lines);
/// The kernels of two bench runs, side by side. Throws InputError.
Report compare_runs(const std::filesystem::path& old_run, const std::filesystem::path& new_run);

/// Whether the results in `later` have every kernel of those in `earlier`, and a time wherever they have one.
/// Throws InputError.
bool supersedes(const std::filesystem::path& later, const std::filesystem::path& earlier);

enum class Format : std::uint8_t { Terminal, Markdown, Csv, Latex, Html };

std::string render(const Report& report, Format format);

}  // namespace tirproof::detail::report
