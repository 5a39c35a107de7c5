#pragma once

#include <list>

#include "core/mesh/mesh.hpp"

namespace gnnengine {

/// An LRU cache of the results of make_sorted_unstructured, which takes far longer than reading a mesh or a frame.
class MeshCache {
 public:
  /// Evicts the least recently used meshes while the total cell count exceeds `max_cell_count`, but always keeps one.
  explicit MeshCache(size_t max_cell_count = 1'000'000) : max_cell_count_(max_cell_count) {}

  /// Returns the result of make_sorted_unstructured, which is valid until the next call.
  const SortedMesh& get_sorted_mesh(Elements elements, NodeKind node_kind, bool axisymmetric,
                                    std::span<const Point> patch_face_centres = {});

 private:
  size_t max_cell_count_;
  size_t cell_count_ = 0;
  std::list<SortedMesh> meshes_;  ///< Most recently used first.
};

}  // namespace gnnengine
