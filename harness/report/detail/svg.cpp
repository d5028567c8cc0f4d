#include "harness/report/detail/svg.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "harness/report/detail/tables.h"
#include "support/junit.h"
#include "support/text.h"

namespace tirproof::detail::report {
namespace {

/// Their lightnesses are 58, 96, 32 and 78 out of 100.
constexpr std::array kFills = {"#4a90cf", "#f3f3f3", "#702f63", "#f0b84a"};
constexpr std::array kHatchAngles = {45, -45, 90};

std::string shortened(std::string_view words, double room, bool bold) {
  std::vector<std::size_t> starts;
  for (std::size_t at = 0; at < words.size(); next_character(words, at)) starts.push_back(at);
  std::string text(words);
  for (std::size_t kept = std::min<std::size_t>(starts.size() / 2, 200);
       Svg::width_of(text, bold) > room && kept > 1; --kept)
    text = fmt::format("{}…{}", words.substr(0, starts[kept - 1]),
                       words.substr(starts[starts.size() - kept + 1]));
  return text;
}

}  // namespace

double Svg::width_of(std::string_view words, bool bold) {
  double width = 0;
  for (std::size_t at = 0; at < words.size();) {
    const char32_t code = next_character(words, at);
    const bool is_narrow = std::u32string_view(U" .,:;ijlftr()-").find(code) != std::u32string_view::npos;
    width += is_narrow                                   ? 4.3
             : code > 0xff || code == 'm' || code == 'w' ? 11.5
             : code >= 'A' && code <= 'Z'                ? 8.8
                                                         : 7.5;
  }
  return bold ? 1.13 * width : width;
}

void Svg::text(double x, double y, std::string_view words, Anchor anchor, bool bold, double room) {
  const std::string shown = shortened(words, room, bold);
  body_ += fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\"{}{}>{}{}</text>\n", x, y + 4,
                       anchor == Anchor::Start ? ""
                       : anchor == Anchor::End ? " text-anchor=\"end\""
                                               : " text-anchor=\"middle\"",
                       bold ? " font-weight=\"600\"" : "", escape_markup(one_line(shown)),
                       shown == words ? "" : fmt::format("<title>{}</title>", escape_markup(words)));
}

void Svg::line(double x1, double y1, double x2, double y2, std::string_view colour, double width,
               bool dashed) {
  body_ += fmt::format("<path d=\"M{:.1f} {:.1f}L{:.1f} {:.1f}\" stroke=\"{}\" stroke-width=\"{}\"{}/>\n", x1,
                       y1, x2, y2, colour, width, dashed ? " stroke-dasharray=\"4 3\"" : "");
}

void Svg::bar(double x1, double x2, double y, double height, std::size_t fill, std::string_view tip) {
  const auto add = [&](std::string_view paint) {
    body_ += fmt::format(
        "<rect x=\"{:.1f}\" y=\"{:.1f}\" width=\"{:.1f}\" height=\"{:.1f}\" fill=\"{}\" stroke=\"{}\" "
        "stroke-width=\"0.5\"><title>{}</title></rect>\n",
        std::min(x1, x2), y - height / 2, std::max(std::abs(x2 - x1), 0.5), height, paint, kInk,
        escape_markup(tip));
  };
  add(kFills[fill % kFills.size()]);
  if (fill < kFills.size()) return;
  const int angle = kHatchAngles[(fill / kFills.size() - 1) % kHatchAngles.size()];
  const std::string pattern = fmt::format(
      "<pattern id=\"hatch{0}\" width=\"5\" height=\"5\" patternUnits=\"userSpaceOnUse\" "
      "patternTransform=\"rotate({0})\"><path d=\"M1 0V5\" stroke=\"#000\"/><path d=\"M2 0V5\" "
      "stroke=\"#fff\"/></pattern>\n",
      angle);
  if (body_.find(pattern) == std::string::npos) body_ += pattern;
  add(fmt::format("url(#hatch{})", angle));
}

void Svg::dot(double x, double y, bool filled, std::string_view tip) {
  body_ += fmt::format(
      "<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"3.5\" stroke=\"{}\" fill=\"{}\"><title>{}</title></circle>\n",
      x, y, kInk, filled ? kFills[0] : "none", escape_markup(tip));
}

std::string Svg::finish(double width, double height, std::string_view title) const {
  return fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {0:.0f} {1:.0f}\" width=\"{0:.0f}\" "
      "height=\"{1:.0f}\" "
      "role=\"img\" font-family=\"system-ui, sans-serif\" font-size=\"12\" fill=\"#222\">\n<desc>{2}</desc>\n"
      "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{3}</svg>\n",
      width, height, escape_markup(title), body_);
}

Axis Axis::linear(double most) {
  Axis axis;
  const double step = most <= 2 ? 0.5 : 1;
  for (int i = 0; axis.ticks_.empty() || axis.ticks_.back() < most; ++i) axis.ticks_.push_back(i * step);
  return axis;
}

Axis Axis::logarithmic(double least, double most) {
  constexpr double kFurthest = 1e12;
  least = std::clamp(least, 1 / kFurthest, kFurthest);
  most = std::clamp(most, least, kFurthest);
  const double base = most <= 16 * least ? 2 : 10;
  Axis axis;
  for (double power = std::floor(std::log(least) / std::log(base));
       axis.ticks_.size() < 2 || axis.ticks_.back() < most; ++power)
    axis.ticks_.push_back(std::pow(base, power));
  return axis;
}

Axis Axis::along(double from_pixel, double to_pixel) const {
  Axis axis = *this;
  axis.from_ = from_pixel;
  axis.to_ = to_pixel;
  return axis;
}

double Axis::at(double value) const {
  const double low = ticks_.front();
  const double high = ticks_.back();
  value = std::clamp(value, low, high);
  return std::lerp(from_, to_,
                   is_logarithmic() ? std::log(value / low) / std::log(high / low) : value / high);
}

}  // namespace tirproof::detail::report
