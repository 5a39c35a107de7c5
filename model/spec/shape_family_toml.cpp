#include "model/spec/shape_family_toml.hpp"

#include <algorithm>

#include "io/util/formula.hpp"

namespace gnnengine {
namespace {

constexpr auto kPlanarSideNames = std::span(kSideNames).first<4>();
/// Reads formulas and validates them against the variable names declared so far.
class FormulaReader {
 public:
  void declare_variable(const TomlValue& location, const std::string& name) {
    try {
      require(std::ranges::count(names_, name) == 0 && name != "x" && name != "y", "the name '{}' is already defined",
              name);
      names_.push_back(name);
      FormulaSet({}, names_);
    } catch (const Error& error) {
      location.fail(fmt::format("{}: {}", location.key(), error.what()));
    }
  }
  void declare_coordinates() { names_.insert(names_.end(), {"x", "y"}); }

  Formula read_formula(const TomlValue& value) const {
    if (value.node().is_number()) return fmt::to_string(value.as_number());
    value.expect(value.node().is_string(), "a number, or a formula in quotes");
    try {
      FormulaSet({value.as_string()}, names_);
    } catch (const Error& error) {
      value.fail(fmt::format("{}: {}", value.key(), error.what()));
    }
    return value.as_string();
  }

  std::vector<Formula> read_formulas(const TomlValue& list, size_t count) const {
    std::vector<Formula> result;
    for (const TomlValue& item : list.get_items(count)) result.push_back(read_formula(item));
    return result;
  }

  std::vector<std::array<Formula, 2>> read_points(const TomlValue& list) const {
    std::vector<std::array<Formula, 2>> result;
    for (const TomlValue& item : list.get_items()) {
      const std::vector<Formula> point = read_formulas(item, 2);
      result.push_back({point[0], point[1]});
    }
    return result;
  }

  StateFormulas read_state_formulas(const TomlValue& table, const ImportOptions& import_options) const {
    std::vector<std::string> names{"velocity", "pressure", "volume_fraction"};
    for (const auto& other_names : import_options.other_names)
      names.insert(names.end(), other_names.begin(), other_names.end());
    table.require_known_keys(names);
    StateFormulas result;
    for (const auto& [name, value] : table.get_entries()) {
      const bool is_list = name == "velocity" || value.node().is_array();
      result[name] = is_list ? read_formulas(value, name == "velocity" ? 2 : 0) : std::vector{read_formula(value)};
    }
    return result;
  }

 private:
  std::vector<std::string> names_;
};

std::array<double, 2> read_pair(const TomlValue& list) {
  const std::vector<TomlValue> items = list.get_items(2);
  return {items[0].as_number(), items[1].as_number()};
}

WallSpec read_wall(const TomlValue& table, const FormulaReader& reader) {
  constexpr int kMaxDegree = 25;
  table.require_known_keys({"name", "degree", "knots", "points", "weights", "closed_by"});
  WallSpec wall;
  wall.name = table["name"].as_string();
  wall.points = reader.read_points(table["points"]);
  const int point_count = static_cast<int>(wall.points.size());
  if (table.has("degree")) wall.degree = table["degree"].as_integer(1, kMaxDegree);
  table["points"].expect(point_count > wall.degree, fmt::format("a list of at least {} points", wall.degree + 1));
  wall.weights = table.has("weights") ? reader.read_formulas(table["weights"], point_count)
                                      : std::vector<Formula>(point_count, "1");
  if (table.has("closed_by")) wall.closing_points = reader.read_points(table["closed_by"]);
  const int knot_count = point_count + wall.degree + 1;
  if (table.has("knots")) {
    for (const TomlValue& knot : table["knots"].get_items(knot_count)) wall.knots.push_back(knot.as_number());
    table["knots"].expect(std::ranges::is_sorted(wall.knots) && wall.knots[wall.degree] < wall.knots[point_count],
                          "non-decreasing, and span a non-empty interval");
  } else {
    for (int knot_index = 0; knot_index < knot_count; ++knot_index)
      wall.knots.push_back(std::clamp(knot_index, wall.degree, point_count) - wall.degree);
  }
  return wall;
}

template <class T>
toml::array to_toml_array(const T& items) {
  toml::array array;
  for (const auto& item : items) {
    if constexpr (requires { std::get<0>(item); }) {
      array.push_back(to_toml_array(item));
    } else {
      array.push_back(item);
    }
  }
  return array;
}

toml::table to_state_table(const StateFormulas& state) {
  toml::table table;
  for (const auto& [name, formulas] : state) {
    if (formulas.size() == 1) table.insert(name, formulas[0]);
    if (formulas.size() > 1) table.insert(name, to_toml_array(formulas));
  }
  return table;
}

}  // namespace

ShapeFamily read_shape_family(const TomlValue& table, const ImportOptions& import_options) {
  table.require_known_keys({kShapeFamilyKeys.begin(), kShapeFamilyKeys.end()});
  ShapeFamily family;
  const std::vector<TomlValue> corners = table["domain"].get_items(2);
  family.domain = {read_pair(corners[0]), read_pair(corners[1])};
  table["domain"].expect(family.domain[0][0] < family.domain[1][0] && family.domain[0][1] < family.domain[1][1],
                         "the lower left and then the upper right corner");
  FormulaReader reader;
  for (const auto& [name, range] : table["parameters"].get_entries()) {
    reader.declare_variable(range, name);
    const auto [min_value, max_value] = family.parameters[name] = read_pair(range);
    range.expect(min_value <= max_value, "[min, max] with min <= max");
  }
  const std::vector<TomlValue> walls = table["walls"].get_items();
  for (const TomlValue& wall : walls) family.walls.push_back(read_wall(wall, reader));
  for (const TomlValue& wall : walls) reader.declare_variable(wall["name"], wall["name"].as_string());
  reader.declare_coordinates();

  if (table.has("boundaries")) {
    const TomlValue sides = table["boundaries"];
    sides.require_known_keys({kPlanarSideNames.begin(), kPlanarSideNames.end()});
    for (size_t side = 0; side < kPlanarSideNames.size(); ++side) {
      if (sides.has(kPlanarSideNames[side])) family.boundaries[side] = read_boundary(sides[kPlanarSideNames[side]]);
    }
  }
  if (table.has("inflow")) family.inflow = reader.read_state_formulas(table["inflow"], import_options);
  if (table.has("initial")) family.initial = reader.read_state_formulas(table["initial"], import_options);
  return family;
}

toml::table to_toml_table(const ShapeFamily& family) {
  toml::table parameters;
  for (const auto& [name, range] : family.parameters) parameters.insert(name, to_toml_array(range));
  toml::array walls;
  for (const WallSpec& wall : family.walls) {
    walls.push_back(toml::table{{"name", wall.name},
                                {"degree", wall.degree},
                                {"knots", to_toml_array(wall.knots)},
                                {"points", to_toml_array(wall.points)},
                                {"weights", to_toml_array(wall.weights)},
                                {"closed_by", to_toml_array(wall.closing_points)}});
  }
  toml::table boundaries;
  for (size_t side = 0; side < kPlanarSideNames.size(); ++side) {
    boundaries.insert(kPlanarSideNames[side], kMarkerNames[static_cast<size_t>(family.boundaries[side])]);
  }
  return toml::table{{"domain", to_toml_array(family.domain)},
                     {"parameters", parameters},
                     {"walls", walls},
                     {"boundaries", boundaries},
                     {"inflow", to_state_table(family.inflow)},
                     {"initial", to_state_table(family.initial)}};
}

}  // namespace gnnengine
