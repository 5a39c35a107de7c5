#include "io/vtk/xml_numbers.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <optional>

#include "core/base/error.hpp"
#include "io/vtk/xml_parser.hpp"

namespace gnnengine::vtk {
namespace {

struct NumericAttribute {
  const char* name;
  std::string_view type;
  int count;
};

constexpr std::array<NumericAttribute, 18> kNumericAttributes{{{"Origin", "Float64", 3},
                                                               {"Spacing", "Float64", 3},
                                                               {"Direction", "Float64", 9},
                                                               {"WholeExtent", "Int32", 6},
                                                               {"Extent", "Int32", 6},
                                                               {"Dimensions", "Int32", 3},
                                                               {"BranchFactor", "Int32", 1},
                                                               {"NumberOfLevels", "Int32", 1},
                                                               {"NumberOfComponents", "Int32", 1},
                                                               {"NumberOfVertices", "Int64", 1},
                                                               {"NumberOfPoints", "Int64", 1},
                                                               {"NumberOfCells", "Int64", 1},
                                                               {"NumberOfVerts", "Int64", 1},
                                                               {"NumberOfLines", "Int64", 1},
                                                               {"NumberOfStrips", "Int64", 1},
                                                               {"NumberOfPolys", "Int64", 1},
                                                               {"NumberOfTuples", "Int64", 1},
                                                               {"offset", "Int64", 1}}};

template <class Number>
bool is_number(std::string_view token) {
  if (token.starts_with('+')) token.remove_prefix(1);
  Number value{};
  const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), value);
  // VTK rounds an underflow to zero, and reports an overflow of a floating-point type itself.
  const bool is_in_range = std::is_floating_point_v<Number> || error != std::errc::result_out_of_range;
  return end == token.data() + token.size() && error != std::errc::invalid_argument && is_in_range;
}

/// Returns the number of tokens in `text`. `type` is a VTK type name, and `subject` is for the error message.
int64_t count_numbers(std::string_view text, std::string_view type, std::string_view subject) {
  const auto is_space = [](char character) { return static_cast<unsigned char>(character) <= ' '; };
  const auto is_valid = type.starts_with("Float") ? is_number<double>
                        : type == "UInt64"        ? is_number<uint64_t>
                        : type == "UInt8"         ? is_number<uint8_t>
                        : type == "Int8"          ? is_number<int8_t>
                                                  : is_number<int64_t>;
  int64_t count = 0;
  for (auto begin = std::ranges::find_if_not(text, is_space); begin != text.end(); ++count) {
    const std::string_view token(begin, std::find_if(begin, text.end(), is_space));
    require(is_valid(token), "{} contains '{:.40}', which is not a valid {}", subject, token, type);
    begin = std::find_if_not(token.end(), text.end(), is_space);
  }
  return count;
}

/// Returns the tuple count of the arrays in `section`, if its enclosing piece declares one.
std::optional<double> get_tuple_count(vtkXMLDataElement& section) {
  const std::string_view name = section.GetName();
  const bool is_cell_data = name == "CellData";
  vtkXMLDataElement* piece = section.GetParent();
  if (piece == nullptr || (!is_cell_data && name != "PointData" && name != "Points")) return std::nullopt;
  double count = 1;
  if (piece->GetScalarAttribute(is_cell_data ? "NumberOfCells" : "NumberOfPoints", count) != 0) return count;
  if (is_cell_data && piece->GetParent() != nullptr && piece->GetParent()->GetName() == std::string_view("PolyData")) {
    double sum = 0;
    for (const char* attribute : {"NumberOfVerts", "NumberOfLines", "NumberOfStrips", "NumberOfPolys"}) {
      if (piece->GetScalarAttribute(attribute, count) != 0) sum += count;
    }
    return sum;
  }
  std::array<double, 6> extent{};
  if (piece->GetVectorAttribute("Extent", 6, extent.data()) != 6) return std::nullopt;
  count = 1;
  for (size_t axis = 0; axis < 3; ++axis) {
    count *= std::max(extent[2 * axis + 1] - extent[2 * axis] + (is_cell_data ? 0 : 1), 1.0);
  }
  return count;
}

void check_ascii_array(vtkXMLDataElement& array, std::string_view text) {
  const std::string type = get_attribute(array, "type");
  if (type == "String") return;
  const std::string subject = fmt::format("array '{}'", get_attribute(array, "Name", array.GetParent()->GetName()));
  const auto value_count = static_cast<double>(count_numbers(text, type, subject));
  int component_count = 1;
  array.GetScalarAttribute("NumberOfComponents", component_count);
  // VTK reports missing values, but ignores excess ones.
  const std::optional<double> tuple_count = get_tuple_count(*array.GetParent());
  require(!tuple_count || value_count <= *tuple_count * component_count,
          "{} has {} values, but its piece has {} tuples and NumberOfComponents is {}", subject, value_count,
          tuple_count.value_or(0), component_count);
}

void check_children(vtkXMLDataElement& parent, const XmlParser& parser) {
  for (vtkXMLDataElement* element : get_children(&parent)) {
    for (const auto& [name, type, expected_count] : kNumericAttributes) {
      // An empty attribute means the default value.
      const std::string text = get_attribute(*element, name);
      if (text.empty()) continue;
      const std::string subject = fmt::format("attribute {} of <{}>", name, element->GetName());
      const int64_t count = count_numbers(text, type, subject);
      require(count == expected_count, "{} has {} numbers, expected {}", subject, count, expected_count);
    }
    const auto text = parser.array_texts.find(element);
    if (text != parser.array_texts.end()) check_ascii_array(*element, text->second);
    check_children(*element, parser);
  }
}

}  // namespace

void check_xml_numbers(XmlParser& parser) { check_children(*parser.GetRootElement(), parser); }

}  // namespace gnnengine::vtk
