#include "io/dataset/design_columns.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "io/util/strings.hpp"

namespace gnnengine {
namespace {

/// Words that mark a title as that of a comment, an identifier or a result.
constexpr std::string_view kAnnotationWords =
    "comment comments note notes remark remarks description warning id index unnamed rank measured result drop loss "
    "penetration deflection spread sauter";
/// Words that mark a title as that of a flow condition.
constexpr std::string_view kConditionWords =
    "velocity speed pressure fraction inflow inlet initial flow flowrate reynolds re weber we ohnesorge froude mach "
    "viscosity nu mu density rho tension sigma gravity temperature domain boundaries";

/// Splits `text` into lower-case words of ASCII letters: "inletVelocity_2" gives "inlet" and "velocity".
std::vector<std::string> split_words(std::string_view text) {
  const auto is_lower = [](char character) { return character >= 'a' && character <= 'z'; };
  const std::string lowered = to_lower_case(text);
  std::vector<std::string> words;
  for (size_t index = 0; index < text.size(); ++index) {
    if (!is_lower(lowered[index])) continue;
    if (index == 0 || !is_lower(lowered[index - 1]) || (is_lower(text[index - 1]) && !is_lower(text[index])))
      words.emplace_back();
    words.back() += lowered[index];
  }
  return words;
}

bool contains_any_word(std::string_view title, std::string_view words) {
  const std::vector<std::string> title_words = split_words(title);
  return std::ranges::find_first_of(title_words, split_words(words)) != title_words.end();
}

bool contains_name(std::string_view title, std::string_view name) {
  const std::vector<std::string> title_words = split_words(title);
  return !std::ranges::search(title_words, split_words(name)).empty();
}

bool is_annotation(const ExtraColumn& column) {
  return column.title.empty() || column.title.starts_with('#') || contains_any_word(column.title, kAnnotationWords) ||
         std::ranges::all_of(column.cells, &std::string::empty);
}

bool distinguishes_equal_designs(const ExtraColumn& column, std::span<const size_t> first_equal_designs) {
  for (size_t index = 0; index < column.cells.size(); ++index) {
    const std::optional<double> value = parse_decimal(column.cells[index]);
    const std::optional<double> first_value = parse_decimal(column.cells[first_equal_designs[index]]);
    if (value && first_value && *value != *first_value) return true;
  }
  return false;
}

}  // namespace

void check_extra_columns(std::span<const ExtraColumn> columns, std::span<const size_t> first_equal_designs,
                         const std::vector<std::string>& parameters, const std::vector<std::string>& fixed_inputs) {
  const auto has_column = [&](std::string_view title) {
    return std::ranges::count(columns, title, &ExtraColumn::title) > 0;
  };
  // The table of a design study records the time and the metrics of each design.
  const bool is_study_table = has_column("time") && has_column("penetration");
  for (const ExtraColumn& column : columns) {
    const std::string title = to_lower_case(column.title);
    const bool is_study_result = title == "time" || title == "liquid_volume" || title == "interface_length";
    if (is_annotation(column) || (is_study_table && is_study_result)) continue;
    const auto reject_column = [&](std::string_view cause) {
      throw Error(
          "column '{}' {}. A design can vary only {}; delete the column, or rename it to '#{}' to make it a comment",
          column.title, cause, fmt::join(parameters, ", "), column.title);
    };
    if (title == "time" || title == "t" || title == "steps")
      reject_column("has no effect, as the step count or the study time sets the time");
    if (std::ranges::count(parameters, title, to_lower_case) > 0)
      reject_column("repeats a parameter in another letter case");
    if (contains_any_word(column.title, kConditionWords) ||
        std::ranges::any_of(fixed_inputs, [&](const std::string& name) { return contains_name(column.title, name); }))
      reject_column("names an input that is fixed in the model");
    if (distinguishes_equal_designs(column, first_equal_designs))
      reject_column("differs between rows with equal parameters, whose predictions would be equal");
  }
}

}  // namespace gnnengine
