#include "core/mesh/mesh.hpp"

#include <algorithm>

#include "core/mesh/neighbours.hpp"
#include "core/mesh/surface.hpp"
#include "core/mesh/tree_detection.hpp"

namespace gnnengine {
namespace {

using IndexPairs = std::vector<std::array<int, 2>>;

IndexPairs collect_edges(const Elements& elements) {
  IndexPairs edges;
  for (size_t cell = 0; cell < elements.size(); ++cell) {
    const Element element(elements, cell);
    for (int face_index = 0; face_index < element.face_count(); ++face_index) {
      const Face face = element.face(face_index);
      // The faces of a cell traverse each of its edges once in each direction.
      for (size_t i = 0; i < face.size(); ++i) {
        if (face[i] < face[(i + 1) % face.size()]) edges.push_back({face[i], face[(i + 1) % face.size()]});
      }
    }
  }
  return edges;
}

/// Returns the symmetric graph of `pairs`, renumbered by `node_indices`, without duplicate edges, and sorted by
/// receiver and then by sender.
Graph build_symmetric_graph(const IndexPairs& pairs, std::span<const int> node_indices) {
  Graph with_duplicates{static_cast<int>(node_indices.size()), {}, {}};
  for (const auto [a, b] : pairs) {
    with_duplicates.senders.insert(with_duplicates.senders.end(), {node_indices[a], node_indices[b]});
    with_duplicates.receivers.insert(with_duplicates.receivers.end(), {node_indices[b], node_indices[a]});
  }
  sort_symmetric(with_duplicates);
  Graph graph{with_duplicates.nodes, {}, {}};
  for (int edge = 0; edge < with_duplicates.edges(); ++edge) {
    if (edge > 0 && with_duplicates.senders[edge] == with_duplicates.senders[edge - 1] &&
        with_duplicates.receivers[edge] == with_duplicates.receivers[edge - 1])
      continue;
    graph.senders.push_back(with_duplicates.senders[edge]);
    graph.receivers.push_back(with_duplicates.receivers[edge]);
  }
  return graph;
}

int find_domain_side(const Domain& domain, const Box& face) {
  const double tolerance = 1e-6 * domain.root_size;
  for (int axis = 0; axis < domain.dimensions; ++axis) {
    if (face.upper[axis] < domain.lower[axis] + tolerance) return 2 * axis;
    if (face.lower[axis] > domain.upper[axis] - tolerance) return 2 * axis + 1;
  }
  return Unstructured::kOtherBoundary;
}

std::span<const int> get_face_nodes(const Neighbours::UnmatchedFace& face, NodeKind node_kind) {
  return node_kind == NodeKind::cells ? std::span(&face.cell, 1) : std::span(face.corners);
}

std::vector<uint8_t> compute_side_masks(const Domain& domain, const Unstructured& mesh, const Neighbours& neighbours) {
  std::vector<uint8_t> sides(mesh.centres.size());
  for (const Neighbours::UnmatchedFace& face : neighbours.boundary) {
    const int side = find_domain_side(domain, compute_bounding_box(mesh.elements, face.corners));
    for (const int node : get_face_nodes(face, mesh.node_kind)) sides[node] |= 1 << side;
  }
  // Some solvers store a 2D flow as one layer of 3D cells, whose front and back faces are not boundaries.
  for (int axis = 0; axis < domain.dimensions; ++axis) {
    const int axis_mask = 3 << 2 * axis;
    if (!std::ranges::all_of(sides, [&](int mask) { return (mask & axis_mask) == axis_mask; })) continue;
    for (uint8_t& mask : sides) mask &= ~axis_mask;
  }
  return sides;
}

std::vector<BoundaryFace> list_boundary_faces(const Domain& domain, const Unstructured& mesh,
                                              const Neighbours& neighbours) {
  std::vector<BoundaryFace> faces;
  for (const Neighbours::UnmatchedFace& face : neighbours.boundary) {
    const auto [centre, area_normal] = compute_face_geometry(mesh.elements.points, face.corners);
    const std::span<const int> nodes = get_face_nodes(face, mesh.node_kind);
    const double factor = domain.axisymmetric_factor(centre[1]) / static_cast<double>(nodes.size());
    for (const int node : nodes) faces.push_back({node, centre, factor * area_normal});
  }
  return faces;
}

/// Sets `mesh.centres` and `mesh.volumes`. Returns the node volumes without the axisymmetric factor.
std::vector<double> compute_node_geometry(const Domain& domain, Unstructured& mesh, bool allows_twisted_cells) {
  const Elements& elements = mesh.elements;
  const bool is_cell_centred = mesh.node_kind == NodeKind::cells;
  if (!is_cell_centred) mesh.centres = elements.points;
  mesh.volumes.resize(is_cell_centred ? elements.size() : elements.points.size());
  std::vector<double> unscaled_volumes(mesh.volumes.size());
  for (int cell = 0; cell < std::ssize(elements); ++cell) {
    const Element element(elements, cell);
    element.check();
    if (!allows_twisted_cells) element.check_not_twisted();
    const Point centroid = element.centroid();
    if (is_cell_centred) mesh.centres.push_back(centroid);
    const std::span<const int> cell_nodes = is_cell_centred ? std::span(&cell, 1) : elements.corners[cell];
    for (const int node : cell_nodes) {
      const double volume_per_node = element.volume() / static_cast<double>(cell_nodes.size());
      unscaled_volumes[node] += volume_per_node;
      mesh.volumes[node] += volume_per_node * domain.axisymmetric_factor(centroid[1]);
    }
  }
  return unscaled_volumes;
}

template <class T>
std::vector<T> gather_values(const std::vector<T>& values, std::span<const int> order) {
  std::vector<T> result;
  result.reserve(order.size());
  for (const int index : order) result.push_back(values[index]);
  return result;
}

std::vector<int> invert_permutation(std::span<const int> order) {
  std::vector<int> inverse(order.size());
  for (int index = 0; index < std::ssize(order); ++index) inverse[order[index]] = index;
  return inverse;
}

void reorder_nodes(Unstructured& mesh, std::span<const int> order, const IndexPairs& pairs) {
  const std::vector<int> node_indices = invert_permutation(order);
  mesh.graph = build_symmetric_graph(pairs, node_indices);
  mesh.centres = gather_values(mesh.centres, order);
  mesh.volumes = gather_values(mesh.volumes, order);
  mesh.sides = gather_values(mesh.sides, order);
  for (BoundaryFace& face : mesh.boundary_faces) face.node = node_indices[face.node];
  Elements& elements = mesh.elements;
  if (mesh.node_kind == NodeKind::points) {
    elements.points = mesh.centres;
    for (int& corner : elements.corners.items) corner = node_indices[corner];
    return;
  }
  elements = elements.select_cells(order);
}

/// Returns Unstructured::source_nodes. `order` is the permutation that reorder_nodes has applied.
std::vector<int> find_source_nodes(const Unstructured& mesh, std::span<const int> order) {
  if (mesh.node_kind == NodeKind::cells) return invert_permutation(order);
  std::vector<int> source_nodes(mesh.source.points.size(), Unstructured::kNoNode);
  const std::vector<int>& corners = mesh.source.corners.items;
  for (size_t index = 0; index < corners.size(); ++index)
    source_nodes[corners[index]] = mesh.elements.corners.items[index];
  return source_nodes;
}

/// Sets the geometry of the nodes of a surface, and returns the pairs of neighbouring nodes.
IndexPairs compute_surface_nodes(const Domain& domain, Unstructured& mesh) {
  const Elements& elements = mesh.elements;
  SurfaceGeometry geometry = analyse_surface(elements);
  const bool is_cell_centred = mesh.node_kind == NodeKind::cells;
  mesh.centres = elements.points;
  mesh.centres.resize(is_cell_centred ? elements.size() : elements.points.size());
  // A collapsed cell, which is common in STL files, gets a negligible area.
  mesh.volumes.assign(mesh.centres.size(), 1e-20 * domain.root_size * domain.root_size);
  mesh.sides.assign(mesh.centres.size(), 1 << Unstructured::kOtherBoundary);
  mesh.boundary_faces.resize(mesh.centres.size());
  for (int cell = 0; cell < std::ssize(elements); ++cell) {
    const auto& [centre, area_normal] = geometry.faces[cell];
    if (is_cell_centred) mesh.centres[cell] = centre;
    const std::span<const int> nodes = is_cell_centred ? std::span(&cell, 1) : elements.corners[cell];
    const Point node_normal = 1 / static_cast<double>(nodes.size()) * area_normal;
    for (const int node : nodes) {
      mesh.volumes[node] += compute_length(node_normal);
      mesh.boundary_faces[node] = {node, mesh.centres[node], mesh.boundary_faces[node].area_normal - node_normal};
    }
  }
  return std::move(is_cell_centred ? geometry.neighbour_pairs : geometry.edges);
}

Domain make_bounding_domain(const Elements& elements, bool axisymmetric) {
  auto [lower, upper] = compute_bounding_box(elements, elements.corners.items);
  const double size = std::ranges::max(upper - lower);
  // A flat surface needs a domain with a volume.
  for (int axis = 0; axis < 3 && elements.is_surface; ++axis)
    upper[axis] = std::max(upper[axis], lower[axis] + 1e-3 * size);
  require(size > 0 || !elements.is_surface, "all points of the surface coincide");
  const Domain domain{elements.dimensions, lower, upper, size, axisymmetric};
  domain.check();
  return domain;
}

}  // namespace

std::vector<Point> Mesh::compute_centres() const {
  std::vector<Point> result(size());
  for (size_t node = 0; node < result.size(); ++node) result[node] = centre(node);
  return result;
}

bool Mesh::has_same_nodes(const Mesh& other) const {
  if (node_kind() != other.node_kind() || !domain.matches(other.domain)) return false;
  return unstructured == other.unstructured ? cells == other.cells
                                            : unstructured->centres == other.unstructured->centres;
}

std::string_view describe_node_kind(NodeKind node_kind) {
  return std::array{"a tree", "an unstructured mesh's cells",
                    "an unstructured mesh's points"}[static_cast<int>(node_kind)];
}

SortedMesh make_sorted_tree(const Domain& domain, Cells cells) {
  domain.check();
  std::vector<int> order = sort_cells(domain, cells);
  const size_t input_count = order.size();
  return {{domain, std::move(cells)}, std::move(order), input_count};
}

SortedMesh make_sorted_unstructured(Elements elements, NodeKind node_kind, bool axisymmetric,
                                    std::span<const Point> patch_face_centres) {
  const size_t input_count = node_kind == NodeKind::cells ? elements.size() : elements.points.size();
  Elements source = elements;
  const std::vector<int> kept_points = merge_points(elements);
  const Domain domain = make_bounding_domain(elements, axisymmetric);
  Unstructured mesh{.node_kind = node_kind, .elements = std::move(elements), .source = std::move(source)};
  const bool is_surface = mesh.elements.is_surface;
  IndexPairs pairs;
  std::vector<double> unscaled_volumes;
  if (is_surface) {
    pairs = compute_surface_nodes(domain, mesh);
    for (const double area : mesh.volumes) unscaled_volumes.push_back(area * std::sqrt(area));
  } else {
    // Finite volume solvers accept twisted cells. find_neighbours rejects those that do not fit their neighbours.
    const bool is_finite_volume_mesh = !patch_face_centres.empty() || !mesh.elements.face_streams.items.empty();
    unscaled_volumes = compute_node_geometry(domain, mesh, is_finite_volume_mesh);
    Neighbours neighbours = find_neighbours(mesh.elements, patch_face_centres);
    mesh.patch_face_centres = neighbours.patch_face_centres;
    mesh.sides = compute_side_masks(domain, mesh, neighbours);
    mesh.boundary_faces = list_boundary_faces(domain, mesh, neighbours);
    pairs = node_kind == NodeKind::cells ? std::move(neighbours.pairs) : collect_edges(mesh.elements);
  }

  std::vector<int> order = sort_in_z_order(domain, mesh.centres);
  if (is_surface) {
    std::ranges::stable_sort(order, {},
                             [&](int node) { return find_facing_side(mesh.boundary_faces[node].area_normal); });
    mesh.boundary_faces = gather_values(mesh.boundary_faces, order);
  }
  reorder_nodes(mesh, order, pairs);
  mesh.source_nodes = find_source_nodes(mesh, order);
  Cells cells(order.size());
  for (size_t node = 0; node < order.size(); ++node) {
    const double level = std::log2(domain.box_volume({}) / unscaled_volumes[order[node]]) / domain.dimensions;
    cells[node] = {domain.compute_morton_key(mesh.centres[node]),
                   static_cast<int>(std::lround(std::clamp<double>(level, 0, kMaxLevel)))};
  }
  return {{domain, std::move(cells), std::make_shared<const Unstructured>(std::move(mesh))},
          node_kind == NodeKind::cells ? std::move(order) : gather_values(kept_points, order),
          input_count};
}

}  // namespace gnnengine
