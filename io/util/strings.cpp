#include "io/util/strings.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

#include "core/base/error.hpp"

namespace gnnengine {
namespace {

size_t compute_edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char character : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i <= b.size(); ++i) {
      const size_t substitution_cost = diagonal + (character == b[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({substitution_cost, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

std::string_view get_last_component(std::string_view key) { return key.substr(key.rfind('.') + 1); }

}  // namespace

std::string to_lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& character : lowered) {
    if (character >= 'A' && character <= 'Z') character = static_cast<char>(character - 'A' + 'a');
  }
  return lowered;
}

std::optional<double> parse_decimal(std::string_view text) {
  std::string digits(text.substr(std::min(text.find_first_not_of(" \t\r\n+"), text.size())));
  digits.erase(digits.find_last_not_of(" \t\r\n") + 1);
  std::ranges::replace(digits, ',', '.');
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return error == std::errc() && *end == '\0' && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

bool is_spreadsheet_formula(std::string_view text) {
  const size_t first = text.find_first_not_of(' ');
  return first != text.npos && std::string_view("=+-@\t\r").find(text[first]) != text.npos;
}

// The last component of a dotted key has a higher weight, so that a key in the wrong table matches the correct key.
std::string find_nearest_name(std::string_view query, const std::vector<std::string>& names) {
  const std::string lowered_query = to_lower_case(query.substr(0, 200));
  return *std::ranges::min_element(names, {}, [&](const std::string& name) {
    return 2 * compute_edit_distance(get_last_component(lowered_query), get_last_component(name)) +
           compute_edit_distance(lowered_query, name);
  });
}

std::string make_unique_name(const std::string& name, std::set<std::string>& used_names) {
  std::string unique_name = name;
  for (int suffix = 2; !used_names.insert(unique_name).second; ++suffix)
    unique_name = fmt::format("{}-{}", name, suffix);
  return unique_name;
}

size_t find_name_index(std::string_view name, std::span<const std::string_view> names, std::string_view label) {
  const auto found = std::ranges::find(names, name);
  require(found != names.end(), "{} is '{}', but must be one of: {}", label, name, fmt::join(names, ", "));
  return found - names.begin();
}

std::string make_identifier(std::string name) {
  std::ranges::replace_if(name, [](unsigned char character) { return std::isalnum(character) == 0; }, '_');
  return name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ? '_' + name : name;
}

std::string get_component_suffix(int component_count, int component) {
  if (component_count == 1) return "";
  return component_count <= 3 ? fmt::format("_{}", "xyz"[component]) : fmt::format("_{}", component);
}

}  // namespace gnnengine
