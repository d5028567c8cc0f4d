// All of this works without ICU's data library, so a static build may link an empty one.
#include "support/text.h"

#include <fmt/format.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/ucnv.h>

#include <algorithm>

#include "support/error.h"

namespace tirproof::detail {
namespace {

const icu::Normalizer2& normal_form_c() {
  UErrorCode status = U_ZERO_ERROR;
  return *icu::Normalizer2::getNFCInstance(status);
}

std::string to_utf8(const icu::UnicodeString& text) {
  std::string bytes;
  return text.toUTF8String(bytes);
}

}  // namespace

std::string decode_text(std::string_view bytes, std::string_view name) {
  if (bytes.size() > INT32_MAX)
    throw InputError(fmt::format("{}: larger than the limit of 2 GiB a text", name));
  UErrorCode status = U_ZERO_ERROR;
  const auto size = static_cast<std::int32_t>(bytes.size());
  std::int32_t mark = 0;
  const icu::LocalUConverterPointer encoding(
      ucnv_open(ucnv_detectUnicodeSignature(bytes.data(), size, &mark, &status), &status));
  ucnv_setToUCallBack(encoding.getAlias(), UCNV_TO_U_CALLBACK_ESCAPE, UCNV_ESCAPE_C, nullptr, nullptr,
                      &status);
  std::string text(bytes.size(), '\0');
  do {
    if (status == U_BUFFER_OVERFLOW_ERROR) status = U_ZERO_ERROR;
    text.resize(ucnv_toAlgorithmic(UCNV_UTF8, encoding.getAlias(), text.data(),
                                   static_cast<std::int32_t>(text.size()), bytes.data() + mark, size - mark,
                                   &status));
  } while (status == U_BUFFER_OVERFLOW_ERROR);
  if (U_FAILURE(status))
    throw InputError(fmt::format("{}: this is not text ({})", name, u_errorName(status)));
  return text;
}

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    lines.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

char32_t next_character(std::string_view text, std::size_t& at) {
  UChar32 code = 0;
  U8_NEXT_OR_FFFD(text, at, text.size(), code);
  return code;
}

void append_character(std::string& text, char32_t code) {
  std::size_t end = text.size();
  text.resize(end + U8_MAX_LENGTH);
  U8_APPEND_UNSAFE(text, end, code);
  text.resize(end);
}

std::size_t count_characters(std::string_view text) {
  std::size_t count = 0;
  for (std::size_t at = 0; at < text.size(); ++count) next_character(text, at);
  return count;
}

bool starts_identifier(char32_t code) { return u_hasBinaryProperty(code, UCHAR_XID_START) != 0; }

bool continues_identifier(char32_t code) { return u_hasBinaryProperty(code, UCHAR_XID_CONTINUE) != 0; }

std::string composed(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  return to_utf8(normal_form_c().normalize(icu::UnicodeString::fromUTF8(text), status));
}

bool is_compatibility_character(char32_t code) {
  icu::UnicodeString parts;
  const UChar32 base = normal_form_c().getDecomposition(code, parts) != 0 ? parts.char32At(0) : code;
  return u_getIntPropertyValue(base, UCHAR_DECOMPOSITION_TYPE) != U_DT_NONE;
}

}  // namespace tirproof::detail
