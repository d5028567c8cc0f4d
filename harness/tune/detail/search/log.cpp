#include "harness/tune/detail/search/log.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "ir/formats/tvmscript.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

namespace tirproof::detail::tune {

std::string digest(const std::string& text) { return fmt::format("{:016x}", std::hash<std::string>()(text)); }

Log::Log(const Function& function, const TuneOptions& options) {
  if (options.log.empty()) return;
  const Machine machine = describe_machine(options.cpu);
  task_ = digest(fmt::format("{} {} {} {} {} {} {} {} {}", print_tvmscript(function), options.sizes,
                             options.cpu.cpu, machine.vector_bits, machine.l2, machine.threads,
                             options.proof.exact, options.proof.assumptions,
                             options.space ? (*options.space)->text() : ""));
  const std::string name = options.log.string();
  file_.emplace(options.log, "search", ResultsFile::Earlier::Continue);
  if (is_stream(options.log)) return;
  const std::string bytes = read_file(options.log);
  if (!bytes.empty() && !first_record(options.log).contains("task"))
    throw InputError(fmt::format("{} is no log of `tune`; give another --log", name));
  const auto unfinished =
      each_record(name, decode_text(bytes, name), [&](const Json& line, const std::string&) {
        if (line.at("task") != task_) return;
        Entry& entry = earlier_.emplace_back(Entry{line.at("decisions"), line.at("script")});
        if (line.contains("seconds")) entry.seconds = line["seconds"].get<double>();
      });
  if (unfinished) {
    std::filesystem::resize_file(options.log, bytes.rfind('\n') + 1);
  } else if (!bytes.empty() && !bytes.ends_with('\n')) {
    file_->append("");
  }
}

void Log::add(const Trial& trial, const Overrides& overrides, const std::string& script) {
  if (!file_) return;
  Json line = make_record({{"task", task_},
                           {"trial", trial.number},
                           {"outcome", to_string(trial.outcome)},
                           {"decisions", overrides},
                           {"script", digest(script)}});
  if (trial.seconds) line["seconds"] = *trial.seconds;
  if (!trial.note.empty()) line["note"] = trial.note;
  file_->append(json_line(line));
}

}  // namespace tirproof::detail::tune
