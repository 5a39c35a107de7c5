#include "core/mesh/mesh_cache.hpp"

#include <algorithm>

namespace gnnengine {

const SortedMesh& MeshCache::get_sorted_mesh(Elements elements, NodeKind node_kind, bool axisymmetric,
                                             std::span<const Point> patch_face_centres) {
  const auto cached = std::ranges::find_if(meshes_, [&](const SortedMesh& sorted) {
    const Mesh& mesh = sorted.mesh;
    return mesh.node_kind() == node_kind && mesh.domain.axisymmetric == axisymmetric &&
           mesh.unstructured->source == elements &&
           std::ranges::equal(mesh.unstructured->patch_face_centres, patch_face_centres);
  });
  if (cached != meshes_.end()) {
    meshes_.splice(meshes_.begin(), meshes_, cached);
    return meshes_.front();
  }
  meshes_.push_front(make_sorted_unstructured(std::move(elements), node_kind, axisymmetric, patch_face_centres));
  cell_count_ += meshes_.front().mesh.unstructured->source.size();
  for (; cell_count_ > max_cell_count_ && meshes_.size() > 1; meshes_.pop_back())
    cell_count_ -= meshes_.back().mesh.unstructured->source.size();
  return meshes_.front();
}

}  // namespace gnnengine
