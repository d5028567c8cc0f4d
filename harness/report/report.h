// Tables and plots from the result files of bench, sweep and audit. docs/reports.md describes them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tirproof::detail::report {

/// At 95% confidence.
struct Interval {
  double low = 0;
  double high = 0;
};

struct Cell {
  Cell() = default;
  Cell(std::string words) : text(std::move(words)) {}
  Cell(const char* words) : text(words) {}

  std::string text;
  /// The number that `text` rounds, if it rounds one.
  std::optional<double> value;
  std::optional<Interval> interval;
  bool best = false;
};

using Row = std::vector<Cell>;

struct Column {
  /// With its unit, since cells have none: "time (ms)".
  std::string name;
  bool numeric = false;
  /// The heading over it and its neighbours, where machines stand side by side.
  std::string machine = {};
};

constexpr std::array<std::string_view, 7> kTableKinds = {"summary",  "layers", "machines", "kernels",
                                                         "ceilings", "audit",  "sweep"};

struct Table {
  std::string title;
  std::vector<Column> columns;
  /// A cell for each column. A column whose cells are all empty is not shown.
  std::vector<Row> rows;
  /// One of `kTableKinds`, or "comparison".
  std::string kind;
  /// What a document refers to it by, if not by its title.
  std::string label;
  /// How to read it.
  std::string caption;
  std::vector<std::string> notes;
  /// How many of the first columns name a row, and how many of the last rows sum up the others.
  std::size_t key_columns = 1;
  std::size_t total_rows = 0;
};

struct Figure {
  /// For its file: "roofline".
  std::string name;
  std::string caption;
  std::string svg;
};

struct Report {
  /// A sentence for each kind of result.
  std::vector<std::string> summary;
  /// Whatever is unfinished or could not be read, and the machines if they have no table.
  std::vector<std::string> notes;
  std::vector<Table> tables;
  /// The one that says most comes first.
  std::vector<Figure> figures;
  /// Something that it shows should fail a build: a missing shard, a kernel that is refuted or got slower.
  bool alarming = false;
  /// The files that it was made from.
  std::vector<std::filesystem::path> inputs;
};

enum class Format : std::uint8_t { Terminal, Markdown, Csv, Latex, Html, Json, Svg };
enum class Metric : std::uint8_t { Time, Speedup, Rate };
/// Of a table in a two-column paper. `Fit` is a column if the table fits one.
enum class Width : std::uint8_t { Fit, Column, Page };

struct Options {
  /// Of `kTableKinds`. With none, those that suit `format`.
  std::vector<std::string> tables;
  Format format = Format::Terminal;
  bool plots = false;
  /// What to call the machine of each path, or none.
  std::vector<std::string> labels;

  // The table of layers by systems. Any of the first three asks for it where a run has no suite.

  /// Systems, each as NAME or NAME=HEADING, and "shape". With no system, all.
  std::vector<std::string> columns;
  /// Speed-ups are over the fastest of these. With none, over the fastest library.
  std::vector<std::string> baselines;
  std::optional<Metric> metric;
  /// With none, each number that was measured.
  std::vector<std::int64_t> threads;
  bool intervals = true;
};

/// Each path is a result file, or a folder with *.jsonl under it. Throws InputError.
Report read_report(const std::vector<std::filesystem::path>& paths, const Options& options = {});
/// From lines that are in no file.
Report report_of(std::string lines, const Options& options = {});
/// The kernels of two bench runs, side by side. Throws InputError.
Report compare_runs(const std::filesystem::path& old_run, const std::filesystem::path& new_run,
                    const Options& options = {});

/// As SVG it is its first figure, and an InputError if it has none.
std::string render(const Report& report, Format format, Width width = Width::Fit);

}  // namespace tirproof::detail::report
