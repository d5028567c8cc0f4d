#include "support/json.h"

#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/text.h"

namespace tirproof::detail {

Json make_record(const Json& members) {
  Json record = {{"format", kRecordFormat}};
  record.update(members);
  return record;
}

std::string json_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

void require_format(const Json& json) {
  if (!json.contains("format"))
    throw InputError(fmt::format("expected a JSON object with \"format\": {}", kRecordFormat));
  if (const Json& format = json["format"]; format != kRecordFormat) {
    throw InputError(fmt::format("format {} is not known to this tirproof, which reads {}",
                                 format.is_structured() ? "" : json_line(format), kRecordFormat));
  }
}

void read_at(std::string_view place, const std::function<void()>& read) {
  try {
    read();
  } catch (const Json::exception& error) {
    // Its first word is the library's code for the error.
    const std::string_view what = error.what();
    throw InputError(fmt::format("{}: {}", place, what.substr(what.find(' ') + 1)));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", place, error.cause()));
  }
}

void read_json(const std::filesystem::path& path, const std::function<void(const Json&)>& read) {
  const Source source = source_from_file(path);
  read_at(source->name(), [&] { read(Json::parse(source->text())); });
}

std::optional<std::string> each_record(std::string_view name, std::string_view text,
                                       const std::function<void(Json&, const std::string&)>& action) {
  const std::vector<std::string_view> lines = split_lines(text);
  for (std::size_t first = 0, last = 0; first < lines.size(); first = ++last) {
    const std::size_t end = lines[first].find_last_not_of(" \t\r");
    if (end == std::string_view::npos) continue;
    // A formatter opens a value on a line of its own, and closes it at the margin.
    const bool is_spread = lines[first][end] == '{' || lines[first][end] == '[';
    while (is_spread && last + 1 < lines.size()) {
      if (lines[++last].substr(0, 1).find_first_of("}]") == 0) break;
    }
    Json value = Json::parse(lines[first].begin(), lines[last].end(), nullptr, false);
    const std::string place = fmt::format("{}:{}", name, first + 1);
    if (value.is_discarded() && first > 0 && last + 1 == lines.size() && (is_spread || !text.ends_with('\n')))
      return place;
    const auto take = [&](Json& record) {
      require_format(record);
      // A table library gives every record the keys of all.
      for (auto member = record.begin(); member != record.end();)
        member = member->is_null() ? record.erase(member) : ++member;
      action(record, place);
    };
    read_at(place,
            [&] { value.is_array() ? void(std::for_each(value.begin(), value.end(), take)) : take(value); });
  }
  return std::nullopt;
}

Json first_record(const std::filesystem::path& path) {
  std::string line, key;
  std::getline(std::ifstream(path, std::ios::binary), line);
  Json members = Json::object();
  const auto keep = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth == 1 && event == Json::parse_event_t::key) key = value;
    if (depth == 1 && event == Json::parse_event_t::value) members[key] = value;
    return true;
  };
  std::ignore = Json::parse(decode_text(line, path.native()), keep, false);
  return members.value("format", Json()) == kRecordFormat ? members : Json::object();
}

}  // namespace tirproof::detail
