#include "core/mesh/cell_faces.hpp"

#include <algorithm>
#include <map>

#include "core/base/random.hpp"

namespace gnnengine {
namespace {

// Rows of Elements::face_streams for the fixed cell types. All faces of a cell have the same winding order.
// clang-format off
constexpr std::array kTetrahedron{3, 0, 2, 1,  3, 0, 1, 3,  3, 1, 2, 3,  3, 2, 0, 3};
constexpr std::array kPyramid{4, 0, 3, 2, 1,  3, 0, 1, 4,  3, 1, 2, 4,  3, 2, 3, 4,  3, 3, 0, 4};
constexpr std::array kWedge{3, 0, 2, 1,  3, 3, 4, 5,  4, 0, 1, 4, 3,  4, 1, 2, 5, 4,  4, 2, 0, 3, 5};
constexpr std::array kHexahedron{4, 0, 3, 2, 1,  4, 4, 5, 6, 7,  4, 0, 1, 5, 4,
                                 4, 1, 2, 6, 5,  4, 2, 3, 7, 6,  4, 3, 0, 4, 7};
// clang-format on

std::span<const int> get_fixed_face_stream(size_t corner_count) {
  if (corner_count == 4) return kTetrahedron;
  if (corner_count == 5) return kPyramid;
  if (corner_count == 6) return kWedge;
  return kHexahedron;
}

CsrArray list_polygon_edges(std::span<const int> corners) {
  CsrArray edges;
  edges.offsets.reserve(corners.size() + 1);
  edges.items.reserve(2 * corners.size());
  for (size_t index = 0; index < corners.size(); ++index) {
    const std::array edge{corners[index], corners[(index + 1) % corners.size()]};
    if (edge[0] != edge[1]) edges.add(edge);
  }
  return edges;
}

CsrArray list_stream_faces(std::span<const int> face_stream, std::span<const int> corners) {
  CsrArray faces;
  faces.offsets.reserve(face_stream.size() / 4 + 1);
  faces.items.reserve(face_stream.size());
  for_each_stream_face(face_stream, [&](Face face) {
    int previous = corners[face.back()];
    for (const int corner : face) {
      if (corners[corner] != previous) faces.items.push_back(corners[corner]);
      previous = corners[corner];
    }
    if (std::ssize(faces.items) - faces.offsets.back() < 3) return faces.items.resize(faces.offsets.back());
    faces.offsets.push_back(static_cast<int>(faces.items.size()));
  });
  return faces;
}

bool has_consistent_winding(const CsrArray& faces) {
  uint64_t hash_sum = 0;
  for (size_t face_index = 0; face_index < faces.size(); ++face_index) hash_sum += compute_face_hash(faces[face_index]);
  return hash_sum == 0;
}

/// Reverses faces so that two faces traverse their common edge in opposite directions.
void orient_faces(CsrArray& faces) {
  using Edge = std::pair<int, int>;
  const auto get_edge = [](Face face, size_t index) { return Edge{face[index], face[(index + 1) % face.size()]}; };
  std::multimap<Edge, size_t> edge_faces;
  for (size_t face_index = 0; face_index < faces.size(); ++face_index) {
    for (size_t index = 0; index < faces[face_index].size(); ++index)
      edge_faces.emplace(get_edge(faces[face_index], index), face_index);
  }
  std::vector<bool> is_visited(faces.size());
  std::vector<size_t> stack;
  const auto visit_face = [&](size_t face_index, bool is_reversed) {
    if (is_visited[face_index]) return;
    is_visited[face_index] = true;
    if (is_reversed) reverse_face(faces, face_index);
    stack.push_back(face_index);
  };
  const auto visit_edge = [&](const Edge& edge, bool is_reversed) {
    while (const auto entry = edge_faces.extract(edge)) visit_face(entry.mapped(), is_reversed);
  };
  for (size_t first_face = 0; first_face < faces.size(); ++first_face) {
    visit_face(first_face, false);
    while (!stack.empty()) {
      const Face face = faces[stack.back()];
      stack.pop_back();
      for (size_t index = 0; index < face.size(); ++index) {
        const auto [start, end] = get_edge(face, index);
        visit_edge({end, start}, false);
        visit_edge({start, end}, true);
      }
    }
  }
}

}  // namespace

uint64_t compute_face_hash(Face face) {
  const auto hash_edge = [](int start, int end) {
    const uint64_t hash = derive_key(std::min(start, end), std::max(start, end));
    return start < end ? hash : -hash;
  };
  uint64_t hash = face.size() > 2 ? hash_edge(face.back(), face[0]) : 0;
  for (size_t index = 1; index < face.size(); ++index) hash += hash_edge(face[index - 1], face[index]);
  return hash;
}

void reverse_face(CsrArray& faces, size_t face_index) {
  std::reverse(faces.items.begin() + faces.offsets[face_index], faces.items.begin() + faces.offsets[face_index + 1]);
}

CsrArray list_cell_faces(const Elements& mesh, size_t cell) {
  const std::span<const int> corners = mesh.corners[cell];
  if (mesh.dimensions == 2) return list_polygon_edges(corners);
  const std::span<const int> face_stream = mesh.get_face_stream(cell);
  if (face_stream.empty()) return list_stream_faces(get_fixed_face_stream(corners.size()), corners);
  CsrArray faces = list_stream_faces(face_stream, corners);
  if (!has_consistent_winding(faces)) orient_faces(faces);
  return faces;
}

}  // namespace gnnengine
