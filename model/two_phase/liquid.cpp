#include "model/two_phase/liquid.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/mesh/solids.hpp"
#include "model/spec/patch_input.hpp"
#include "model/two_phase/openings.hpp"

namespace gnnengine {
namespace {

/// Returns the fluid area of the face of cut cell `cell` on domain side `side`, approximated by a thin layer of
/// subcells.
double compute_open_face_area(const Domain& domain, const Geometry& geometry, Cell cell, int side) {
  const int level = cell.level + (domain.dimensions == 2 ? 6 : 3);
  const auto touches_side = [&](Cell subcell) { return domain.touches(subcell, side); };
  Cells layer = refine(domain, {cell}, [&](Cell subcell) { return subcell.level < level && touches_side(subcell); });
  std::erase_if(layer, std::not_fn(touches_side));
  const std::vector<float> fluid = geometry.compute_fluid_fractions(layer);
  double area = 0;
  for (size_t index = 0; index < layer.size(); ++index) area += fluid[index] * domain.face_area(layer[index], side);
  return area;
}

/// Throws if an inlet or outlet is not connected to a side of the domain, because conservation counts only fluxes
/// through the sides.
void require_openings_on_sides(const ModelMesh& mesh) {
  const auto is_opening = [&](size_t node) {
    return mesh.markers[node] == Marker::inlet || mesh.markers[node] == Marker::outlet;
  };
  std::set<size_t> unconnected;
  for (size_t node = 0; node < mesh.size(); ++node) {
    if (is_opening(node) && !touches_any_side(mesh.domain, mesh.cells[node])) unconnected.insert(node);
  }
  for (bool has_changed = !unconnected.empty(); std::exchange(has_changed, false);) {
    for (int edge = 0; edge < mesh.graph.edges(); ++edge) {
      const int sender = mesh.graph.senders[edge];
      if (is_opening(sender) && !unconnected.contains(sender) && unconnected.erase(mesh.graph.receivers[edge]) > 0)
        has_changed = true;
    }
  }
  if (unconnected.empty()) return;
  throw Error("model.conserve_liquid needs inlets and outlets on the domain's sides, but found one at {}",
              format_point(mesh.domain, mesh.centre(*unconnected.begin())));
}

/// Like measure_outlet_offsets, for a tree, whose outlets are sides of the domain.
std::vector<OutletOffset> measure_side_offsets(const ModelMesh& mesh) {
  const Domain& domain = mesh.domain;
  const std::vector<int> outlet_sides = find_marked_sides(mesh, Marker::outlet);
  std::vector<OutletOffset> offsets(outlet_sides.empty() ? 0 : mesh.size());
  for (size_t node = 0; node < offsets.size(); ++node) {
    const Point centre = mesh.centre(node);
    const auto distance_to_side = [&](int side) {
      return std::abs(centre[side / 2] - (side % 2 == 0 ? domain.lower : domain.upper)[side / 2]);
    };
    const int side = std::ranges::min(outlet_sides, {}, distance_to_side);
    offsets[node] = {distance_to_side(side), {}, domain.size(mesh.cells[node])};
    offsets[node].normal[side / 2] = side % 2 == 0 ? -1 : 1;
  }
  return offsets;
}

}  // namespace

double compute_liquid_volume(const FieldView& state, std::span<const FieldSpec> fields) {
  const int channel = find_first_channel(fields, Role::volume_fraction);
  const size_t channel_count = state.channel_count();
  double sum = 0;
  for (size_t node = 0; node < state.mesh.size(); ++node) {
    if (state.fluid[node] > 0)
      sum += state.fluid[node] * state.mesh.volume(node) * state.values[node * channel_count + channel];
  }
  return sum;
}

int find_inflow_channel(std::span<const FieldSpec> fields) {
  const auto field = std::ranges::find_if(fields, [](const FieldSpec& spec) {
    const std::optional<PatchInput> input = PatchInput::parse(spec);
    return input && input->kind == PatchInput::Kind::inflow;
  });
  return field != fields.end() ? count_channels({fields.begin(), field}) : -1;
}

std::function<LiquidRates(std::vector<float>)> make_liquid_rate_function(const ModelDefinition& model,
                                                                         const SimulationCase& simulation_case) {
  return [&model, node_count = static_cast<int>(simulation_case.mesh.size()),
          areas = tabulate_inlet_areas(simulation_case, 1),
          cells = tabulate_outflow(model, simulation_case)](std::vector<float> state) mutable {
    const Matrix matrix = dense(state.data(), node_count, count_channels(model.fields));
    const int fraction_channel = find_first_channel(model.fields, Role::volume_fraction);
    const kernels::Inflow inflow{dense(areas.values.data(), node_count, areas.cols), find_inflow_channel(model.fields),
                                 1};
    const kernels::Outflow outflow{dense(cells.values.data(), node_count, cells.cols), matrix, fraction_channel};
    LiquidRates rates;
    for (int node = 0; node < node_count; ++node) {
      rates.inflow += inflow.compute_volume(matrix, fraction_channel, node);
      rates.outflow += outflow.compute_unscaled_outflow(node) / model.time_step;
    }
    return rates;
  };
}

std::vector<InletFace> find_inlet_faces(const ModelMesh& mesh, const Geometry& geometry) {
  const Domain& domain = mesh.domain;
  require_openings_on_sides(mesh);
  std::vector<InletFace> faces;
  for (const int side : find_marked_sides(mesh, Marker::inlet)) {
    const size_t first_face = faces.size();
    double inlet_area = 0;
    double cut_area = 0;
    for (int node = 0; node < std::ssize(mesh); ++node) {
      const Cell cell = mesh.cells[node];
      if (!domain.touches(cell, side)) continue;
      if (mesh.markers[node] == Marker::wall && mesh.fluid[node] < 1)
        cut_area += compute_open_face_area(domain, geometry, cell, side);
      if (mesh.markers[node] != Marker::inlet) continue;
      inlet_area += faces.emplace_back(InletFace{node, side / 2, domain.face_area(cell, side)}).area;
    }
    // Cut cells have no Dirichlet values, so their area is distributed proportionally over the inlet faces.
    for (InletFace& face : std::span(faces).subspan(first_face))
      face.area *= (side % 2 == 0 ? 1 : -1) * (1 + cut_area / inlet_area);
  }
  return faces;
}

Features tabulate_inlet_areas(const SimulationCase& simulation_case, double time_step) {
  const int dimensions = simulation_case.mesh.domain.dimensions;
  Features table{dimensions, std::vector<float>(simulation_case.mesh.size() * dimensions)};
  for (const InletFace& face : simulation_case.inlet_faces)
    table.values[static_cast<size_t>(face.node) * dimensions + face.axis] += static_cast<float>(face.area * time_step);
  return table;
}

Features tabulate_outflow(const ModelDefinition& model, const SimulationCase& simulation_case) {
  const ModelMesh& mesh = simulation_case.mesh;
  const std::vector<OutletOffset> offsets =
      mesh.unstructured ? measure_outlet_offsets(mesh, find_openings(model, simulation_case).outlet_faces)
                        : measure_side_offsets(mesh);
  Features table{kernels::kOutflowPerVelocity + mesh.domain.dimensions, {}};
  table.values.resize(mesh.size() * table.cols);
  for (size_t node = 0; node < mesh.size(); ++node) {
    float* row = &table.values[node * table.cols];
    row[kernels::kCellVolume] = static_cast<float>(mesh.fluid_volume(node));
    if (offsets.empty()) continue;
    const auto& [distance, normal, cell_size] = offsets[node];
    row[kernels::kOutflowAtRest] = static_cast<float>(0.5 - distance / cell_size);
    for (int axis = 0; axis < mesh.domain.dimensions; ++axis)
      row[kernels::kOutflowPerVelocity + axis] = static_cast<float>(normal[axis] * model.time_step / cell_size);
  }
  return table;
}

}  // namespace gnnengine
