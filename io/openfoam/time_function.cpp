#include "io/openfoam/time_function.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace gnnengine::openfoam {
namespace {

using Components = std::vector<double>;
using TableRows = std::vector<std::pair<Components, Components>>;

constexpr std::array<std::string_view, 3> kWaveTypes{"sine", "cosine", "square"};
constexpr std::array<std::string_view, 6> kRampTypes{"linearRamp",      "quadraticRamp",     "halfCosineRamp",
                                                     "quarterSineRamp", "quarterCosineRamp", "step"};

/// Applies `operation` to each pair of components. A scalar is paired with every component of the other operand.
template <class Operation>
Components combine_components(const Components& left, const Components& right, const Operation& operation) {
  require(!left.empty() && !right.empty() && (left.size() == right.size() || left.size() == 1 || right.size() == 1),
          "a function combines values of {} and {} components", left.size(), right.size());
  Components result(std::max(left.size(), right.size()));
  for (size_t index = 0; index < result.size(); ++index)
    result[index] = operation(left[index % left.size()], right[index % right.size()]);
  return result;
}

TableRows read_table_rows(ValueReader reader) {
  TableRows rows;
  for (reader.begin_list(); !reader.skip_punctuation(')'); reader.expect_punctuation(')')) {
    reader.expect_punctuation('(');
    Components first = reader.read_value();
    rows.emplace_back(std::move(first), reader.read_value());
  }
  require(!rows.empty(), "a table or polynomial is empty");
  return rows;
}

Components interpolate_table(const TableRows& rows, const Dictionary& coefficients, double time) {
  std::vector<double> times;
  for (const auto& [row_time, value] : rows) {
    require(row_time.size() == 1 && (times.empty() || row_time[0] > times.back()), "a table's times must increase");
    times.push_back(row_time[0]);
  }
  const std::string scheme = coefficients.get_word("interpolationScheme", "linear");
  if (scheme != "linear" && scheme != "step") throw RequiresSolver("the interpolation scheme {}", scheme);
  if (coefficients.get_word("outOfBounds") == "repeat" && rows.size() > 1 && (time < times[0] || time > times.back())) {
    const double period = times.back() - times[0];
    time -= period * std::floor((time - times[0]) / period);
  }
  const size_t next = std::ranges::upper_bound(times, time) - times.begin();
  if (next == 0) return rows[0].second;
  if (next == rows.size() || scheme == "step") return rows[next - 1].second;
  const double weight = (time - times[next - 1]) / (times[next] - times[next - 1]);
  return combine_components(rows[next - 1].second, rows[next].second,
                            [&](double earlier, double later) { return std::lerp(earlier, later, weight); });
}

Components evaluate_polynomial(const TableRows& rows, double time) {
  Components sum{0};
  for (const auto& [factors, exponents] : rows) {
    const Components term = combine_components(
        factors, exponents, [&](double factor, double exponent) { return factor * std::pow(time, exponent); });
    sum = combine_components(sum, term, std::plus{});
  }
  return sum;
}

Components evaluate_wave(std::string_view type, const Dictionary& coefficients, double time) {
  const auto evaluate_factor = [&](const std::string& key) {
    return coefficients.find_entry(key) != nullptr ? evaluate_time_function(coefficients, key, time) : Components{1};
  };
  const bool has_period = coefficients.find_entry("period") != nullptr;
  const double rate =
      broadcast_values(evaluate_time_function(coefficients, has_period ? "period" : "frequency", time), 1, 1)[0];
  const double start_time = coefficients.get_number("t0", coefficients.get_number("start", 0));
  const double cycle_count = (time - start_time) * (has_period ? 1 / rate : rate);
  const double angle = 2 * std::numbers::pi * cycle_count;
  double wave = type == "sine" ? std::sin(angle) : std::cos(angle);
  if (type == "square") {
    const double mark = coefficients.get_number("markSpace", coefficients.get_number("mark", 1));
    wave = cycle_count - std::floor(cycle_count) < mark / (mark + coefficients.get_number("space", 1)) ? 1 : -1;
  }
  return combine_components(
      combine_components(evaluate_factor("amplitude"), evaluate_factor("scale"), std::multiplies{}),
      evaluate_time_function(coefficients, "level", time),
      [&](double amplitude, double level) { return amplitude * wave + level; });
}

double evaluate_ramp(std::string_view type, const Dictionary& coefficients, double time) {
  const double elapsed_time = time - coefficients.get_number("start", 0);
  const double fraction = std::clamp(elapsed_time / coefficients.get_number("duration"), 0.0, 1.0);
  if (type == "step") return fraction > 0 && fraction < 1 ? 1 : 0;
  if (type == "quadraticRamp") return fraction * fraction;
  if (type == "halfCosineRamp") return (1 - std::cos(std::numbers::pi * fraction)) / 2;
  if (type == "quarterSineRamp") return std::sin(std::numbers::pi / 2 * fraction);
  if (type == "quarterCosineRamp") return 1 - std::cos(std::numbers::pi / 2 * fraction);
  return fraction;
}

}  // namespace

std::vector<double> evaluate_time_function(const Dictionary& dictionary, const std::string& key, double time) {
  const DictionaryEntry& entry = dictionary.get_entry(key);
  ValueReader reader(entry);
  const std::string type = entry.is_dictionary ? entry.dictionary.get_word("type") : reader.read_optional_word();
  // The coefficients are in the entry itself, in <key>Coeffs, or beside the entry.
  const Dictionary* own_coefficients =
      entry.is_dictionary ? &entry.dictionary : dictionary.find_dictionary(key + "Coeffs");
  const Dictionary& coefficients = own_coefficients != nullptr ? *own_coefficients : dictionary;
  // Older versions repeat the entry among its coefficients.
  if (own_coefficients != nullptr && reader.is_at_end() && coefficients.find_literal(key) != nullptr &&
      key != "scale" && key != "value")
    return evaluate_time_function(coefficients, key, time);
  const auto get_arguments = [&](const char* name) {
    return reader.is_at_end() ? ValueReader(coefficients.get_entry(name)) : reader;
  };
  if (type.empty() || type == "constant" || type == "uniform") return get_arguments("value").read_field();
  if (type == "nonuniform") return ValueReader(entry).read_field();
  if (type == "table" && (!reader.is_at_end() || coefficients.find_entry("values") != nullptr))
    return interpolate_table(read_table_rows(get_arguments("values")), coefficients, time);
  if (type == "polynomial") return evaluate_polynomial(read_table_rows(get_arguments("coeffs")), time);
  if (std::ranges::count(kRampTypes, type) > 0) return {evaluate_ramp(type, coefficients, time)};
  // These types evaluate nested functions. Without `key`, the nested lookups cannot return to this entry.
  Dictionary operands = coefficients;
  if (own_coefficients == nullptr)
    std::erase_if(operands.entries, [&](const auto& other) { return other.key == entry.key; });
  if (std::ranges::count(kWaveTypes, type) > 0) return evaluate_wave(type, operands, time);
  if (type == "scale" && operands.find_entry("xScale") == nullptr) {
    return combine_components(evaluate_time_function(operands, "scale", time),
                              evaluate_time_function(operands, "value", time), std::multiplies{});
  }
  throw RequiresSolver("the function type {}", type);
}

bool has_time_function(const Dictionary& dictionary) {
  return std::ranges::any_of(dictionary.entries, [](const DictionaryEntry& entry) {
    if (entry.tokens.empty()) return has_time_function(entry.dictionary);
    const std::string& type = entry.tokens[0].text;
    return type == "table" || type == "polynomial" || std::ranges::count(kWaveTypes, type) > 0 ||
           std::ranges::count(kRampTypes, type) > 0;
  });
}

}  // namespace gnnengine::openfoam
