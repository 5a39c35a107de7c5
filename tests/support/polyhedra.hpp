#pragma once

#include <algorithm>

#include "core/base/random.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {

/// Returns 4 x 4 x 4 hexahedra in the unit cube, in Morton order. Each coordinate moves by at most `jitter`, so the
/// faces are not planar.
inline Elements make_jittered_hexahedra(double jitter, uint64_t key) {
  const Domain domain = make_unit_domain(3);
  Cells cells;
  for (uint64_t index = 0; index < 64; ++index) cells.push_back({index * domain.key_span(2), 2});
  Elements mesh = make_tree_elements(domain, cells);
  uint64_t index = 0;
  for (Point& point : mesh.points) {
    for (double& coordinate : point) coordinate += jitter * (2 * sample_uniform(derive_key(key, index++)) - 1);
  }
  return mesh;
}

/// Returns one cell for each row of `groups`: a polyhedron with random winding orders, if the row has several cells.
inline Elements agglomerate_cells(const Elements& mesh, const CsrArray& groups, uint64_t key) {
  Elements result{3, mesh.points, {}};
  for (size_t group = 0; group < groups.size(); ++group) {
    if (groups[group].size() == 1) {
      result.add_cell(mesh, groups[group][0]);
      continue;
    }
    std::vector<std::vector<int>> outer_faces;
    for (const int cell : groups[group]) {
      const Element element(mesh, cell);
      for (int face_index = 0; face_index < element.face_count(); ++face_index) {
        const Face face = element.face(face_index);
        if (std::erase_if(outer_faces, [&](const auto& other) { return std::ranges::is_permutation(other, face); }) ==
            0)
          outer_faces.emplace_back(face.begin(), face.end());
      }
    }
    CsrArray faces;
    for (std::vector<int>& face : outer_faces) {
      if (derive_key(derive_key(key, group), faces.size()) % 2 == 0) std::ranges::reverse(face);
      faces.add(face);
    }
    result.add_polyhedron(faces);
  }
  return result;
}

/// Partitions the cells of make_jittered_hexahedra into single cells, pairs, L shapes and concave groups of seven.
inline CsrArray make_cell_groups(uint64_t key) {
  CsrArray groups;
  for (int first = 0; first < 64; first += 8) {
    const int group_size = std::array{2, 3, 7}[derive_key(key, first) % 3];
    const std::array cells{first, first + 1, first + 2, first + 3, first + 4, first + 5, first + 6, first + 7};
    groups.add(std::span(cells).first(group_size));
    for (const int cell : std::span(cells).subspan(group_size)) groups.add(std::array{cell});
  }
  return groups;
}

inline Elements make_random_polyhedra(uint64_t key) {
  return agglomerate_cells(make_jittered_hexahedra(0.04, key), make_cell_groups(key), key);
}

}  // namespace gnnengine::test
