#include "harness/report/report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "harness/cli/flags.h"
#include "support/error.h"
#include "support/outputs.h"

namespace tirproof::detail::cli {
namespace {

namespace fs = std::filesystem;
using report::Format;
using report::Metric;
using report::Width;

struct NamedFormat {
  const char* name;
  const char* extension;
  Format format;
};

constexpr std::array<NamedFormat, 7> kFormats = {{{"terminal", ".txt", Format::Terminal},
                                                  {"markdown", ".md", Format::Markdown},
                                                  {"csv", ".csv", Format::Csv},
                                                  {"latex", ".tex", Format::Latex},
                                                  {"html", ".html", Format::Html},
                                                  {"json", ".json", Format::Json},
                                                  {"svg", ".svg", Format::Svg}}};

/// The end of a plot's first line.
constexpr const char* kPlotBanner = R"(font-family="system-ui, sans-serif" font-size="12" fill="#222">)";

class Report : public Command {
public:
  Usage usage() override {
    std::vector<std::string> formats;
    for (const NamedFormat& known : kFormats) formats.emplace_back(known.name);
    return {
        "Make tables and plots from the results of bench, sweep and audit",
        "tirproof report runs/today -o report.html",
        {{"DIR", &paths_, "Folders of results, or result files", true},
         {"--as,--format", &format_, "By default as the name of the file says, or for the terminal", false,
          formats},
         {"-o,--out", &out_, "Write to this file"},
         json_flag(json_),
         {"--table",
          &options_.tables,
          "Only tables of this kind; may be repeated",
          false,
          {report::kTableKinds.begin(), report::kTableKinds.end()}},
         {"--column", &options_.columns,
          "Show this system, as NAME or NAME=HEADING, or the layers' `shape`; may be repeated"},
         {"--baseline", &options_.baselines,
          "Take speed-ups over this system, or the fastest of several; by default the fastest library"},
         {"--metric",
          &metric_,
          "What a system's column holds; time by default",
          false,
          {"time", "speedup", "rate"}},
         {"--threads", &options_.threads, "Only the results on this many threads; may be repeated"},
         {"--no-intervals", &no_intervals_, "Leave the confidence intervals out of the tables of layers"},
         {"--label", &options_.labels, "What to call a machine; one for each DIR"},
         {"--width",
          &width_,
          "Of a table in LaTeX; by default a column if it fits one",
          false,
          {"column", "page"}},
         {"--plots", &plots_, "Also write each plot to this folder, as SVG"},
         {"--compare", &compare_, "Take two runs of bench, OLD and NEW, and flag changes beyond the noise"},
         {"--strict", &strict_,
          "Exit with 1 for a refuted, missing or slower kernel, a finding, an unfinished run or an "
          "unexpected verdict"}}};
  }

  Exit run() override {
    if (compare_ && paths_.size() != 2) throw InputError("--compare takes two runs: OLD and NEW");
    settle_options();
    const report::Report made = compare_ ? report::compare_runs(paths_[0], paths_[1], options_)
                                         : report::read_report({paths_.begin(), paths_.end()}, options_);
    const std::string text = render(made, options_.format,
                                    width_.empty()     ? Width::Fit
                                    : width_ == "page" ? Width::Page
                                                       : Width::Column);
    Outputs outputs(made.inputs);
    if (!out_.empty()) outputs.add_named(out_, text);
    for (const report::Figure& figure : made.figures) {
      if (!plots_.empty())
        outputs.add_side(fs::path(plots_) / (figure.name + ".svg"), figure.svg, kPlotBanner);
    }
    outputs.write();
    if (out_.empty()) fmt::print("{}", text);
    return strict_ && made.alarming ? Exit::Failed : Exit::Passed;
  }

private:
  void settle_options() {
    if (json_ && !format_.empty() && format_ != "json")
      throw InputError(fmt::format("--json cannot go with --as {}", format_));
    if (json_) format_ = "json";
    options_.format = format();
    options_.plots = !plots_.empty();
    options_.intervals = !no_intervals_;
    if (!metric_.empty())
      options_.metric = metric_ == "time" ? Metric::Time : metric_ == "rate" ? Metric::Rate : Metric::Speedup;
    const bool shapes_tables = options_.metric || !options_.tables.empty() || !options_.columns.empty() ||
                               !options_.baselines.empty() || !options_.threads.empty();
    if (compare_ && shapes_tables) {
      throw InputError(
          "--compare makes one table of every kernel; to choose what is shown, leave it out and give each "
          "run a --label");
    }
  }

  Format format() const {
    std::string extension = fs::path(out_).extension();
    std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
    std::vector<std::string> extensions;
    for (const NamedFormat& known : kFormats) {
      if (format_.empty() ? extension == known.extension : format_ == known.name) return known.format;
      extensions.emplace_back(known.extension);
    }
    if (extension.empty()) return Format::Terminal;
    throw InputError(
        fmt::format("cannot write {}: a report is one of {}; for another name, give its format with --as",
                    out_, fmt::join(extensions, ", ")));
  }

  report::Options options_;
  std::vector<std::string> paths_;
  std::string format_;
  std::string out_;
  std::string plots_;
  std::string metric_;
  std::string width_;
  bool json_ = false;
  bool no_intervals_ = false;
  bool compare_ = false;
  bool strict_ = false;
};

}  // namespace

std::unique_ptr<Command> report_command() { return std::make_unique<Report>(); }

}  // namespace tirproof::detail::cli
