// String utilities for parsing user input and matching it against known names.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gnnengine {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

std::string to_lower_case(std::string_view text);

/// Parses a finite number with a decimal point or comma and optional surrounding whitespace. Returns nullopt otherwise.
std::optional<double> parse_decimal(std::string_view text);

/// Returns whether a spreadsheet would evaluate a CSV cell that contains `text` as a formula.
bool is_spreadsheet_formula(std::string_view text);

/// Returns the element of `names` with the smallest edit distance to `query`. `names` must not be empty.
std::string find_nearest_name(std::string_view query, const std::vector<std::string>& names);

/// Returns `name`, with a numeric suffix if it is already in `used_names`, and inserts the result there.
std::string make_unique_name(const std::string& name, std::set<std::string>& used_names);

/// Returns `name` as a variable name of formulas, with an underscore for each other character.
std::string make_identifier(std::string name);

/// Returns "" for a scalar, "_x" to "_z" for a vector, and otherwise "_0" and so on.
std::string get_component_suffix(int component_count, int component);

/// Returns the index of `name` in `names`. Throws if it is absent, with `label` as the subject of the message.
size_t find_name_index(std::string_view name, std::span<const std::string_view> names, std::string_view label);

}  // namespace gnnengine
