#include "io/vtk/declared_sizes.hpp"

#include <vtkXMLDataElement.h>

#include <algorithm>
#include <sstream>

#include "core/mesh/tree.hpp"
#include "io/util/strings.hpp"

namespace gnnengine::vtk {
namespace {

constexpr double kMaxEntries = 2e9;
constexpr double kMaxComponents = 1000;
/// The compression ratio of deflate is at most about 1000.
constexpr double kMaxEntriesPerCompressedByte = 1100;

std::vector<double> parse_number_list(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<double>(stream), {}};
}

class SizeLimits {
 public:
  SizeLimits(uintmax_t file_size, double entries_per_byte)
      : file_size_(file_size), capacity_(entries_per_byte * static_cast<double>(file_size)) {}

  void check(double count, std::string_view quantity, double limit = kMaxEntries) const {
    require(count <= limit, "the file declares {:.0f} {}, more than the limit of {:.0f}", count, quantity, limit);
    require(count >= 0 && count <= capacity_,
            "corrupt or truncated: the file declares {:.0f} {}, which is invalid for its size of {} bytes", count,
            quantity, file_size_);
  }
  void check_cell_count(double count) const { check(count, "cells", kMaxCells); }

 private:
  uintmax_t file_size_;
  double capacity_;
};

void check_legacy_line(std::string_view line, const SizeLimits& limits) {
  const size_t keyword_end = std::min(line.find_first_of(" \t"), line.size());
  const std::string keyword = to_lower_case(line.substr(0, keyword_end));
  const auto is_one_of = [&](std::initializer_list<std::string_view> keywords) {
    return std::ranges::count(keywords, keyword) > 0;
  };
  if (keyword_end == line.size() || std::ranges::any_of(line, [](char character) { return character < '\t'; })) return;
  const std::vector<double> numbers = parse_number_list(std::string(line.substr(keyword_end)));
  if (keyword == "field") {
    for (const double array_count : parse_number_list(std::string(line.substr(line.find_last_of(" \t")))))
      limits.check(array_count, "arrays", kMaxComponents);
  }
  if (!is_one_of({"points", "point_data", "cells", "polygons", "cell_types", "cell_data", "dimensions"})) {
    // The header of a FIELD array: name, component count, tuple count and type.
    const bool is_array =
        numbers.size() == 2 && !is_one_of({"nan", "inf"}) && line.find_first_of("filsuvcd", keyword_end) != line.npos;
    return is_array ? limits.check(numbers[0] * numbers[1], "values in an array") : void();
  }
  if (numbers.empty()) return;
  if (keyword.starts_with("point")) return limits.check(numbers[0], "points");
  if (keyword == "dimensions" && numbers.size() == 3) {
    return limits.check_cell_count(std::max(numbers[0] - 1, 1.0) * std::max(numbers[1] - 1, 1.0) *
                                   std::max(numbers[2] - 1, 1.0));
  }
  limits.check_cell_count(numbers[0]);
  limits.check(numbers.back(), "connectivity entries");
}

/// Checks `element` recursively. `row_count` is the largest tuple count that the enclosing piece declares.
void check_element_sizes(vtkXMLDataElement& element, const SizeLimits& limits, double row_count) {
  const auto parse_attribute = [&](const char* name) {
    const char* text = element.GetAttribute(name);
    return parse_number_list(text != nullptr ? text : "");
  };
  for (const char* name : {"NumberOfCells", "NumberOfVerts", "NumberOfLines", "NumberOfStrips", "NumberOfPolys",
                           "NumberOfVertices", "NumberOfPoints", "NumberOfTuples"}) {
    for (const double count : parse_attribute(name)) {
      const bool is_cell_count = name == std::string_view("NumberOfCells");
      is_cell_count ? limits.check_cell_count(count)
                    : limits.check(count, name == std::string_view("NumberOfPoints") ? "points" : "values");
      row_count = std::max(row_count, count);
    }
  }
  for (const char* name : {"WholeExtent", "Extent", "Dimensions"}) {
    // Only the extents of the pieces are allocated, and they may be a small part of WholeExtent.
    if (name == std::string_view("WholeExtent") && element.FindNestedElementWithName("Piece") != nullptr) continue;
    std::vector<double> extent = parse_attribute(name);
    if (extent.size() == 3) extent = {1, extent[0], 1, extent[1], 1, extent[2]};
    if (extent.size() != 6) continue;
    row_count = std::max(extent[1] - extent[0], 1.0) * std::max(extent[3] - extent[2], 1.0) *
                std::max(extent[5] - extent[4], 1.0);
    limits.check_cell_count(row_count);
  }
  for (const double component_count : parse_attribute("NumberOfComponents")) {
    limits.check(component_count, "components", kMaxComponents);
    limits.check(component_count * row_count, "values in an array");
  }
  for (const double level_count : parse_attribute("NumberOfLevels")) {
    require(level_count <= kMaxLevel + 1, "the tree is deeper than the limit of {} levels: NumberOfLevels is {}",
            kMaxLevel, level_count);
  }
  for (int index = 0; index < element.GetNumberOfNestedElements(); ++index) {
    check_element_sizes(*element.GetNestedElement(index), limits, row_count);
  }
}

}  // namespace

void check_legacy_sizes(std::string_view contents) {
  constexpr size_t kMaxLineLength = 100;
  const SizeLimits limits(contents.size(), 1);
  // Skip the first two lines, because the title is arbitrary text.
  for (size_t end = contents.find('\n', contents.find('\n') + 1); end < contents.size() - 1;
       end = contents.find('\n', end + 1)) {
    if (std::isalpha(static_cast<unsigned char>(contents[end + 1])) == 0) continue;
    const std::string_view line = contents.substr(end + 1, kMaxLineLength);
    check_legacy_line(line.substr(0, line.find('\n')), limits);
  }
}

void check_xml_sizes(vtkXMLDataElement& root, uintmax_t file_size) {
  constexpr double kBitsPerByte = 8;
  check_element_sizes(
      root, {file_size, root.GetAttribute("compressor") != nullptr ? kMaxEntriesPerCompressedByte : kBitsPerByte}, 0);
}

void check_hdf_sizes(const hdf5::Object& group, uintmax_t file_size) {
  const SizeLimits limits(file_size, kMaxEntriesPerCompressedByte);
  const auto sum_counts = [&](const char* name) {
    if (!group.has(name)) return 0.0;
    limits.check(static_cast<double>(group[name].shape().size()), "pieces", kMaxCells);
    double sum = 0;
    for (const double count : group[name].read<double>()) sum += std::abs(count);
    return sum;
  };
  limits.check_cell_count(sum_counts("NumberOfCells"));
  limits.check(sum_counts("NumberOfPoints"), "points");
  limits.check(sum_counts("NumberOfConnectivityIds"), "connectivity entries");
  if (!group.has_attribute("WholeExtent")) return;
  const std::vector<double> extent = group.read_numbers("WholeExtent");
  double cell_count = 1;
  for (size_t index = 0; index + 1 < extent.size(); index += 2)
    cell_count *= std::max(extent[index + 1] - extent[index], 1.0);
  limits.check_cell_count(cell_count);
}

}  // namespace gnnengine::vtk
