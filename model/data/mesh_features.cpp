#include "model/data/mesh_features.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

namespace gnnengine {

namespace {

constexpr std::array kFluidMarkers{Marker::fluid, Marker::wall, Marker::inlet, Marker::outlet, Marker::far_field};

}  // namespace

void append_offset(std::vector<float>& values, int dimensions, const Point& point, const Point& origin, double unit) {
  double squared_length = 0;
  for (int axis = 0; axis < dimensions; ++axis) {
    const double offset = (point[axis] - origin[axis]) / unit;
    values.push_back(static_cast<float>(offset));
    squared_length += offset * offset;
  }
  values.push_back(static_cast<float>(std::sqrt(squared_length)));
}

Features compute_node_features(const Model& model, const SimulationCase& simulation_case) {
  const Config& config = model.config;
  const ModelMesh& mesh = simulation_case.mesh;
  const int dimensions = mesh.domain.dimensions;
  const Features& patch_features = simulation_case.patch_features;
  Features features{
      dimensions + 2 + patch_features.cols + static_cast<int>(kFluidMarkers.size() + simulation_case.run_values.size()),
      {}};
  std::vector<float>& values = features.values;
  values.reserve(mesh.cells.size() * features.cols);
  for (size_t node = 0; node < mesh.cells.size(); ++node) {
    const Point centre = config.features.position_inputs ? mesh.centre(node) - model.position_origin : Point{};
    values.insert(values.end(), centre.begin(), centre.begin() + dimensions);
    values.insert(values.end(), {mesh.fluid[node], config.features.position_inputs && !model.is_mesh_independent()
                                                       ? static_cast<float>(mesh.cells[node].level)
                                                       : 0});
    for (const Marker marker : kFluidMarkers) values.push_back(mesh.markers[node] == marker ? 1.0F : 0.0F);
    std::ranges::copy(std::span(patch_features.values).subspan(node * patch_features.cols, patch_features.cols),
                      std::back_inserter(values));
    values.insert(values.end(), simulation_case.run_values.begin(), simulation_case.run_values.end());
  }
  return features;
}

Features compute_edge_features(const SimulationCase& simulation_case) {
  const ModelMesh& mesh = simulation_case.mesh;
  const int dimensions = mesh.domain.dimensions;
  const std::vector<Point> centres = mesh.compute_centres();
  Features features{dimensions + 1, {}};
  features.values.reserve(mesh.graph.senders.size() * features.cols);
  for (int edge = 0; edge < mesh.graph.edges(); ++edge) {
    const Point& centre = centres[mesh.graph.receivers[edge]];
    append_offset(features.values, dimensions,
                  simulation_case.periodicity.find_nearest_image(centres[mesh.graph.senders[edge]], centre), centre, 1);
  }
  return features;
}

Features compute_surface_normals(const Mesh& surface) {
  Features features{3, {}};
  for (const BoundaryFace& face : surface.unstructured->boundary_faces) {
    const double area = compute_length(face.area_normal);
    for (const double component : face.area_normal)
      features.values.push_back(area > 0 ? static_cast<float>(-component / area) : 0);
  }
  return features;
}

Features compute_fourier_features(const ModelDefinition& model, const Mesh& mesh) {
  const Domain& domain = model.mesh_template.domain;
  const int octave_count = model.config.network.fourier_octave_count;
  const double base_wavenumber = std::numbers::pi / domain.root_size;
  Features features{2 * domain.dimensions * octave_count, {}};
  features.values.reserve(mesh.size() * features.cols);
  for (size_t node = 0; node < mesh.size(); ++node) {
    const Point position = mesh.centre(node) - domain.lower;
    const double volume =
        mesh.volume(node) / domain.axisymmetric_factor(std::max(mesh.centre(node)[1], 1e-6 * domain.root_size));
    const double cell_size = mesh.is_surface() ? 0 : std::pow(volume, 1.0 / domain.dimensions);
    for (int axis = 0; axis < domain.dimensions; ++axis) {
      // Squaring doubles the phase, and two squarings double the width of the Gaussian filter.
      std::complex<double> wave = std::polar(1.0, base_wavenumber * position[axis]);
      double amplitude = std::exp(-std::pow(base_wavenumber * cell_size, 2) / 2);
      for (int octave = 0; octave < octave_count; ++octave) {
        features.values.push_back(static_cast<float>(amplitude * wave.imag()));
        features.values.push_back(static_cast<float>(amplitude * wave.real()));
        wave *= wave;
        amplitude = amplitude > 1e-3 ? amplitude * amplitude * amplitude * amplitude : 0;
      }
    }
  }
  return features;
}

}  // namespace gnnengine
