// Summary statistics of a frame, for checking a file reader against the solver's log.
#pragma once

#include <optional>
#include <vector>

#include "model/spec/model.hpp"

namespace gnnengine {

/// The range of the finite values in the fluid. `min_value` > `max_value` if there are none.
struct FieldRange : FieldSpec, Interval {};

struct ConditionRange {
  std::string field;
  ConditionType type;
  std::string solver_type;
  Interval bounds = {};
};

struct PatchSummary {
  std::string name;
  PatchType type;
  std::string neighbour;
  size_t face_count;
  std::vector<ConditionRange> conditions = {};
};

/// Means and integrals are weighted by fluid volume. Each is nullopt if the frame lacks a field that it needs. For the
/// midplane of a slab or a wedge, they are those of the file's 3D mesh, in its coordinates.
struct FrameSummary {
  double time = 0;
  Domain domain;
  NodeKind nodes = NodeKind::tree;
  size_t cell_count = 0;
  size_t node_count = 0;
  FileTransform file_transform = {};
  bool is_surface = false;
  std::vector<FieldRange> fields = {};
  std::vector<PatchSummary> patches = {};
  std::optional<double> liquid_volume = {};
  std::optional<Point> liquid_centroid = {};
  std::optional<Point> mean_velocity = {};
};

FrameSummary summarise_frame(const Frame& frame);

}  // namespace gnnengine
