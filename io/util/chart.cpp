#include "io/util/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/util/strings.hpp"

namespace gnnengine {
namespace {

constexpr double kLeftMargin = 72;
constexpr double kTopMargin = 32;
/// The Okabe-Ito colour-blind-safe palette.
constexpr std::array kColours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};

class Axis {
 public:
  Axis(double start_pixel, double end_pixel, bool is_logarithmic)
      : start_pixel_(start_pixel), end_pixel_(end_pixel), is_logarithmic_(is_logarithmic) {}

  double start_pixel() const { return start_pixel_; }
  double end_pixel() const { return end_pixel_; }
  bool is_plottable(double value) const { return std::abs(apply_scale(value)) < 1e300; }
  void include_value(double value) {
    min_value_ = std::min(min_value_, apply_scale(value));
    max_value_ = std::max(max_value_, apply_scale(value));
  }
  void add_margins() {
    if (min_value_ > max_value_) min_value_ = max_value_ = 0;
    const double margin = std::max({0.04 * (max_value_ - min_value_), 1e-6 * std::abs(max_value_),
                                    max_value_ == min_value_ ? 0.1 * std::abs(max_value_) + 1e-9 : 0});
    min_value_ -= margin;
    max_value_ += margin;
  }
  double to_pixel(double value) const {
    return std::lerp(start_pixel_, end_pixel_, (apply_scale(value) - min_value_) / (max_value_ - min_value_));
  }

  std::vector<double> compute_ticks() const {
    std::vector<double> values;
    if (is_logarithmic_ && max_value_ - min_value_ > 0.7) {
      const int stride = 1 + static_cast<int>((max_value_ - min_value_) / 8);
      for (auto power = static_cast<int>(std::floor(min_value_)); power <= max_value_; power += stride) {
        for (const int digit : {1, 2, 5}) {
          const double exponent = power + std::log10(digit);
          if (exponent >= min_value_ && exponent <= max_value_ && (digit == 1 || max_value_ - min_value_ < 3))
            values.push_back(digit * std::pow(10, power));
        }
      }
      return values;
    }
    const double range_min = is_logarithmic_ ? std::pow(10, min_value_) : min_value_;
    const double range_max = is_logarithmic_ ? std::pow(10, max_value_) : max_value_;
    double step = std::pow(10, std::floor(std::log10((range_max - range_min) / 7)));
    for (const double factor : {2.0, 2.5, 2.0}) step *= (range_max - range_min) / step > 7 ? factor : 1;
    for (auto tick_index = std::llround(std::ceil(range_min / step));
         static_cast<double>(tick_index) * step <= range_max; ++tick_index)
      values.push_back(static_cast<double>(tick_index) * step);
    return values;
  }

 private:
  double apply_scale(double value) const { return is_logarithmic_ ? std::log10(value) : value; }

  double start_pixel_;
  double end_pixel_;
  bool is_logarithmic_;
  double min_value_ = HUGE_VAL;
  double max_value_ = -HUGE_VAL;
};

std::string format_label(double x, double y, const char* anchor, std::string_view text,
                         std::string_view attributes = {}) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" {}>{}</text>)", x, y, anchor, attributes,
                     escape_html(text));
}

std::string format_axes(const Chart& chart, const Axis& x_axis, const Axis& y_axis) {
  const double right = x_axis.end_pixel();
  const double bottom = y_axis.start_pixel();
  std::string svg;
  for (const double tick : x_axis.compute_ticks()) {
    svg += fmt::format(R"(<path d="M{:.1f} {}V{}" stroke="#e4e4e4"/>)", x_axis.to_pixel(tick), kTopMargin, bottom);
    svg += format_label(x_axis.to_pixel(tick), bottom + 17, "middle", fmt::format("{:.7g}", tick));
  }
  for (const double tick : y_axis.compute_ticks()) {
    svg += fmt::format(R"(<path d="M{} {:.1f}H{}" stroke="#e4e4e4"/>)", kLeftMargin, y_axis.to_pixel(tick), right);
    svg += format_label(kLeftMargin - 6, y_axis.to_pixel(tick) + 4, "end", fmt::format("{:.7g}", tick));
  }
  return svg +
         fmt::format(R"(<path d="M{} {}V{}H{}" stroke="#444" fill="none"/>)", kLeftMargin, kTopMargin, bottom, right) +
         format_label((kLeftMargin + right) / 2, bottom + 38, "middle", chart.x_label) +
         format_label(-(kTopMargin + bottom) / 2, 15, "middle", chart.y_label, R"svg(transform="rotate(-90)")svg");
}

std::string format_series(const Chart::Series& series, const char* colour, const Axis& x_axis, const Axis& y_axis) {
  std::string svg;
  std::string coordinates;
  for (size_t index = 0; index < series.points.size(); ++index) {
    const auto [x, y] = series.points[index];
    if (!x_axis.is_plottable(x) || !y_axis.is_plottable(y)) continue;
    coordinates += fmt::format("{:.1f},{:.1f} ", x_axis.to_pixel(x), y_axis.to_pixel(y));
    if (series.style != Chart::Style::dots && series.points.size() > 1) continue;
    svg +=
        fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3.5" fill="{}" opacity=".8">{}</circle>)", x_axis.to_pixel(x),
                    y_axis.to_pixel(y), colour,
                    index < series.tooltips.size() ? "<title>" + escape_html(series.tooltips[index]) + "</title>" : "");
  }
  if (series.style == Chart::Style::dots) return svg;
  return svg + fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="1.7"{}/>)", coordinates,
                           colour, series.style == Chart::Style::dashed ? R"( stroke-dasharray="5 4")" : "");
}

}  // namespace

bool Chart::has_points() const {
  return std::ranges::any_of(series, [](const Series& curve) {
    return std::ranges::any_of(curve.points, [](const auto& point) { return std::isfinite(point[0] + point[1]); });
  });
}

std::string Chart::to_svg() const {
  constexpr double kWidth = 400;
  constexpr double kHeight = 240;
  Axis x_axis(kLeftMargin, kLeftMargin + kWidth, false);
  Axis y_axis(kTopMargin + kHeight, kTopMargin, is_logarithmic);
  for (const Series& curve : series) {
    for (const auto [x, y] : curve.points) {
      if (!x_axis.is_plottable(x) || !y_axis.is_plottable(y)) continue;
      x_axis.include_value(x);
      y_axis.include_value(y);
    }
  }
  x_axis.add_margins();
  y_axis.add_margins();
  std::string svg = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0} {1:.0f}" width="{0}" height="{1:.0f}" font-family="sans-serif" )"
      R"(font-size="13"><rect width="{0}" height="{1:.0f}" fill="#fff"/>{2})",
      x_axis.end_pixel() + 18, y_axis.start_pixel() + 48, format_axes(*this, x_axis, y_axis));
  double legend_x = kLeftMargin;
  for (size_t index = 0; index < series.size(); ++index) {
    constexpr double kCharacterWidth = 7;
    const Series& curve = series[index];
    const char* colour = kColours[(curve.colour_index < 0 ? index : curve.colour_index) % kColours.size()];
    svg += format_series(curve, colour, x_axis, y_axis);
    if (curve.name.empty() || curve.points.empty()) continue;
    svg += format_label(legend_x, 18, "start",
                        (curve.style == Style::dots     ? "● "
                         : curve.style == Style::dashed ? "-- "
                                                        : "— ") +
                            curve.name,
                        fmt::format(R"(fill="{}")", colour));
    legend_x += kCharacterWidth * static_cast<double>(curve.name.size() + 4);
  }
  return svg + "</svg>\n";
}

std::string escape_html(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    const bool is_special = std::string_view("<>&\"'").find(character) != std::string_view::npos;
    escaped += is_special ? fmt::format("&#{};", int{character})
                          : std::string(1, character >= 0 && character < ' ' ? ' ' : character);
  }
  return escaped;
}

std::string escape_csv_cell(std::string_view text) {
  std::string cell = is_spreadsheet_formula(text) ? "'" : "";
  for (const char character : text) cell.append(character == '"' ? 2 : 1, character);
  return text.find_first_of(",;\"\t\r\n") == text.npos ? cell : '"' + cell + '"';
}

}  // namespace gnnengine
