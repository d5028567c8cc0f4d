// Rates on one thread against the measured ceilings. Points crowd under the roof, so each has a number, and a
// key names the numbers.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "harness/report/detail/bench_section.h"
#include "harness/report/detail/svg.h"
#include "harness/report/detail/tables.h"

namespace tirproof::detail::report {
namespace {

/// One layer's best proved kernel and its best baseline. Either may be null.
struct Mark {
  std::string name;
  const Timing* ours = nullptr;
  const Timing* theirs = nullptr;

  const Timing& first() const { return *(ours != nullptr ? ours : theirs); }
};

struct Point {
  double x = 0;
  double y = 0;
};

constexpr Point kOrigin = {64, 410};
constexpr Point kCorner = {640, 62};
constexpr double kKeyLine = 15;
constexpr double kKeyWidth = 270;

bool has_place(const Timing* timing) {
  return timing != nullptr && timing->seconds && timing->flops > 0 && timing->bytes > 0 &&
         timing->limit(timing->ceiling) && timing->limit("memory");
}

double intensity_of(const Timing& timing) { return timing.flops / timing.bytes; }
double billions_of(const Timing& timing) { return timing.flops / timing.seconds->value / 1e9; }

std::optional<Mark> mark_of(const Grid& grid, const Layer& layer, std::size_t machine) {
  Mark mark{fmt::format("{} {}", grid.name, layer.name)};
  for (const System& system : grid.systems) {
    const Score* score = grid.score(layer, machine, system);
    if (score == nullptr || !has_place(score->timing)) continue;
    const Timing*& best = system.baseline ? mark.theirs : mark.ours;
    if (best == nullptr || score->timing->seconds->value < best->seconds->value) best = score->timing;
  }
  return mark.ours != nullptr || mark.theirs != nullptr ? std::optional(mark) : std::nullopt;
}

class Roofline {
public:
  explicit Roofline(std::vector<Mark> marks) : marks_(std::move(marks)) {
    std::vector<double> intensities;
    std::vector<double> rates;
    for (const Mark& mark : marks_) {
      const Timing& first = mark.first();
      bandwidth_ = *first.limit("memory") / 1e9;
      roofs_[first.ceiling] = {*first.limit(first.ceiling) / 1e9, first.integer};
      intensities.push_back(intensity_of(first));
      for (const Timing* timing : {mark.ours, mark.theirs}) {
        if (timing != nullptr) rates.push_back(billions_of(*timing));
      }
    }
    for (const auto& [name, roof] : roofs_) {
      intensities.insert(intensities.end(), {roof.first / bandwidth_ / 2, roof.first / bandwidth_ * 2});
      rates.insert(rates.end(), {roof.first / 4, roof.first * 1.4});
    }
    x_ = Axis::logarithmic(std::ranges::min(intensities) / 1.1, std::ranges::max(intensities) * 1.1)
             .along(kOrigin.x, kCorner.x);
    y_ =
        Axis::logarithmic(std::ranges::min(rates) / 1.1, std::ranges::max(rates)).along(kOrigin.y, kCorner.y);
  }

  std::string draw(const std::string& title, const std::string& caption) {
    svg_.text(12, 20, title, Svg::Anchor::Start, false, kCorner.x + kKeyWidth);
    draw_axes();
    draw_roofs();
    for (const Mark& mark : marks_) draw_dots(mark);
    for (std::size_t i = 0; i < marks_.size(); ++i) draw_number(place_of(marks_[i].first()), i + 1);
    return svg_.finish(kCorner.x + 50 + kKeyWidth, std::max(kOrigin.y + 46, draw_key()), caption);
  }

private:
  Point place_of(const Timing& timing) const {
    return {x_.at(intensity_of(timing)), y_.at(billions_of(timing))};
  }

  void draw_axes() {
    for (const double tick : x_.ticks()) {
      svg_.line(x_.at(tick), kOrigin.y, x_.at(tick), kCorner.y, kGridInk);
      svg_.text(x_.at(tick), kOrigin.y + 12, fmt::format("{:g}", tick), Svg::Anchor::Middle);
    }
    for (const double tick : y_.ticks()) {
      svg_.line(kOrigin.x, y_.at(tick), kCorner.x, y_.at(tick), kGridInk);
      svg_.text(kOrigin.x - 6, y_.at(tick), fmt::format("{:g}", tick), Svg::Anchor::End);
    }
    svg_.line(kOrigin.x, kOrigin.y, kCorner.x, kOrigin.y, kInk);
    svg_.line(kOrigin.x, kOrigin.y, kOrigin.x, kCorner.y, kInk);
    std::set<std::string> units;
    for (const auto& [name, roof] : roofs_) units.insert(rate_unit(roof.second));
    svg_.text((kOrigin.x + kCorner.x) / 2, kOrigin.y + 32, "operations per byte of the parameters",
              Svg::Anchor::Middle);
    svg_.text(12, kCorner.y - 16, listed({units.begin(), units.end()}));
  }

  // These two keep numbers off what they draw.

  void draw_edge(Point from, Point to) {
    constexpr int kSteps = 60;
    svg_.line(from.x, from.y, to.x, to.y, kInk, 1.5);
    for (int step = 0; step <= kSteps; ++step) {
      const double share = static_cast<double>(step) / kSteps;
      taken_.push_back({std::lerp(from.x, to.x, share), std::lerp(from.y, to.y, share)});
    }
  }

  void draw_label(Point end, const std::string& text) {
    svg_.text(end.x, end.y, text, Svg::Anchor::End);
    for (int along = 0; along < Svg::width_of(text); along += 6) taken_.push_back({end.x - along, end.y});
  }

  void draw_roofs() {
    double highest = 0;
    for (const auto& [name, roof] : roofs_) {
      const auto [peak, integer] = roof;
      highest = std::max(highest, peak);
      draw_edge({x_.at(peak / bandwidth_), y_.at(peak)}, {kCorner.x, y_.at(peak)});
      draw_label({kCorner.x - 2, y_.at(peak) - 10},
                 fmt::format("{}: {} {}", name, figure_text(peak), rate_unit(integer)));
    }
    const double start = std::max(x_.ticks().front(), y_.ticks().front() / bandwidth_);
    const Point ridge = {x_.at(highest / bandwidth_), y_.at(highest)};
    draw_edge({x_.at(start), y_.at(start * bandwidth_)}, ridge);
    const std::string text = fmt::format("memory: {} GB/s", figure_text(bandwidth_));
    draw_label({std::max(ridge.x - 14, kOrigin.x + 4 + Svg::width_of(text)), ridge.y - 6}, text);
  }

  void draw_dots(const Mark& mark) {
    if (mark.ours != nullptr && mark.theirs != nullptr) {
      const Point ours = place_of(*mark.ours);
      svg_.line(ours.x, ours.y, ours.x, place_of(*mark.theirs).y, "#888");
    }
    for (const Timing* timing : {mark.theirs, mark.ours}) {
      if (timing == nullptr) continue;
      const Point place = taken_.emplace_back(place_of(*timing));
      svg_.dot(place.x, place.y, timing == mark.ours,
               fmt::format("{}, {}: {} {}", mark.name, timing->variant, figure_text(billions_of(*timing)),
                           rate_unit(timing->integer)));
    }
  }

  /// At the nearest free place, on rings of growing size, with a line back to its point.
  void draw_number(Point point, std::size_t number) {
    constexpr int kOnRing = 12;
    constexpr int kRings = 12;
    const auto is_free = [&](Point place) {
      return place.x > kOrigin.x + 8 && place.x < kCorner.x && place.y > kCorner.y &&
             place.y < kOrigin.y - 8 &&
             std::ranges::none_of(
                 taken_,
                 [&](Point other) {
                   return std::abs(other.x - place.x) < 16 && std::abs(other.y - place.y) < 12;
                 });
    };
    for (int attempt = 0; attempt < kOnRing * kRings; ++attempt) {
      const int ring = attempt / kOnRing;
      const double radius = 17 + 9 * ring;
      // Straight down first, since the roof is above.
      const double angle =
          std::numbers::pi / kOnRing * (attempt % 2 == 0 ? attempt % kOnRing : -1 - attempt % kOnRing);
      const auto at = [&](double distance) {
        return Point{point.x + distance * std::sin(angle), point.y + distance * std::cos(angle)};
      };
      if (!is_free(at(radius))) continue;
      svg_.line(at(4).x, at(4).y, at(radius - 7).x, at(radius - 7).y, "#999", 0.6);
      svg_.text(at(radius).x, at(radius).y, std::to_string(number), Svg::Anchor::Middle);
      taken_.push_back(at(radius));
      return;
    }
  }

  /// Returns its bottom.
  double draw_key() {
    const double left = kCorner.x + 50;
    double y = kCorner.y - 16;
    for (const bool ours : {true, false}) {
      const char* name = ours ? "the fastest schedule" : "the fastest baseline";
      svg_.dot(left - 10, y, ours, name);
      svg_.text(left, y, name);
      y += kKeyLine;
    }
    for (std::size_t i = 0; i < marks_.size(); ++i) {
      y += i == 0 ? kKeyLine / 2 : kKeyLine;
      svg_.text(left - 6, y, std::to_string(i + 1), Svg::Anchor::End);
      svg_.text(left, y, marks_[i].name, Svg::Anchor::Start, false, kKeyWidth);
    }
    return y + kKeyLine;
  }

  std::vector<Mark> marks_;
  double bandwidth_ = 0;
  /// By name: its height, and whether it is for integers.
  std::map<std::string, std::pair<double, bool>> roofs_;
  Axis x_;
  Axis y_;
  Svg svg_;
  std::vector<Point> taken_;
};

}  // namespace

std::vector<Figure> roofline_plots(const std::vector<Grid>& grids) {
  Numbering<std::string> titles;
  std::map<std::size_t, std::vector<Mark>> marks;
  for (const Grid& grid : grids) {
    for (std::size_t machine = 0; machine < grid.machines.size() && grid.threads == 1; ++machine) {
      for (const Layer& layer : grid.layers) {
        if (const auto mark = mark_of(grid, layer, machine))
          marks[titles.of(grid.machines[machine]->label + ", " + grid.setting())].push_back(*mark);
      }
    }
  }
  const std::string caption =
      "Rates against the measured ceilings. A point above the slope has its data in cache.";
  std::vector<Figure> figures;
  for (auto& [number, points] : marks)
    figures.push_back(
        {"roofline", caption, Roofline(std::move(points)).draw(titles.keys()[number], caption)});
  return figures;
}

}  // namespace tirproof::detail::report
