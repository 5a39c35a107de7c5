// Generates a model's mesh from a template and a geometry, and fits the template to training frames.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "core/mesh/field_view.hpp"
#include "core/mesh/frame.hpp"

namespace gnnengine {

class Mirror;

struct MeshTemplate {
  Domain domain;
  Cells base;  ///< Empty if the model uses each run's fixed mesh.
  int wall_level = 0;
  NodeKind node_kind = NodeKind::tree;
  bool is_surface = false;
};

/// The boundary type of each side of the domain: left, right, bottom, top, back and front.
using Boundaries = std::array<Marker, 6>;
inline constexpr Boundaries kAllFarField{Marker::far_field, Marker::far_field, Marker::far_field,
                                         Marker::far_field, Marker::far_field, Marker::far_field};

/// Returns the marker of a cell that touches the domain boundary.
Marker get_boundary_marker(const Domain& domain, Cell cell, const Boundaries& boundaries);

/// The fluid region and the types of its boundaries.
class Geometry {
 public:
  virtual ~Geometry() = default;

  /// Returns whether refining `cell` would resolve a wall in more detail.
  virtual bool intersects_wall(Cell cell) const = 0;
  virtual std::vector<float> compute_fluid_fractions(const Cells& cells) const = 0;
  /// Returns the marker of a cell that touches the domain boundary.
  virtual Marker classify_boundary(Cell cell) const = 0;
  /// For an uncut cell, returns the marker of an inlet, outlet or wall inside it, away from the domain boundary.
  virtual Marker get_interior_marker(Cell /*cell*/) const { return Marker::fluid; }
};

/// The geometry defined by a frame's fluid fraction and marker fields. `boundaries` is used if it has no marker field.
class FrameGeometry final : public Geometry {
 public:
  explicit FrameGeometry(const Frame& frame, const Boundaries& boundaries = kAllFarField);

  bool intersects_wall(Cell cell) const override;
  std::vector<float> compute_fluid_fractions(const Cells& cells) const override;
  Marker classify_boundary(Cell cell) const override;
  Marker get_interior_marker(Cell cell) const override;

 private:
  const Frame& frame_;
  Boundaries boundaries_;
  std::vector<float> fluid_;
  Cells marked_cells_;  ///< Uncut inlet, outlet and wall cells that do not touch the domain boundary.
  std::vector<Marker> cell_markers_;
};

/// The mesh on which a model runs. In a tree, every node contains fluid.
struct ModelMesh : Mesh {
  std::vector<float> fluid;
  std::vector<Marker> markers;
  Graph graph;
  std::vector<Patch> patches = {};  ///< At the start time. Empty unless the model reads them.

  double fluid_volume(size_t node) const { return fluid[node] * volume(node); }
  FieldView view(std::span<const float> values) const { return {*this, fluid, values}; }
};

/// Returns `mesh_template.base`, refined along the walls and 2:1 balanced.
Cells refine_template(const MeshTemplate& mesh_template, const Geometry& geometry);

/// Builds a mesh from those `cells` that contain fluid. `graph` is the precomputed face graph of `cells`, or null.
ModelMesh make_mesh(const Domain& domain, const Cells& cells, const Geometry& geometry, const Graph* graph = nullptr);

/// Builds a mesh from all nodes of an unstructured frame. Without a marker field, any boundary other than a side of the
/// domain is a wall.
ModelMesh make_unstructured_model_mesh(const Frame& frame, const Boundaries& boundaries);

struct MeshSettings {
  int cells = 4000;
  int finest_level = kMaxLevel;
  int wall_level = 0;  ///< Zero selects the most frequent level among the base cells.
};

/// Measures the spatial variation of frames, and spends a cell budget where the averaging error is largest.
class MeshTemplateBuilder {
 public:
  MeshTemplateBuilder(const Domain& domain, std::vector<FieldSpec> fields)
      : domain_(domain), fields_(std::move(fields)) {}

  /// `state` is [cell, channel], with the builder's fields on the cells of `frame`.
  void add(const Frame& frame, std::vector<float> state);
  /// `weights` has one weight per field. If `mirror` is not null, the base cells are symmetric under it.
  MeshTemplate fit(const MeshSettings& settings, std::span<const double> weights, const Mirror* mirror = nullptr) const;

 private:
  struct Traversal;

  void accumulate_moments(Traversal& traversal, Cell cell, std::span<double> moments);

  Domain domain_;
  std::vector<FieldSpec> fields_;
  /// For each cell that any frame refines: the squared error of averaging over it, per field.
  std::map<Cell, std::vector<double>> averaging_errors_;
};

}  // namespace gnnengine
