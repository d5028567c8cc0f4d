#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/cli/flags.h"
#include "harness/workloads/suites.h"
#include "support/columns.h"

namespace tirproof::detail::cli {
namespace {

namespace fs = std::filesystem;
using Rows = std::vector<std::vector<std::string>>;

std::string default_shape(const Workload& workload) { return workload.shape_text(workload.default_sizes()); }

std::string size_names(const Workload& workload) { return fmt::format("{}", fmt::join(workload.sizes, "x")); }

Json listing(const Workload& workload) {
  return make_record({{"kind", "workload"},
                      {"name", workload.name},
                      {"summary", workload.summary},
                      {"folder", fs::absolute(workload.folder).string()},
                      {"sizes", workload.sizes},
                      {"shape", default_shape(workload)},
                      {"schedules", schedules_of(workload)}});
}

Json listing(const Suite& suite) {
  Json layers = Json::array();
  for (const Layer& layer : suite.layers) {
    layers.push_back({{"name", layer.name},
                      {"workload", layer.workload.name},
                      {"shape", layer.workload.shape_text(layer.sizes)},
                      {"folder", fs::absolute(layer.workload.folder).string()}});
  }
  return make_record({{"kind", "suite"},
                      {"name", suite.name},
                      {"summary", suite.summary},
                      {"file", fs::absolute(suite.file).string()},
                      {"layers", layers}});
}

std::string details(const Workload& workload) {
  const std::vector<std::string> schedules = schedules_of(workload);
  return fmt::format("{}: {}\n", workload.name, workload.summary) +
         aligned(
             {{"", "shape", fmt::format("{}, by default {}", size_names(workload), default_shape(workload))},
              {"", "schedules", schedules.empty() ? "none" : fmt::format("{}", fmt::join(schedules, " "))},
              {"", "folder", workload.folder.string()}});
}

std::string details(const Suite& suite) {
  Rows rows;
  for (const Layer& layer : suite.layers)
    rows.push_back({"", layer.name, layer.workload.name, layer.workload.shape_text(layer.sizes)});
  return fmt::format("{}: {}\n{}", suite.name, suite.summary, aligned(rows));
}

bool names_a_suite(const std::string& name) {
  std::error_code unreadable;
  return std::ranges::count(suite_names(), name) != 0 ||
         fs::exists(fs::path(name) / "suite.json", unreadable) || !names_a_workload(name);
}

class List : public Command {
public:
  Usage usage() override {
    return {"List the workloads and suites, or show one's schedules or layers", "tirproof list matmul",
            joined({{{"NAME", &names_,
                      "`workloads`, `suites`, or the name or path of one; by default both lists"}},
                    report_.arguments()})};
  }

  Exit run() override {
    if (names_.empty()) names_ = {"workloads", "suites"};
    for (const std::string& name : names_) {
      if (!text_.empty()) text_ += '\n';
      text_ += name == "workloads"   ? workloads()
               : name == "suites"    ? suites()
               : names_a_suite(name) ? details(noted(load_suite(name)))
                                     : details(noted(load_workload(name)));
    }
    inputs_.check_named(report_.out);
    print_or_write(report_.out, report_.json ? json_ : text_);
    return Exit::Passed;
  }

private:
  Workload noted(Workload workload) {
    json_ += json_line(listing(workload)) + '\n';
    for (const char* file : {"workload.json", "program.py"}) inputs_.add_input(workload.folder / file);
    return workload;
  }

  Suite noted(Suite suite) {
    json_ += json_line(listing(suite)) + '\n';
    inputs_.add_input(suite.file);
    return suite;
  }

  std::string workloads() {
    Rows rows = {{"workload", "shape", "summary"}};
    for (const std::string& name : workload_names()) {
      const Workload workload = noted(load_workload(name));
      rows.push_back({name, size_names(workload), workload.summary});
    }
    return aligned(rows);
  }

  std::string suites() {
    Rows rows = {{"suite", "layers", "summary"}};
    for (const std::string& name : suite_names()) {
      const Suite suite = noted(load_suite(name));
      rows.push_back({name, std::to_string(suite.layers.size()), suite.summary});
    }
    return aligned(rows);
  }

  std::vector<std::string> names_;
  ReportFlags report_;
  std::string text_;
  std::string json_;
  Outputs inputs_;
};

}  // namespace

std::unique_ptr<Command> list_command() { return std::make_unique<List>(); }

}  // namespace tirproof::detail::cli
