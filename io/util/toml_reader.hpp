// Strict TOML reading: wrong types, out-of-range values and unknown keys throw errors with their source location.
#pragma once

#include <toml++/toml.h>

#include <span>
#include <string>
#include <vector>

#include "core/base/error.hpp"

namespace gnnengine {

/// `source` is the name of the input in error messages.
toml::table parse_toml(std::string_view text, const std::string& source);

/// A TOML value with its dotted key.
class TomlValue {
 public:
  TomlValue(const toml::node& node, std::string key) : node_(&node), key_(std::move(key)) {}

  const std::string& key() const { return key_; }
  const toml::node& node() const { return *node_; }

  [[noreturn]] void fail(std::string_view message) const;
  void expect(bool condition, std::string_view expectation) const {
    if (!condition) fail(fmt::format("{} must be {}", key_, expectation));
  }

  double as_number(double min_value = std::numeric_limits<double>::lowest(),
                   double max_value = std::numeric_limits<double>::max()) const;
  int as_integer(int min_value, int max_value) const;
  std::string as_string() const;
  size_t as_choice_index(std::span<const std::string_view> names) const;
  /// Returns the elements of an array of length `expected_count`. Zero accepts any length.
  std::vector<TomlValue> get_items(size_t expected_count = 0) const;

  /// Returns the key-value pairs of a table.
  std::vector<std::pair<std::string, TomlValue>> get_entries() const;
  /// Returns the entry `name` of a table. Throws if it is missing.
  TomlValue operator[](std::string_view name) const;
  bool has(std::string_view name) const { return node_->is_table() && node_->as_table()->contains(name); }
  /// Throws if the table has a key that is not in `names`.
  void require_known_keys(const std::vector<std::string>& names) const;
  [[noreturn]] void fail_as_unknown(const std::vector<std::string>& known_keys) const;

 private:
  std::string make_child_key(std::string_view name) const;

  const toml::node* node_;
  std::string key_;
};

}  // namespace gnnengine
