// What the plots are drawn with. Each has its own background, so that it reads on a dark page too.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace tirproof::detail::report {

constexpr const char* kInk = "#222";
constexpr const char* kGridInk = "#dfe3e8";

class Svg {
public:
  enum class Anchor : char { Start, Middle, End };

  /// `y` is the middle of the line. Text wider than `room` loses its middle, and keeps it as a tip.
  void text(double x, double y, std::string_view words, Anchor anchor = Anchor::Start, bool bold = false,
            double room = 1e9);
  void line(double x1, double y1, double x2, double y2, std::string_view colour, double width = 1,
            bool dashed = false);
  /// Fills differ in lightness, and then in hatching, so that they can be told apart in grey.
  void bar(double x1, double x2, double y, double height, std::size_t fill, std::string_view tip);
  void dot(double x, double y, bool filled, std::string_view tip);
  std::string finish(double width, double height, std::string_view title) const;

  /// A generous estimate.
  static double width_of(std::string_view words, bool bold = false);

private:
  std::string body_;
};

/// Lays values along a line of pixels.
class Axis {
public:
  /// From 0.
  static Axis linear(double most);
  static Axis logarithmic(double least, double most);

  Axis along(double from_pixel, double to_pixel) const;
  /// A value beyond an end is put there.
  double at(double value) const;
  bool is_logarithmic() const { return ticks_.front() > 0; }
  /// The first and the last are its ends.
  const std::vector<double>& ticks() const { return ticks_; }

private:
  std::vector<double> ticks_;
  double from_ = 0;
  double to_ = 1;
};

}  // namespace tirproof::detail::report
