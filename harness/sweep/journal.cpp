#include "harness/sweep/journal.h"

#include <fmt/format.h>

#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "support/error.h"

namespace tirproof::detail::sweep {
namespace {

CaseResult case_from(const Json& json) {
  CaseResult result{json.at("index"), json.at("workload"), json.at("shape"),   json.at("verdict"),
                    json.at("note"),  json.at("ran_on"),   json.at("applied"), json.at("refused")};
  if (result.index < 0) throw InputError("a case has a negative index");
  if (json.contains("finding"))
    result.finding = Finding{json.at("finding"), json.at("detail"), json.at("clue")};
  result.seconds = json.at("seconds");
  result.unbuilt = json.value("unbuilt", "");
  result.unproved_build = json.value("doubted", "");
  result.invalid_shapes = json.value("invalid_shapes", 0);
  result.why_invalid = json.value("why_invalid", "");
  return result;
}

}  // namespace

Shard Shard::parse(std::string_view text) {
  Shard shard{-1, 0};
  const char* const end = text.data() + text.size();
  const char* next = std::from_chars(text.data(), end, shard.number).ptr;
  if (next != end && *next == '/') next = std::from_chars(next + 1, end, shard.of).ptr;
  if (next != end || shard.of < 1 || shard.number < 0 || shard.number > shard.of)
    throw InputError(fmt::format("`{}` is not a shard: give I/N with I from 0 to N, such as 0/4", text));
  shard.number %= shard.of;
  return shard;
}

std::string Shard::file_stem() const { return of == 1 ? "sweep" : fmt::format("sweep-{}-of-{}", number, of); }

std::string to_line(const Header& header) {
  return json_line(make_record({{"kind", "sweep"},
                                {"settings", header.settings},
                                {"count", header.count},
                                {"shard", fmt::format("{}/{}", header.shard.number, header.shard.of)},
                                {"primitives", header.primitives}}));
}

std::string to_line(const CaseResult& result) {
  Json json = make_record({{"kind", "sweep-case"},
                           {"index", result.index},
                           {"workload", result.workload},
                           {"shape", result.shape},
                           {"verdict", result.verdict},
                           {"note", result.note},
                           {"ran_on", result.ran_on},
                           {"applied", result.applied},
                           {"refused", result.refused},
                           {"seconds", std::round(result.seconds * 1e5) / 1e5}});
  if (!result.unbuilt.empty()) json["unbuilt"] = result.unbuilt;
  if (!result.unproved_build.empty()) json["doubted"] = result.unproved_build;
  if (result.invalid_shapes != 0)
    json.update({{"invalid_shapes", result.invalid_shapes}, {"why_invalid", result.why_invalid}});
  if (result.finding) {
    json["finding"] = result.finding->property;
    json["detail"] = result.finding->detail;
    json["clue"] = result.finding->signature;
  }
  return json_line(json);
}

Json json_of(const std::optional<BlamedStep>& step) {
  if (!step) return Json::object();
  return {{"step", step->number}, {"step_text", step->text}, {"step_place", step->place}};
}

std::string to_line(const SavedCase& saved) {
  Json json = make_record({{"kind", "sweep-saved"},
                           {"index", saved.index},
                           {"folder", saved.folder},
                           {"shape", saved.shape},
                           {"steps", saved.steps},
                           {"detail", saved.detail}});
  json.update(json_of(saved.blamed));
  if (!saved.flags.empty()) json["flags"] = saved.flags;
  return json_line(json);
}

void JournalReader::read(const Json& record) const {
  require_format(record);
  const std::string kind = record.at("kind");
  if (kind == "sweep") {
    on_header({record.at("settings"), record.at("count"), Shard::parse(record.at("shard").get<std::string>()),
               record.at("primitives")});
  } else if (kind == "sweep-case") {
    on_case(case_from(record));
  } else if (kind == "sweep-saved") {
    SavedCase saved{record.at("shape"), record.at("steps"), record.at("detail"), record.at("folder"),
                    record.at("index")};
    if (record.contains("step"))
      saved.blamed = {record.at("step"), record.at("step_text"), record.at("step_place")};
    saved.flags = record.value("flags", saved.flags);
    on_saved(saved);
  } else {
    throw InputError(fmt::format("a sweep writes no line of the kind `{}`", kind));
  }
}

std::uintmax_t JournalReader::read_file(const std::filesystem::path& path) const {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError(fmt::format("cannot read {}: {}", path.string(), std::strerror(errno)));
  std::uintmax_t length = 0;
  std::int64_t number = 1;
  for (std::string line; std::getline(file, line) && !file.eof(); ++number) {
    const std::string place = fmt::format("{}:{}", path.string(), number);
    if (!line.empty()) read_at(place, [&] { read(Json::parse(line)); });
    length += line.size() + 1;
  }
  return length;
}

}  // namespace tirproof::detail::sweep
