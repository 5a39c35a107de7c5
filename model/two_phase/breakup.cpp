#include "model/two_phase/breakup.hpp"

#include <algorithm>
#include <numeric>

namespace gnnengine {

namespace {

struct LiquidCells {
  Cells cells;
  std::vector<double> volumes;
  std::vector<double> fractions;
};

LiquidCells select_liquid_cells(const FieldView& state, int fraction_channel, const BodyCriteria& criteria) {
  const Mesh& mesh = state.mesh;
  LiquidCells liquid;
  for (size_t node = 0; node < mesh.size();) {
    Cell cell = mesh.cells[node];
    while (cell.level > criteria.finest_level) cell = mesh.domain.parent(cell);
    double fluid_volume = 0;
    double volume = 0;
    for (; node < mesh.size() && mesh.cells[node].key < mesh.domain.end_key(cell); ++node) {
      if (state.fluid[node] == 0) continue;
      const double node_volume = state.fluid[node] * mesh.volume(node);
      fluid_volume += node_volume;
      volume += node_volume * state.values[node * state.channel_count() + fraction_channel];
    }
    if (!(volume > criteria.min_fraction * fluid_volume)) continue;
    liquid.cells.push_back(cell);
    liquid.volumes.push_back(volume);
    liquid.fractions.push_back(volume / fluid_volume);
  }
  return liquid;
}

/// Returns the cells of the level of `cell` that share a face with it or, if `includes_corners`, any point.
Cells list_adjacent_cells(const Domain& domain, Cell cell, bool includes_corners) {
  Cells cells{cell};
  for (int axis = 0; axis < domain.dimensions; ++axis) {
    for (size_t index = includes_corners ? cells.size() : 1; index-- > 0;) {
      for (const int side : {2 * axis, 2 * axis + 1}) {
        if (const std::optional<Cell> neighbour = domain.find_neighbour(cells[index], side))
          cells.push_back(*neighbour);
      }
    }
  }
  cells.erase(cells.begin());
  return cells;
}

/// Labels the connected components by union-find. Returns the root index of each cell's component.
std::vector<size_t> label_components(const Domain& domain, const Cells& cells, bool joins_corners) {
  std::vector<size_t> parents(cells.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto find_root = [&](size_t index) {
    while (parents[index] != index) index = parents[index] = parents[parents[index]];
    return index;
  };
  for (size_t index = 0; index < cells.size(); ++index) {
    for (const Cell adjacent : list_adjacent_cells(domain, cells[index], joins_corners)) {
      // A finer cell may not touch this one. If it does, its own search finds this cell.
      const std::span<const Cell> found = find_overlapping_cells(domain, cells, adjacent);
      if (found.empty() || found[0].level > adjacent.level) continue;
      const size_t root = find_root(index);
      parents[find_root(found.data() - cells.data())] = root;
    }
  }
  for (size_t index = 0; index < cells.size(); ++index) parents[index] = find_root(index);
  return parents;
}

}  // namespace

Breakup find_breakup(const FieldView& state, std::span<const FieldSpec> fields, const NozzleExit& exit,
                     const BodyCriteria& criteria) {
  const Domain& domain = state.mesh.domain;
  const auto [cells, volumes, fractions] =
      select_liquid_cells(state, find_first_channel(fields, Role::volume_fraction), criteria);
  const std::vector<size_t> components = label_components(domain, cells, criteria.joins_corners);
  std::vector<bool> is_attached(cells.size());
  for (size_t index = 0; index < cells.size(); ++index) {
    if (exit.get_downstream_fraction(domain, cells[index]) < 1) is_attached[components[index]] = true;
  }
  Breakup breakup;
  std::map<size_t, double> drop_volumes;
  for (size_t index = 0; index < cells.size(); ++index) {
    if (is_attached[components[index]]) {
      const auto [near_distance, far_distance] = exit.get_axial_range(domain, cells[index]);
      breakup.length = std::max(breakup.length, std::lerp(near_distance, far_distance, fractions[index]));
    } else {
      drop_volumes[components[index]] += volumes[index];
    }
  }
  for (const auto& [component, volume] : drop_volumes) {
    breakup.diameters.push_back(is_planar(domain) ? std::sqrt(4 * volume / std::numbers::pi)
                                                  : std::cbrt(6 * volume / std::numbers::pi));
  }
  std::ranges::sort(breakup.diameters, std::greater{});
  return breakup;
}

double compute_sauter_diameter(std::span<const double> diameters, const Domain& domain) {
  double volume_sum = 0;
  double surface_sum = 0;
  for (const double diameter : diameters) {
    const double surface = is_planar(domain) ? diameter : diameter * diameter;
    surface_sum += surface;
    volume_sum += surface * diameter;
  }
  return diameters.empty() ? NAN : volume_sum / surface_sum;
}

}  // namespace gnnengine
