// Text, which is UTF-8 everywhere in tirproof. What needs Unicode's tables is ICU's work.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace tirproof::detail {

/// The text of a file: UTF-8, or what its byte-order mark says. A byte that is no part of a character becomes
/// `\xE9`, so that two strings which differ in such bytes still differ. An InputError tells its `name`.
std::string decode_text(std::string_view bytes, std::string_view name = "<text>");

/// Without their ends.
std::vector<std::string_view> split_lines(std::string_view text);

/// Reads the character at `at` and moves past it. Bad bytes give U+FFFD.
char32_t next_character(std::string_view text, std::size_t& at);
void append_character(std::string& text, char32_t code);
std::size_t count_characters(std::string_view text);

/// Unicode's XID_Start and XID_Continue.
bool starts_identifier(char32_t code);
bool continues_identifier(char32_t code);
/// In normal form C.
std::string composed(std::string_view text);
/// Whether normal form KC replaces it, as it does a ligature or the micro sign.
bool is_compatibility_character(char32_t code);

}  // namespace tirproof::detail
