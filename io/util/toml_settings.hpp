// Reads and writes settings that are listed as calls of visit(table, key, value, rule).
#pragma once

#include <ranges>
#include <sstream>

#include <map>
#include "io/util/toml_reader.hpp"

namespace gnnengine::settings {

struct Range {
  double min_value;
  double max_value;
};
using Choices = std::span<const std::string_view>;
struct Any {};

inline void read(const TomlValue& source, std::string& value, Any /*rule*/) { value = source.as_string(); }
inline void read(const TomlValue& source, double& value, Range range) {
  value = source.as_number(range.min_value, range.max_value);
}
inline void read(const TomlValue& source, int& value, Range range) {
  value = source.as_integer(static_cast<int>(range.min_value), static_cast<int>(range.max_value));
}
inline void read(const TomlValue& source, bool& value, Any /*rule*/) {
  source.expect(source.node().is_boolean(), "true or false");
  value = source.node().value_or(false);
}

inline void read(const TomlValue& source, std::string& value, Choices names) {
  value = names[source.as_choice_index(names)];
}

/// A scalar is read as a list with one element.
template <class Item, class Rule>
void read(const TomlValue& source, std::vector<Item>& values, Rule rule) {
  for (const TomlValue& item : source.node().is_array() ? source.get_items() : std::vector{source})
    read(item, values.emplace_back(), rule);
}

/// A table of values by name.
template <class Item, class Rule>
void read(const TomlValue& source, std::map<std::string, Item>& values, Rule rule) {
  for (const auto& [name, entry] : source.get_entries()) read(entry, values[name], rule);
}

template <class Enum>
  requires std::is_enum_v<Enum>
void read(const TomlValue& source, Enum& value, Choices names) {
  value = static_cast<Enum>(source.as_choice_index(names));
}

struct TomlWriter {
  toml::table root;

  template <class Value, class Rule>
  void operator()(std::string_view table_name, std::string_view name, const Value& value, Rule rule) {
    toml::table& table = *root.emplace<toml::table>(table_name).first->second.as_table();
    if constexpr (std::is_enum_v<Value>) {
      table.insert(name, rule[static_cast<size_t>(value)]);
    } else if constexpr (requires { typename Value::mapped_type; }) {
      toml::table& entries = *table.emplace<toml::table>(name).first->second.as_table();
      entries.is_inline(true);
      for (const auto& [key, item] : value) insert_value(entries, key, item);
    } else {
      insert_value(table, name, value);
    }
  }

  template <class Value>
  static void insert_value(toml::table& table, std::string_view name, const Value& value) {
    if constexpr (std::ranges::range<Value> && !std::is_same_v<Value, std::string>) {
      toml::array& array = *table.emplace<toml::array>(name).first->second.as_array();
      for (const auto& item : value) array.push_back(item);
    } else {
      table.insert(name, value);
    }
  }

  std::string to_string() const {
    std::ostringstream out;
    out << root << '\n';
    return out.str();
  }
};

}  // namespace gnnengine::settings
