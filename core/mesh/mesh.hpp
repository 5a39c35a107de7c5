// The nodes on which field values are stored: the cells of a tree, or the cells or points of an unstructured mesh.
#pragma once

#include <memory>
#include <string_view>

#include "core/mesh/elements.hpp"

namespace gnnengine {

enum class NodeKind : uint8_t { tree, cells, points };
inline constexpr std::array<std::string_view, 3> kNodeKindNames{"tree", "cells", "points"};

struct BoundaryFace {
  int node = -1;  ///< The adjacent node.
  Point centre = {};
  /// The outward normal times the area, which includes the axisymmetric factor like a node's volume.
  Point area_normal = {};

  friend bool operator==(const BoundaryFace&, const BoundaryFace&) = default;
};

/// The rigid motion from a mesh's coordinates to those of its files.
struct FileTransform {
  std::array<Point, 3> axes{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};  ///< The mesh's axes in file coordinates.
  Point origin = {};
  /// Positive if a 2D mesh is the midplane of a file's mesh that is one cell thick: that mesh's extent along axes[2].
  double thickness = 0;
  /// Positive if an axisymmetric mesh is the midplane of a file's wedge: that wedge's angle in radians.
  double wedge_angle = 0;

  Point to_file_vector(const Point& vector) const {
    return vector[0] * axes[0] + vector[1] * axes[1] + vector[2] * axes[2];
  }
  Point to_file_point(const Point& point) const { return origin + to_file_vector(point); }

  friend bool operator==(const FileTransform&, const FileTransform&) = default;
};

/// An unstructured mesh. Its nodes are either its cells or its points, in Morton order. Those of a surface
/// are first grouped by the side that they face.
struct Unstructured {
  /// The bit of `sides` for boundaries other than the six sides of the domain.
  static constexpr int kOtherBoundary = 6;
  static constexpr int kNoNode = -1;

  NodeKind node_kind = NodeKind::cells;
  Elements elements;
  std::vector<Point> centres;
  std::vector<double> volumes;  ///< Areas on a surface. A cell's volume is split equally among its corner points.
  std::vector<uint8_t> sides;   ///< Bit mask of the boundaries on which each node lies.
  Graph graph;                  ///< Connects cells that share part of a face, or points that share an edge.
  Elements source;              ///< The input mesh in its original order, with coincident and unused points.
  /// The node index of each cell or point of `source`; kNoNode for an unused point.
  std::vector<int> source_nodes;
  /// The faces without a neighbour. If the nodes are points, each face appears once for each of its corners, with an
  /// equal part of its area. A surface has one face for each node, in node order, whose normal points into the body.
  std::vector<BoundaryFace> boundary_faces;
  /// The sorted centres of the faces that the `patch_face_centres` of make_sorted_unstructured have selected. They
  /// reproduce this mesh.
  std::vector<Point> patch_face_centres;
};

struct Mesh {
  Domain domain;
  /// One cell per node. For an unstructured mesh: the Morton key of the node's centre, and the level whose cell size is
  /// closest to the node's.
  Cells cells;
  std::shared_ptr<const Unstructured> unstructured = {};
  FileTransform file_transform = {};  ///< In memory, the points of a 2D mesh have z = 0.

  size_t size() const { return cells.size(); }
  NodeKind node_kind() const { return unstructured ? unstructured->node_kind : NodeKind::tree; }
  bool is_surface() const { return unstructured && unstructured->elements.is_surface; }
  Point centre(size_t node) const { return unstructured ? unstructured->centres[node] : domain.centre(cells[node]); }
  double volume(size_t node) const { return unstructured ? unstructured->volumes[node] : domain.volume(cells[node]); }
  std::vector<Point> compute_centres() const;
  Graph build_graph() const { return unstructured ? unstructured->graph : build_face_graph(domain, cells); }
  bool has_same_nodes(const Mesh& other) const;
};

/// Returns a description for messages, such as "a tree".
std::string_view describe_node_kind(NodeKind node_kind);

struct SortedMesh {
  Mesh mesh;
  std::vector<int> order;  ///< Each node's index among the input cells or points.
  size_t input_count = 0;  ///< The number of input cells or points, before merging.
};

/// Sorts `cells` into Morton order. Throws if cells overlap.
SortedMesh make_sorted_tree(const Domain& domain, Cells cells);

/// Merges coincident points and sorts the nodes into Morton order. Throws if cells are degenerate, twisted or overlap.
/// A face whose centre is in `patch_face_centres` is a boundary face even if it touches or penetrates another cell, as
/// the faces of a baffle or a thin wall do. One centre suffices for two coincident faces, and it may be inexact by a
/// quarter of the distance to the nearest other face centre of the cell.
SortedMesh make_sorted_unstructured(Elements elements, NodeKind node_kind, bool axisymmetric,
                                    std::span<const Point> patch_face_centres = {});

}  // namespace gnnengine
