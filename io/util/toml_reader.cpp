#include "io/util/toml_reader.hpp"

#include <algorithm>
#include <cmath>

#include "io/util/strings.hpp"

namespace gnnengine {
namespace {

/// Returns "path:line" for error messages. Omits the line number for a command-line flag.
std::string format_source_location(const toml::source_region& source) {
  const std::string path = source.path ? *source.path : "";
  return path.starts_with("--") || source.begin.line == 0 ? path : fmt::format("{}:{}", path, source.begin.line);
}

}  // namespace

toml::table parse_toml(std::string_view text, const std::string& source) {
  try {
    return toml::parse(text, source);
  } catch (const toml::parse_error& error) {
    throw Error("{}: not valid TOML ({})", format_source_location(error.source()), error.description());
  }
}

void TomlValue::fail(std::string_view message) const {
  throw Error("{}: {}", format_source_location(node_->source()), message);
}

double TomlValue::as_number(double min_value, double max_value) const {
  expect(node_->is_number(), "a number");
  const double value = node_->value_or(std::nan(""));
  expect(std::isfinite(value), "finite");
  expect(value >= min_value && value <= max_value,
         fmt::format("from {:g} to {:g}, not {:g}", min_value, max_value, value));
  return value;
}

int TomlValue::as_integer(int min_value, int max_value) const {
  const double value = as_number(min_value, max_value);
  expect(value == std::floor(value), "an integer");
  return static_cast<int>(value);
}

std::string TomlValue::as_string() const {
  expect(node_->is_string(), "a quoted string");
  return node_->value_or("");
}

size_t TomlValue::as_choice_index(std::span<const std::string_view> names) const {
  const std::string name = as_string();
  return with_error_context(format_source_location(node_->source()),
                            [&] { return find_name_index(name, names, key_); });
}

std::vector<TomlValue> TomlValue::get_items(size_t expected_count) const {
  const toml::array* array = node_->as_array();
  expect(array != nullptr && (expected_count == 0 || array->size() == expected_count),
         expected_count == 0 ? "a list" : fmt::format("a list of {}", expected_count));
  std::vector<TomlValue> values;
  for (const toml::node& item : *array) values.emplace_back(item, fmt::format("{}[{}]", key_, values.size()));
  return values;
}

std::string TomlValue::make_child_key(std::string_view name) const {
  return fmt::format("{}{}{}", key_, key_.empty() ? "" : ".", name);
}

std::vector<std::pair<std::string, TomlValue>> TomlValue::get_entries() const {
  expect(node_->is_table(), "a table");
  std::vector<std::pair<std::string, TomlValue>> values;
  for (const auto& [name, node] : *node_->as_table())
    values.emplace_back(name.str(), TomlValue(node, make_child_key(name)));
  return values;
}

TomlValue TomlValue::operator[](std::string_view name) const {
  if (!has(name)) fail(fmt::format("{} is missing", make_child_key(name)));
  return {*node_->as_table()->get(name), make_child_key(name)};
}

void TomlValue::require_known_keys(const std::vector<std::string>& names) const {
  std::vector<std::string> keys(names.size());
  std::ranges::transform(names, keys.begin(), [&](const std::string& name) { return make_child_key(name); });
  for (const auto& [name, value] : get_entries()) {
    if (std::ranges::count(names, name) == 0) value.fail_as_unknown(keys);
  }
}

void TomlValue::fail_as_unknown(const std::vector<std::string>& known_keys) const {
  fail(fmt::format("unknown key {}; did you mean {}?", key_, find_nearest_name(key_, known_keys)));
}

}  // namespace gnnengine
