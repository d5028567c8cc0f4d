// The JSON records that tirproof writes and reads back. Each is an object whose first member is "format".
#pragma once

#include <filesystem>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace tirproof::detail {

using Json = nlohmann::ordered_json;

constexpr int kRecordFormat = 1;

Json make_record(const Json& members);
/// One line, without its end. Bytes that are no UTF-8, as in some file names, become U+FFFD.
std::string json_line(const Json& json);

// These throw InputError.

/// Unless `json` is a record in our format.
void require_format(const Json& json);
/// Runs `read`. Bad JSON, a missing or mistyped member, or any InputError is reported at `place`.
void read_at(std::string_view place, const std::function<void()>& read);
/// Gives the file's one value to `read`, and reports errors at the file's name.
void read_json(const std::filesystem::path& path, const std::function<void(const Json&)>& read);

/// Gives each record of a file's text, without its null members, and reports errors at its line, `place`. A
/// record is a line, or as many as a formatter spread it over. Returns the place of a last one that a killed
/// run left unfinished.
std::optional<std::string> each_record(std::string_view name, std::string_view text,
                                       const std::function<void(Json&, const std::string& place)>& action);

/// The numbers and strings in the record on a file's first line, as far as it goes. With none, it is empty.
Json first_record(const std::filesystem::path& path);

}  // namespace tirproof::detail
