// SVG charts, and escaping of text for HTML and CSV.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gnnengine {

struct Chart {
  enum class Style : uint8_t { line, dashed, dots };

  struct Series {
    std::string name;                           ///< Legend entry; omitted if empty.
    std::vector<std::array<double, 2>> points;  ///< Non-plottable points, e.g. NaN, are skipped.
    Style style = Style::line;
    int colour_index = -1;                   ///< If negative, the series index is used.
    std::vector<std::string> tooltips = {};  ///< One per point; shown on hover.
  };

  std::string x_label;
  std::string y_label;
  std::vector<Series> series = {};
  bool is_logarithmic = false;

  bool has_points() const;
  std::string to_svg() const;
};

/// Escapes `text` for HTML and SVG.
std::string escape_html(std::string_view text);

/// Quotes `text` as a CSV cell, and prefixes an apostrophe if a spreadsheet would evaluate it as a formula.
std::string escape_csv_cell(std::string_view text);

}  // namespace gnnengine
