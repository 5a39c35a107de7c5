#include "io/vtk/surface_patches.hpp"

#include <algorithm>
#include <set>

#include "core/mesh/tree_detection.hpp"
#include "io/util/strings.hpp"
#include "io/vtk/surface_faces.hpp"

namespace gnnengine::vtk {
namespace {

const Field* find_matching_field(std::span<const Field> fields, const Field& field) {
  const auto found = std::ranges::find(fields, field.name, &Field::name);
  return found != fields.end() && found->components == field.components ? &*found : nullptr;
}

/// Returns the values of `field` on `faces` as [face, component], or nothing if `surface` lacks the field. Cell data
/// has priority over point data, which is averaged over the corners of the surface's cell.
std::vector<double> compute_face_values(const FileMesh& surface, std::span<const SurfaceFace> faces,
                                        const Field& field) {
  const Field* cell_field = find_matching_field(surface.cell_fields, field);
  const Field* source = cell_field != nullptr ? cell_field : find_matching_field(surface.point_fields, field);
  std::vector<double> values;
  if (source == nullptr) return values;
  for (const SurfaceFace& face : faces) {
    const std::span<const int> rows =
        cell_field != nullptr ? std::span(&face.surface_cell, 1) : surface.elements.corners[face.surface_cell];
    for (int component = 0; component < field.components; ++component) {
      double sum = 0;
      for (const int row : rows) sum += source->values[static_cast<size_t>(row) * field.components + component];
      values.push_back(sum / static_cast<double>(rows.size()));
    }
  }
  return values;
}

class PatchCollector {
 public:
  explicit PatchCollector(FileMesh& mesh) : mesh_(mesh) {}

  /// Returns null, or the reason why `surface` is not a patch.
  const char* try_add_patch(const SurfaceFile& file, const FileMesh& surface) {
    // One of the times may have been rounded to float32.
    if (surface.time && mesh_.time && std::abs(*surface.time - *mesh_.time) > 1e-6 * std::abs(*mesh_.time)) {
      return "its TimeValue differs from the frame's";
    }
    // foamToVTK -legacy writes a face zone like a patch, but without the fields of the cells.
    const bool allows_baffles =
        file.is_declared_boundary && std::ranges::any_of(mesh_.cell_fields, [&](const Field& field) {
          return find_matching_field(surface.cell_fields, field) != nullptr;
        });
    const std::optional<std::vector<SurfaceFace>> faces =
        find_surface_faces(mesh_.elements, surface.elements, allows_baffles);
    if (!faces) return "not on the boundary of the mesh";
    const auto is_used = [&](const SurfaceFace& face) { return used_faces_.contains({face.cell, face.face_index}); };
    if (std::ranges::any_of(*faces, is_used)) return "another patch has some of its faces";
    Patch patch{.name = make_unique_name(file.name, used_names_)};
    for (const SurfaceFace& face : *faces) {
      if (used_faces_.emplace(face.cell, face.face_index).second) patch.faces.push_back(face.face);
    }
    if (patch.faces.size() < faces->size()) return "it has duplicate faces";
    for (const std::vector<Field>* fields : {&mesh_.cell_fields, &mesh_.point_fields}) {
      for (const Field& field : *fields) {
        if (patch.find_condition(field.name) != nullptr) continue;
        std::vector<double> values = compute_face_values(surface, *faces, field);
        if (!values.empty()) patch.conditions.push_back({.field = field.name, .values = std::move(values)});
      }
    }
    mesh_.patches.push_back(std::move(patch));
    return nullptr;
  }

 private:
  FileMesh& mesh_;
  std::set<std::pair<int, int>> used_faces_;  ///< The cell index and the face index.
  std::set<std::string> used_names_;
};

/// Returns null, or the reason why `mesh` can have no patches.
const char* check_patch_support(const FileMesh& mesh, bool has_declared_boundary, const ImportOptions& import_options) {
  if (import_options.skip_boundary_files) return "import.skip_boundary_files is set";
  mesh.elements.check();
  if (has_declared_boundary && !mesh.cell_fields.empty()) return nullptr;
  if (!import_options.unstructured && detect_tree(mesh.elements)) return "a surface beside the frames of a tree";
  return has_point_nodes(mesh, import_options) ? "a surface beside frames with point data" : nullptr;
}

}  // namespace

std::vector<SkippedSurface> add_surface_patches(FileMesh& mesh, const std::filesystem::path& mesh_file,
                                                std::span<const Surface> surfaces,
                                                const ImportOptions& import_options) {
  std::vector<SkippedSurface> skipped;
  if (surfaces.empty()) return skipped;
  const bool has_declared_boundary =
      std::ranges::any_of(surfaces, [](const Surface& surface) { return surface.file.is_declared_boundary; });
  const char* mesh_reason = with_error_context(
      mesh_file.string(), [&] { return check_patch_support(mesh, has_declared_boundary, import_options); });
  PatchCollector collector(mesh);
  for (const auto& [file, read_mesh] : surfaces) {
    try {
      const char* reason = mesh_reason != nullptr ? mesh_reason : collector.try_add_patch(file, read_mesh());
      if (reason != nullptr) skipped.push_back({file, reason});
    } catch (const Error&) {
      if (file.is_declared_boundary) throw;
      skipped.push_back({file, "corrupt, or not a surface of polygons or lines"});
    }
  }
  return skipped;
}

}  // namespace gnnengine::vtk
