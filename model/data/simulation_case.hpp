// A simulation case as the model receives it: mesh, Dirichlet conditions and initial state.
#pragma once

#include <functional>
#include <vector>

#include "core/mesh/periodic.hpp"
#include "model/data/state_kernels.hpp"
#include "model/geometry/parametric_geometry.hpp"

namespace gnnengine {

/// The flux of a field through a face of an inlet node is `area` * velocity along `axis` * the field's value.
struct InletFace {
  int node;
  int axis;
  double area;
};

/// Returns the values that replace SimulationCase::dirichlet_values at rollout step `step`.
using DirichletValuesFunction = std::function<std::vector<float>(int step)>;

struct Features {
  int cols = 0;
  std::vector<float> values;
};

struct SimulationCase {
  ModelMesh mesh;
  std::vector<float> dirichlet_values;  ///< [cell, channel], at `start_time`; NaN for unconstrained entries.
  /// [cell, channel]: 1 where the Dirichlet value comes from the solver's frame at each time, instead of a formula.
  std::vector<uint8_t> prescribed;
  std::vector<float> initial;  ///< [cell, channel]
  double start_time = 0;
  std::vector<InletFace> inlet_faces = {};  ///< Empty unless a step constraint needs them.
  std::vector<float> run_values = {};
  Periodicity periodicity = {};  ///< The graph of `mesh` includes the edges across periodic boundaries.
  /// Empty without model.patch_inputs. For a surface, the unit normals.
  Features patch_features = {};
  DirichletValuesFunction get_dirichlet_values = {};  ///< Empty if the Dirichlet values are constant.

  bool has_prescribed_values() const { return std::ranges::count(prescribed, 1) > 0; }
  /// Returns `dirichlet_values`, with the prescribed entries replaced by those of `state`.
  std::vector<float> merge_prescribed_values(std::span<const float> state) const;
};

/// Element-wise linear interpolation, from `first` at `weight` 0 to `second` at `weight` 1.
std::vector<float> interpolate_states(std::span<const float> first, std::span<const float> second, double weight);

/// Returns the sides of the domain that have cells with `marker`.
std::vector<int> find_marked_sides(const ModelMesh& mesh, Marker marker);

/// Adds the edges across the sides that model.periodic lists, and across the case's periodic patches.
void join_periodic_boundaries(const Model& model, SimulationCase& simulation_case);

void check_domain(const Model& model, const Frame& frame);

/// Validates the walls and run values of `design` like make_case_from_design, without building the mesh.
void check_design(const Model& model, const Design& design);

/// Builds a case from the model's shape family, without a solver run.
SimulationCase make_case_from_design(const Model& model, const Design& design);

/// Throws if `design` contradicts the walls of `frame`. `fixed_graph`, if not null, is the face graph of the frame's
/// cells.
SimulationCase make_case_from_frame(const Model& model, const Frame& frame, const Design& design,
                                    const Graph* fixed_graph = nullptr);

/// Throws if the solids or markers of `frame` differ from those of `first_frame`.
void require_static_geometry(const Frame& first_frame, const Frame& frame);

/// Returns the state of `frame` remapped to `mesh`, as [cell, channel].
std::vector<float> remap_frame_state(const Model& model, const ModelMesh& mesh, const Frame& frame);

}  // namespace gnnengine
