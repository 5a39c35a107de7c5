#include "io/vtk/file_series.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <regex>
#include <set>

#include "io/util/files.hpp"
#include "io/util/strings.hpp"

namespace gnnengine::vtk {
namespace {

namespace fs = std::filesystem;
using Tokens = std::vector<std::string>;

/// A name in lower case, split at its numbers.
struct SplitName {
  Tokens prefixes;  ///< The text before each number.
  Tokens numbers;
  std::string suffix;
};

SplitName split_name(const fs::path& file) {
  static const std::regex kNumber(R"([0-9]+([.,][0-9]+)?(e[-+][0-9]+)?)");
  SplitName name{.suffix = to_lower_case(fs::path(file).replace_extension().string())};
  for (std::smatch match; std::regex_search(name.suffix, match, kNumber); name.suffix = match.suffix()) {
    std::string prefix = match.prefix();
    // A hyphen is a minus sign only at the start, or after a separator.
    const bool is_negative = (prefix == "-" && name.numbers.empty()) || prefix.ends_with("_-") ||
                             prefix.ends_with("=-") || prefix.ends_with("--");
    if (is_negative) prefix.pop_back();
    name.prefixes.push_back(std::move(prefix));
    name.numbers.push_back(std::string(is_negative ? "-" : "").append(match.str()));
  }
  return name;
}

std::vector<double> parse_numbers(const Tokens& tokens) {
  std::vector<double> numbers(tokens.size());
  std::ranges::transform(tokens, numbers.begin(), [](const auto& token) { return parse_decimal(token).value_or(0); });
  return numbers;
}

bool is_evenly_spaced(std::vector<double> values) {
  std::ranges::sort(values);
  std::adjacent_difference(values.begin(), values.end(), values.begin());
  const auto [min_step, max_step] = std::minmax_element(values.begin() + 1, values.end());
  return values.size() > 2 && *min_step > 0.98 * *max_step;
}

std::vector<size_t> get_sorted_indices(const std::vector<double>& values) {
  std::vector<size_t> indices(values.size());
  std::iota(indices.begin(), indices.end(), 0);
  std::ranges::stable_sort(indices, {}, [&](size_t index) { return values[index]; });
  return indices;
}

/// Returns the digits after the dot of each token, if all tokens have the same digits before it.
std::optional<Tokens> get_digits_after_common_dot(const Tokens& tokens) {
  const std::string common_prefix = tokens[0].substr(0, tokens[0].find('.') + 1);
  Tokens digits;
  for (const std::string& token : tokens) {
    if (common_prefix.empty() || !token.starts_with(common_prefix) || token.find_first_of("e-") != token.npos)
      return std::nullopt;
    digits.push_back(token.substr(common_prefix.size()));
  }
  return digits;
}

/// Distinguishes decimal times (t1.05, t1.1) from a name that ends in a digit, a dot and a step count (wing1.5,
/// wing1.10). Returns nullopt if that is ambiguous. `prefix` is the text before `tokens` in the names.
std::optional<std::vector<double>> interpret_numbers(const Tokens& tokens, const std::string& prefix) {
  std::vector<double> decimals = parse_numbers(tokens);
  const std::optional<Tokens> digits = get_digits_after_common_dot(tokens);
  if (!digits || tokens.size() < 2) return decimals;
  std::vector<double> step_counts = parse_numbers(*digits);
  const size_t min_width = std::ranges::min(*digits, {}, &std::string::size).size();
  const auto has_wider_token = [&](const auto& predicate) {
    return std::ranges::any_of(*digits, [&](const auto& text) { return text.size() > min_width && predicate(text); });
  };
  // Formats of varying width print no leading zero in a count, and no trailing zero in a fraction.
  if (has_wider_token([](const std::string& text) { return text.starts_with('0'); })) return decimals;
  if (has_wider_token([](const std::string& text) { return text.ends_with('0'); })) return step_counts;
  if (is_evenly_spaced(step_counts) != is_evenly_spaced(decimals))
    return is_evenly_spaced(step_counts) ? step_counts : decimals;
  static const std::regex kTimeLabel("(.*[^a-z])?(t|time)[-_=]?");
  if (decimals[0] < 1 || std::regex_match(prefix, kTimeLabel)) return decimals;
  if (get_sorted_indices(step_counts) != get_sorted_indices(decimals)) return std::nullopt;
  const bool is_part_of_word = !prefix.empty() && std::isalpha(static_cast<unsigned char>(prefix.back())) != 0;
  return is_part_of_word ? step_counts : decimals;
}

std::vector<SplitName> split_names(const Paths& series) {
  std::vector<SplitName> names(series.size());
  std::ranges::transform(series, names.begin(), [](const fs::path& file) { return split_name(file.filename()); });
  return names;
}

/// Returns the index of the last number that differs between `names`, or else of the last number, or else 0.
size_t find_time_index(const std::vector<SplitName>& names) {
  const Tokens& first_numbers = names[0].numbers;
  size_t time_index = std::max<size_t>(first_numbers.size(), 1) - 1;
  for (size_t index = 0; index < first_numbers.size(); ++index) {
    const auto differs = [&](const SplitName& name) { return name.numbers[index] != first_numbers[index]; };
    if (std::ranges::any_of(names, differs)) time_index = index;
  }
  return time_index;
}

/// Returns the stem of `file` without the number at `removed_index`, or without all numbers, and without separators at
/// its ends.
std::string make_label(const fs::path& file, std::optional<size_t> removed_index) {
  constexpr std::string_view kSeparators = "_-.= ";
  const std::string stem = file.stem().string();
  const SplitName name = split_name(file.filename());
  std::string label;
  size_t offset = 0;
  for (size_t index = 0; index < name.numbers.size(); ++index) {
    const size_t size = name.prefixes[index].size() + name.numbers[index].size();
    label += stem.substr(offset, removed_index.value_or(index) == index ? name.prefixes[index].size() : size);
    offset += size;
  }
  label += stem.substr(offset);
  label.erase(label.find_last_not_of(kSeparators) + 1);
  return label.erase(0, label.find_first_not_of(kSeparators));
}

}  // namespace

std::string get_name_pattern(const fs::path& file) {
  const SplitName name = split_name(file);
  std::string pattern;
  for (const std::string& prefix : name.prefixes) pattern += prefix + '\0';
  return pattern + name.suffix + get_extension(file);
}

std::vector<Paths> group_into_series(const Paths& files) {
  std::map<std::string, Paths> series_by_pattern;
  for (const fs::path& file : files) series_by_pattern[get_name_pattern(file.filename())].push_back(file);
  std::vector<Paths> groups;
  groups.reserve(series_by_pattern.size());
  for (auto& [pattern, series] : series_by_pattern) groups.push_back(std::move(series));
  return groups;
}

bool has_number(const fs::path& file) { return !split_name(file.filename()).numbers.empty(); }

std::vector<FileNumber> parse_times(const Paths& series) {
  const std::vector<SplitName> names = split_names(series);
  std::vector<FileNumber> times(series.size());
  const SplitName& first = names[0];
  if (first.numbers.empty()) return times;
  const size_t time_index = find_time_index(names);
  Tokens tokens(names.size());
  std::ranges::transform(names, tokens.begin(), [&](const SplitName& name) { return name.numbers[time_index]; });
  const std::string& prefix = first.prefixes[time_index];
  // Two hyphens in every name are a separator.
  if (prefix.ends_with('-') && std::ranges::all_of(tokens, [](const auto& token) { return token[0] == '-'; })) {
    for (std::string& token : tokens) token.erase(0, 1);
  }
  if (const auto values = interpret_numbers(tokens, prefix)) std::ranges::copy(*values, times.begin());
  return times;
}

std::map<std::string, FilesByNumber> split_by_label(const Paths& series) {
  const std::vector<FileNumber> times = parse_times(series);
  // Another number, such as a step count, may change with the time. It is then not part of the label.
  const bool has_repeated_times = std::set(times.begin(), times.end()).size() < times.size();
  const size_t time_index = find_time_index(split_names(series));
  const bool has_common_label =
      std::ranges::all_of(series, [&, label = make_label(series[0], time_index)](const fs::path& file) {
        return make_label(file, time_index) == label;
      });
  std::map<std::string, FilesByNumber> series_by_label;
  for (size_t index = 0; index < series.size(); ++index) {
    const std::string label = has_repeated_times || has_common_label ? make_label(series[index], time_index)
                                                                     : make_label(series[index], std::nullopt);
    if (!series_by_label[label].emplace(times[index], series[index]).second) return {};
  }
  return series_by_label;
}

std::string make_surface_name(const fs::path& file) {
  const std::string label = make_label(file, std::nullopt);
  return label.empty() ? "surface" : label;
}

}  // namespace gnnengine::vtk
