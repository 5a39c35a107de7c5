#include "io/openfoam/case_mesh.hpp"

#include <numeric>

#include "io/openfoam/lexer.hpp"

namespace gnnengine::openfoam {
namespace {

namespace fs = std::filesystem;

std::vector<int> make_index_range(size_t first_index, size_t count) {
  std::vector<int> indices(count);
  std::iota(indices.begin(), indices.end(), static_cast<int>(first_index));
  return indices;
}

bool is_index_permutation(std::span<const int> indices, size_t count) {
  std::vector<bool> is_used(count);
  for (const int index : indices) {
    if (index < 0 || static_cast<size_t>(index) >= count || is_used[index]) return false;
    is_used[index] = true;
  }
  return indices.size() == count;
}

}  // namespace

CaseMesh::CaseMesh(const CaseLayout& layout, const CellReader& read_cells)
    : processor_directories_(layout.processor_directories) {
  if (layout.has_reconstructed_mesh) {
    reconstructed_parts_.push_back(append_mesh(layout.directory, read_cells));
  } else {
    for (const fs::path& directory : processor_directories_)
      processor_parts_.push_back(append_mesh(directory, read_cells));
    restore_cell_order();
  }
  remove_patches_without_faces();
}

MeshPart CaseMesh::append_mesh(const fs::path& directory, const CellReader& read_cells) {
  const fs::path mesh_directory = get_mesh_directory(directory);
  const std::vector<MeshPatch> mesh_patches = read_mesh_patches(mesh_directory);
  FileMesh piece{.elements = read_cells(mesh_directory)};
  // VTK rounds the points to float32.
  const size_t point_count = std::exchange(piece.elements.points, read_mesh_points(mesh_directory)).size();
  require(piece.elements.points.size() == point_count, "{}: the cells have {} points, but the file 'points' has {}",
          mesh_directory.string(), point_count, piece.elements.points.size());
  const std::vector<Patch> piece_patches = read_patch_geometry(mesh_directory, mesh_patches, piece.elements.points);
  MeshPart part{make_index_range(geometry_.elements.size(), piece.elements.size()), {}};
  std::vector<Patch> patches = std::exchange(geometry_.patches, {});
  geometry_.append(piece);
  for (size_t index = 0; index < mesh_patches.size(); ++index) {
    const MeshPatch& mesh_patch = mesh_patches[index];
    if (mesh_patch.type == "processor") continue;
    const std::string& name = mesh_patch.is_processor_patch() ? mesh_patch.neighbour : mesh_patch.name;
    const size_t patch_index = std::ranges::find(patches, name, &Patch::name) - patches.begin();
    const std::vector<BoundaryFace>& faces = piece_patches[index].faces;
    if (patch_index == patches.size()) {
      patches.push_back({name, piece_patches[index].type, piece_patches[index].neighbour});
      mesh_patches_.push_back(mesh_patch);
    }
    part.patch_faces.resize(patches.size());
    std::ranges::copy(make_index_range(patches[patch_index].faces.size(), faces.size()),
                      std::back_inserter(part.patch_faces[patch_index]));
    std::ranges::copy(faces, std::back_inserter(patches[patch_index].faces));
  }
  geometry_.patches = std::move(patches);
  return part;
}

void CaseMesh::remove_patches_without_faces() {
  for (ptrdiff_t index = std::ssize(mesh_patches_); index-- > 0;) {
    const bool has_faces = !geometry_.patches[index].faces.empty();
    for (MeshPart& part : reconstructed_parts_.empty() ? processor_parts_ : reconstructed_parts_) {
      part.patch_faces.resize(mesh_patches_.size());
      if (!has_faces) part.patch_faces.erase(part.patch_faces.begin() + index);
    }
    if (has_faces) continue;
    geometry_.patches.erase(geometry_.patches.begin() + index);
    mesh_patches_.erase(mesh_patches_.begin() + index);
  }
}

void CaseMesh::restore_cell_order() {
  std::vector<std::vector<int>> part_cells;
  std::vector<int> undecomposed_cells;
  for (const fs::path& directory : processor_directories_) {
    const fs::path file = get_mesh_directory(directory) / "cellProcAddressing";
    if (find_stored_file(file).empty()) return;
    std::ranges::copy(part_cells.emplace_back(read_label_list(file)), std::back_inserter(undecomposed_cells));
  }
  require(is_index_permutation(undecomposed_cells, geometry_.elements.size()),
          "{}: cellProcAddressing does not match the processors' meshes; a processor directory may be missing",
          processor_directories_[0].parent_path().string());
  std::vector<int> order(undecomposed_cells.size());
  for (size_t cell = 0; cell < order.size(); ++cell) order[undecomposed_cells[cell]] = static_cast<int>(cell);
  geometry_.elements = geometry_.elements.select_cells(order);
  for (size_t index = 0; index < part_cells.size(); ++index)
    processor_parts_[index].cells = std::move(part_cells[index]);
}

MeshPart CaseMesh::read_addressing(const fs::path& processor_directory) const {
  const fs::path mesh_directory = get_mesh_directory(processor_directory);
  MeshPart part{read_label_list(mesh_directory / "cellProcAddressing"),
                std::vector<std::vector<int>>(mesh_patches_.size())};
  // Each label is the index of the undecomposed face plus 1, and negative if the face is flipped.
  const std::vector<int> face_labels = read_label_list(mesh_directory / "faceProcAddressing");
  for (const MeshPatch& local_patch : read_mesh_patches(mesh_directory)) {
    const auto patch = std::ranges::find(
        mesh_patches_, local_patch.type == "processorCyclic" ? local_patch.neighbour : local_patch.name,
        &MeshPatch::name);
    if (patch == mesh_patches_.end()) continue;
    require(local_patch.first_face + local_patch.face_count <= face_labels.size(),
            "{}: faceProcAddressing has too few faces for patch {}", mesh_directory.string(), local_patch.name);
    for (const int label : std::span(face_labels).subspan(local_patch.first_face, local_patch.face_count))
      part.patch_faces[patch - mesh_patches_.begin()].push_back(std::abs(label) - 1 -
                                                                static_cast<int>(patch->first_face));
  }
  return part;
}

void CaseMesh::require_partition() const {
  const auto is_partition = [&](size_t count, const auto& get_indices) {
    std::vector<int> indices;
    for (const MeshPart& part : processor_parts_) std::ranges::copy(get_indices(part), std::back_inserter(indices));
    return is_index_permutation(indices, count);
  };
  bool is_valid = is_partition(geometry_.elements.size(), [](const MeshPart& part) { return part.cells; });
  for (size_t index = 0; index < mesh_patches_.size(); ++index)
    is_valid &=
        is_partition(mesh_patches_[index].face_count, [&](const MeshPart& part) { return part.patch_faces[index]; });
  require(is_valid,
          "{}: the processor directories are not a decomposition of constant/polyMesh; one is missing, or the mesh has "
          "changed since decomposePar",
          processor_directories_[0].parent_path().string());
}

const std::vector<MeshPart>& CaseMesh::get_parts(bool is_decomposed) {
  if (is_decomposed && processor_parts_.empty()) {
    for (const fs::path& directory : processor_directories_) processor_parts_.push_back(read_addressing(directory));
    require_partition();
  }
  return is_decomposed ? processor_parts_ : reconstructed_parts_;
}

}  // namespace gnnengine::openfoam
