#include "model/two_phase/spray_metrics.hpp"

#include <algorithm>

#include "model/geometry/parametric_geometry.hpp"
#include "model/two_phase/liquid.hpp"

namespace gnnengine {
namespace {

constexpr double kDegreesPerRadian = 180 / std::numbers::pi;

double get_inflow_sign(int inlet_side) { return inlet_side % 2 == 0 ? 1 : -1; }

/// Returns the coordinate of the upstream face of `cell` along the inflow direction.
double get_upstream_face(const Domain& domain, Cell cell, int inlet_side) {
  return get_inflow_sign(inlet_side) * domain.centre(cell)[inlet_side / 2] - domain.size(cell) / 2;
}

/// Returns the fluid centroid of the cross-section at `position`, upstream of the exit. Cut cells that extend past the
/// exit are skipped, because they may contain fluid outside the opening.
Point compute_section_centroid(const ModelMesh& mesh, const NozzleExit& exit, double position) {
  Point moment{};
  double area = 0;
  for (size_t node = 0; node < mesh.size(); ++node) {
    const double size = mesh.domain.size(mesh.cells[node]);
    const double start = get_upstream_face(mesh.domain, mesh.cells[node], exit.inlet_side);
    if (start > position || start + size <= position) continue;
    if (start + 0.99 * size > exit.position && mesh.fluid[node] < 0.999F) continue;
    area += mesh.fluid_volume(node) / size;
    moment = moment + mesh.fluid_volume(node) / size * mesh.centre(node);
  }
  return area > 0 ? 1 / area * moment : moment;
}

NozzleExit constrain_exit_centre(NozzleExit exit, const Domain& domain) {
  exit.centre[exit.inlet_side / 2] = get_inflow_sign(exit.inlet_side) * exit.position;
  if (domain.axisymmetric) exit.centre[1] = 0;
  return exit;
}

/// Calls `visit(node, integral)` with the integral of `channel` over each node's fluid downstream of the exit.
template <class Visit>
void for_each_downstream_integral(const FieldView& state, int channel, const NozzleExit& exit, const Visit& visit) {
  const Mesh& mesh = state.mesh;
  for (size_t node = 0; node < mesh.size(); ++node) {
    const float value = state.values[node * state.channel_count() + channel];
    if (state.fluid[node] == 0 || value == 0) continue;
    const double downstream_fraction = exit.get_downstream_fraction(mesh.domain, mesh.cells[node]);
    if (downstream_fraction > 0) visit(node, value * state.fluid[node] * mesh.volume(node) * downstream_fraction);
  }
}

double integrate_downstream(const FieldView& state, int channel, const NozzleExit& exit) {
  double sum = 0;
  for_each_downstream_integral(state, channel, exit, [&](size_t /*node*/, double integral) { sum += integral; });
  return sum;
}

/// Liquid that is uniformly distributed over a box.
struct Parcel {
  double volume;
  Point offset;  ///< Centre of the box, relative to the exit's centre.
  std::array<double, 2> axial_range;
  double width;
};

double compute_penetration(std::span<const Parcel> parcels, double total_volume) {
  constexpr double kEnclosedFraction = 0.99;
  double lower = 0;
  double upper =
      std::ranges::max(parcels, {}, [](const Parcel& parcel) { return parcel.axial_range[1]; }).axial_range[1];
  for (int iteration = 0; iteration < 24; ++iteration) {
    const double midpoint = (lower + upper) / 2;
    double enclosed_volume = 0;
    for (const Parcel& parcel : parcels) {
      enclosed_volume +=
          parcel.volume *
          std::clamp((midpoint - parcel.axial_range[0]) / (parcel.axial_range[1] - parcel.axial_range[0]), 0.0, 1.0);
    }
    (enclosed_volume < kEnclosedFraction * total_volume ? lower : upper) = midpoint;
  }
  return (lower + upper) / 2;
}

/// Returns the full angle in degrees of the filled wedge or cone about `axis` that has the liquid's second moments.
double compute_spread_angle(std::span<const Parcel> parcels, const Point& axis, const Domain& domain) {
  double axial_moment = 0;
  double transverse_moment = 0;
  for (const Parcel& parcel : parcels) {
    const double parcel_variance = parcel.width * parcel.width / 12;
    const double distance = dot(parcel.offset, axis);
    axial_moment += parcel.volume * (distance * distance + parcel_variance);
    transverse_moment += parcel.volume * (dot(parcel.offset, parcel.offset) - distance * distance +
                                          (domain.dimensions - 1) * parcel_variance);
  }
  return 2 * kDegreesPerRadian * std::atan(std::sqrt((is_planar(domain) ? 3 : 2) * transverse_moment / axial_moment));
}

void measure_spray_geometry(const FieldView& state, int fraction_channel, const NozzleExit& exit,
                            SprayMetrics& metrics) {
  const Domain& domain = state.mesh.domain;
  const int axis = exit.inlet_side / 2;
  std::vector<Parcel> parcels;
  Point moment{};
  for_each_downstream_integral(state, fraction_channel, exit, [&](size_t node, double volume) {
    const Cell cell = state.mesh.cells[node];
    Parcel parcel{volume, domain.centre(cell) - exit.centre, exit.get_axial_range(domain, cell), domain.size(cell)};
    parcel.offset[axis] = (parcel.axial_range[0] + parcel.axial_range[1]) / 2;
    moment = moment + volume * parcel.offset;
    parcels.push_back(parcel);
  });
  if (domain.axisymmetric) moment[1] = 0;
  const double lateral_moment =
      domain.dimensions == 2 ? moment[1 - axis] : std::hypot(moment[(axis + 1) % 3], moment[(axis + 2) % 3]);
  metrics.get_value(Metric::penetration) = compute_penetration(parcels, metrics.get_value(Metric::liquid_volume));
  metrics.get_value(Metric::deflection) = kDegreesPerRadian * std::atan2(lateral_moment, moment[axis]);
  metrics.get_value(Metric::spread) = compute_spread_angle(parcels, 1 / compute_length(moment) * moment, domain);
}

}  // namespace

NozzleExit NozzleExit::detect(const ModelMesh& mesh) {
  if (mesh.unstructured) return {};
  const std::vector<int> inlet_sides = find_marked_sides(mesh, Marker::inlet);
  if (inlet_sides.empty()) return {};
  NozzleExit exit{inlet_sides[0]};
  double min_cell_size = mesh.domain.root_size;
  for (size_t node = 0; node < mesh.cells.size(); ++node) {
    const Cell cell = mesh.cells[node];
    const std::optional<Cell> upstream_cell = mesh.domain.find_neighbour(cell, exit.inlet_side);
    if (!upstream_cell || !find_overlapping_cells(mesh.domain, mesh.cells, *upstream_cell).empty()) continue;
    const double solid_end =
        get_upstream_face(mesh.domain, cell, exit.inlet_side) + (1 - mesh.fluid[node]) * mesh.domain.size(cell);
    exit.position = std::max(exit.position, solid_end);
    min_cell_size = std::min(min_cell_size, mesh.domain.size(cell));
  }
  if (!exit.exists()) return exit;
  // Extrapolate the opening's centre linearly from the last two layers of finest cells upstream of the exit.
  const double first_face = get_upstream_face(mesh.domain, {}, exit.inlet_side);
  const double last_layer =
      first_face + (std::floor((exit.position - first_face) / min_cell_size + 0.01) - 0.5) * min_cell_size;
  const Point last_centroid = compute_section_centroid(mesh, exit, last_layer);
  exit.centre = last_centroid + (exit.position - last_layer) / min_cell_size *
                                    (last_centroid - compute_section_centroid(mesh, exit, last_layer - min_cell_size));
  return constrain_exit_centre(exit, mesh.domain);
}

NozzleExit NozzleExit::detect(const Model& model, const Design& design, const ModelMesh& mesh) {
  const std::optional<ParametricGeometry> geometry = make_parametric_geometry(model, design);
  if (!geometry || geometry->walls().empty()) return detect(mesh);
  const std::vector<Polyline>& walls = geometry->walls();
  const std::vector<int> inlet_sides = find_marked_sides(mesh, Marker::inlet);
  if (inlet_sides.empty()) return {};
  NozzleExit exit{inlet_sides[0]};
  const int axis = exit.inlet_side / 2;
  const auto get_axial_position = [&](const PlanePoint& point) {
    return get_inflow_sign(exit.inlet_side) * point[axis];
  };
  for (const Polyline& wall : walls) {
    const PlanePoint lip = std::ranges::max(wall, {}, get_axial_position);
    exit.position = std::max(exit.position, get_axial_position(lip));
    exit.centre[1 - axis] += lip[1 - axis] / static_cast<double>(walls.size());
  }
  // A single wall defines no opening, so take the centre from the mesh.
  if (walls.size() == 1) exit.centre = detect(mesh).centre;
  return constrain_exit_centre(exit, mesh.domain);
}

std::array<double, 2> NozzleExit::get_axial_range(const Domain& domain, Cell cell) const {
  const double start = get_upstream_face(domain, cell, inlet_side) - position;
  return {std::max(start, 0.0), std::max(start + domain.size(cell), 0.0)};
}

double NozzleExit::get_downstream_fraction(const Domain& domain, Cell cell) const {
  if (!exists()) return 1;
  const auto [near_distance, far_distance] = get_axial_range(domain, cell);
  return near_distance > 0 ? 1 : far_distance / domain.size(cell);
}

SprayMetrics measure_spray_integrals(const FieldView& state, std::span<const FieldSpec> fields,
                                     const NozzleExit& exit) {
  SprayMetrics metrics;
  const int fraction_channel = find_first_channel(fields, Role::volume_fraction);
  if (fraction_channel < 0) return metrics;
  const double volume = metrics.get_value(Metric::liquid_volume) = integrate_downstream(state, fraction_channel, exit);
  const int density_channel = find_first_channel(fields, Role::interface_density);
  if (density_channel < 0) return metrics;
  const double interface_area = metrics.get_value(Metric::interface_length) =
      integrate_downstream(state, density_channel, exit);
  if (interface_area > 0)
    metrics.get_value(Metric::sauter_diameter) = (is_planar(state.mesh.domain) ? 4 : 6) * volume / interface_area;
  return metrics;
}

SprayMetrics measure_spray(const FieldView& state, std::span<const FieldSpec> fields, const NozzleExit& exit) {
  SprayMetrics metrics = measure_spray_integrals(state, fields, exit);
  if (metrics.get_value(Metric::liquid_volume) > 0 && exit.exists())
    measure_spray_geometry(state, find_first_channel(fields, Role::volume_fraction), exit, metrics);
  return metrics;
}

ClippingDetector::ClippingDetector(const ModelMesh& mesh, const NozzleExit& exit) : exit_(exit) {
  // Margin width relative to the domain's extent. It makes the result independent of the boundary cells' size.
  constexpr double kMarginFraction = 0.02;
  if (mesh.unstructured || std::ranges::count(mesh.markers, Marker::inlet) == 0) return;
  const Domain& domain = mesh.domain;
  Box& interior = interior_.emplace(Box{domain.lower, domain.upper});
  for (const Marker marker : {Marker::outlet, Marker::far_field}) {
    for (const int side : find_marked_sides(mesh, marker)) {
      const int axis = side / 2;
      const double position = (side % 2 == 0 ? domain.lower : domain.upper)[axis];
      const double margin = kMarginFraction * (domain.upper[axis] - domain.lower[axis]);
      const bool has_centre_line = axis != exit.inlet_side / 2 && (exit.exists() || domain.axisymmetric);
      if (has_centre_line && std::abs(position - exit.centre[axis]) < margin) continue;
      (side % 2 == 0 ? interior.lower : interior.upper)[axis] = position + (side % 2 == 0 ? margin : -margin);
    }
  }
}

bool ClippingDetector::reaches_open_side(const FieldView& state, std::span<const FieldSpec> fields) const {
  // Half of the 1% of liquid that the penetration excludes, and above the prediction noise in the gas phase.
  constexpr double kMaxFractionInMargin = 0.005;
  // Until the jet passes the exit, all downstream liquid is prediction noise.
  constexpr double kNegligibleFractionOfAllLiquid = 0.001;
  const int channel = find_first_channel(fields, Role::volume_fraction);
  if (!interior_ || channel < 0) return false;
  const Domain& domain = state.mesh.domain;
  double total_volume = 0;
  double margin_volume = 0;
  for_each_downstream_integral(state, channel, exit_, [&](size_t node, double volume) {
    const Point corner = domain.corner(state.mesh.cells[node]);
    const double size = domain.size(state.mesh.cells[node]);
    double interior_fraction = 1;
    for (int axis = 0; axis < domain.dimensions; ++axis) {
      const double overlap =
          std::min(corner[axis] + size, interior_->upper[axis]) - std::max(corner[axis], interior_->lower[axis]);
      interior_fraction *= std::max(overlap / size, 0.0);
    }
    total_volume += volume;
    margin_volume += (1 - interior_fraction) * volume;
  });
  return margin_volume > kMaxFractionInMargin * total_volume &&
         margin_volume > kNegligibleFractionOfAllLiquid * compute_liquid_volume(state, fields);
}

}  // namespace gnnengine
