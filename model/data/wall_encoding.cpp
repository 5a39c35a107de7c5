#include "model/data/wall_encoding.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/random.hpp"
#include "core/mesh/solids.hpp"
#include "model/data/mesh_features.hpp"

namespace gnnengine {
namespace {

using CholeskyFactor = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Eigen::VectorXd sample_wall_coordinates(std::span<const Probe> probes, const ModelMesh& mesh) {
  Eigen::VectorXd coordinates(probes.size());
  std::ranges::transform(probes, coordinates.data(),
                         [&](const Probe& probe) { return find_wall_point(mesh, probe)[probe.side / 2]; });
  return coordinates;
}

double get_probe_std(const WallEncoding& wall, size_t probe_index) {
  const auto row = std::span(wall.cholesky_factor).subspan(probe_index * wall.probes.size(), wall.probes.size());
  return std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
}

int find_nearest_cell(std::span<const Point> centres, const Point& point) {
  const auto squared_distance = [&](const Point& centre) {
    return std::pow(centre[0] - point[0], 2) + std::pow(centre[1] - point[1], 2) + std::pow(centre[2] - point[2], 2);
  };
  return static_cast<int>(std::ranges::min_element(centres, {}, squared_distance) - centres.begin());
}

/// Returns the sum of the Dirichlet velocities. It is zero without an inlet, and then every node counts as downstream.
Point compute_flow_direction(const Model& model, const SimulationCase& simulation_case) {
  Point direction{};
  if (model.fields[0].role != Role::velocity) return direction;
  const size_t channel_count = count_channels(model.fields);
  for (size_t row_offset = 0; row_offset < simulation_case.dirichlet_values.size(); row_offset += channel_count) {
    if (kernels::is_unconstrained(simulation_case.dirichlet_values[row_offset])) continue;
    for (int axis = 0; axis < model.fields[0].components; ++axis)
      direction[axis] += simulation_case.dirichlet_values[row_offset + axis];
  }
  return direction;
}

}  // namespace

WallEncoding fit_wall_encoding(const MeshSequence& meshes, int point_count) {
  WallEncoding wall{.probes = choose_probes(meshes, point_count)};
  const Eigen::Index probe_count = std::ssize(wall.probes);
  require(probe_count > 0,
          "model.wall_edges and model.shape_embedding need a wall that all runs have, and none was found");
  Eigen::MatrixXd samples(probe_count, meshes.count);
  for (Eigen::Index mesh_index = 0; mesh_index < samples.cols(); ++mesh_index)
    samples.col(mesh_index) = sample_wall_coordinates(wall.probes, *meshes.load_mesh(mesh_index));
  const Eigen::VectorXd means = samples.rowwise().mean();
  samples.colwise() -= means;
  Eigen::MatrixXd covariance = samples.lazyProduct(samples.transpose()) / static_cast<double>(samples.cols());
  // Diagonal regularisation, so that whitening does not amplify round-off in the solver's fluid fractions.
  constexpr double kMinRelativeStd = 0.03;
  const double min_std = kMinRelativeStd * std::max(std::sqrt(covariance.maxCoeff()),
                                                    meshes.load_mesh(0)->domain.size(wall.probes[0].cell));
  covariance.diagonal().array() += min_std * min_std;
  const CholeskyFactor factor = Eigen::MatrixXd(covariance.llt().matrixL()).cast<float>();
  wall.means.assign(means.begin(), means.end());
  wall.cholesky_factor.assign(factor.data(), factor.data() + factor.size());
  return wall;
}

std::string describe_wall_mismatch(const WallEncoding& wall, const ModelMesh& mesh) {
  const Eigen::VectorXd coordinates = sample_wall_coordinates(wall.probes, mesh);
  for (Eigen::Index index = 0; index < coordinates.size(); ++index) {
    constexpr double kMaxDistanceInStds = 10;
    constexpr double kMaxDistanceInCells = 8;
    const Cell cell = wall.probes[index].cell;
    const double limit = kMaxDistanceInStds * get_probe_std(wall, index) + kMaxDistanceInCells * mesh.domain.size(cell);
    if (std::abs(coordinates[index] - wall.means[index]) <= limit) continue;
    return fmt::format(
        "the mesh has no wall near {}, where all training runs have one; the model was not trained on walls of this "
        "topology",
        format_point(mesh.domain, mesh.domain.centre(cell)));
  }
  return {};
}

Features compute_shape_features(const WallEncoding& wall, const ModelMesh& mesh) {
  const Eigen::Index probe_count = std::ssize(wall.probes);
  const Eigen::MatrixXd factor =
      CholeskyFactor::Map(wall.cholesky_factor.data(), probe_count, probe_count).cast<double>();
  const Eigen::VectorXd values = factor.triangularView<Eigen::Lower>().solve(
      sample_wall_coordinates(wall.probes, mesh) - Eigen::VectorXf::Map(wall.means.data(), probe_count).cast<double>());
  return {static_cast<int>(probe_count), {values.begin(), values.end()}};
}

WallEdges build_wall_edges(const Model& model, const SimulationCase& simulation_case, const MeshLevel& mesh_level) {
  const ModelMesh& mesh = simulation_case.mesh;
  const WallEncoding& wall = model.wall_encoding;
  const size_t probe_count = wall.probes.size();
  const int dimensions = mesh.domain.dimensions;
  const std::vector<Point> centres = mesh.compute_centres();
  std::vector<Point> wall_points;
  std::vector<int> sender_cells;
  std::vector<float> displacements;
  for (size_t probe_index = 0; probe_index < probe_count; ++probe_index) {
    wall_points.push_back(find_wall_point(mesh, wall.probes[probe_index]));
    sender_cells.push_back(find_nearest_cell(centres, wall_points.back()));
    const double probe_std = get_probe_std(wall, probe_index);
    displacements.push_back(static_cast<float>(
        (wall_points.back()[wall.probes[probe_index].side / 2] - wall.means[probe_index]) / probe_std));
  }

  // Yields about one edge per cell of the finest level. Receivers are subsampled by a hash of their Morton key, so
  // every design has the same receivers.
  const double keep_probability =
      std::ldexp(1.0, dimensions * (model.get_network_config().level_count() - 1)) / static_cast<double>(probe_count);
  const Point direction = compute_flow_direction(model, simulation_case);
  WallEdges edges{.features = {2 * dimensions + 2, {}}};
  std::vector<float>& features = edges.features.values;
  for (int node = 0; node < mesh_level.graph.nodes; ++node) {
    if (sample_uniform(derive_key(mesh_level.cells[node].key, 0)) > keep_probability) continue;
    const Point& centre = mesh_level.centres[node];
    const double streamwise_position = std::inner_product(centre.begin(), centre.end(), direction.begin(), 0.0);
    for (size_t probe_index = 0; probe_index < probe_count; ++probe_index) {
      if (std::inner_product(wall_points[probe_index].begin(), wall_points[probe_index].end(), direction.begin(), 0.0) >
          streamwise_position)
        continue;
      edges.senders.push_back(sender_cells[probe_index]);
      edges.receivers.push_back(node);
      append_offset(features, dimensions, wall_points[probe_index], centre, mesh.domain.root_size / 4);
      features.push_back(displacements[probe_index]);
      const int side = wall.probes[probe_index].side;
      for (int axis = 0; axis < dimensions; ++axis) {
        features.push_back(axis == side / 2 ? static_cast<float>(side % 2 * 2 - 1) : 0.0F);
      }
    }
  }
  return edges;
}

}  // namespace gnnengine
