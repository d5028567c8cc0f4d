#include "harness/report/report.h"

#include <fmt/format.h>

#include <array>

#include "harness/cli/flags.h"
#include "support/error.h"
#include "support/outputs.h"

namespace tirproof::detail::cli {
namespace {

namespace fs = std::filesystem;
using report::Format;

struct NamedFormat {
  const char* name;
  const char* extension;
  Format format;
};

constexpr std::array<NamedFormat, 5> kFormats = {{{"terminal", ".txt", Format::Terminal},
                                                  {"markdown", ".md", Format::Markdown},
                                                  {"csv", ".csv", Format::Csv},
                                                  {"latex", ".tex", Format::Latex},
                                                  {"html", ".html", Format::Html}}};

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
         {"--plots", &plots_, "Also write each plot to this folder, as SVG"},
         {"--compare", &compare_, "Take two runs of bench, OLD and NEW, and flag changes beyond the noise"},
         {"--strict", &strict_,
          "Exit with 1 for a refuted, missing or slower kernel, a finding, an unfinished run or an "
          "unexpected verdict"}}};
  }

  Exit run() override {
    if (compare_ && paths_.size() != 2) throw InputError("--compare takes two runs: OLD and NEW");
    const report::Report made = compare_ ? report::compare_runs(paths_[0], paths_[1])
                                         : report::read_report({paths_.begin(), paths_.end()});
    Outputs outputs(made.inputs);
    if (!out_.empty()) outputs.add_named(out_, render(made, format()));
    for (const report::Figure& figure : made.figures) {
      if (!plots_.empty())
        outputs.add_side(fs::path(plots_) / (figure.name + ".svg"), figure.svg, kPlotBanner);
    }
    outputs.write();
    if (out_.empty()) fmt::print("{}", render(made, format()));
    return strict_ && made.alarming ? Exit::Failed : Exit::Passed;
  }

private:
  Format format() const {
    for (const NamedFormat& known : kFormats) {
      if (format_.empty() ? fs::path(out_).extension() == known.extension : format_ == known.name)
        return known.format;
    }
    return Format::Terminal;
  }

  std::vector<std::string> paths_;
  std::string format_;
  std::string out_;
  std::string plots_;
  bool compare_ = false;
  bool strict_ = false;
};

}  // namespace

std::unique_ptr<Command> report_command() { return std::make_unique<Report>(); }

}  // namespace tirproof::detail::cli
