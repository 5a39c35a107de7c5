#include "io/dataset/patch_surface.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "core/base/error.hpp"
#include "core/mesh/surface.hpp"

namespace gnnengine {

namespace {

std::vector<const Patch*> find_named_patches(const Frame& frame, std::span<const std::string> names) {
  std::vector<std::string> known_names;
  std::ranges::transform(frame.patches, std::back_inserter(known_names), &Patch::name);
  std::vector<const Patch*> patches;
  for (const std::string& name : names) {
    const auto patch = std::ranges::find(frame.patches, name, &Patch::name);
    require(patch != frame.patches.end(), "import.patches names '{}', but the patches are: {}", name,
            fmt::join(known_names, ", "));
    require(std::ranges::count(patches, &*patch) == 0, "import.patches lists {} twice", name);
    patches.push_back(&*patch);
  }
  return patches;
}

/// The polygons wind so that their normals point into the fluid.
Elements collect_patch_polygons(const Elements& mesh, std::span<const Patch* const> patches) {
  Elements surface{.dimensions = 3, .is_surface = true};
  std::unordered_map<int, int> point_indices;
  for (const Patch* patch : patches) {
    for (const BoundaryFace& face : patch->faces) {
      const Element element(mesh, face.node);
      const auto get_distance = [&](int index) {
        return compute_length(element.compute_face_centre(element.face(index)) - face.centre);
      };
      const int face_index = std::ranges::min(std::views::iota(0, element.face_count()), {}, get_distance);
      std::vector<int> corners;
      for (const int point : element.face(face_index) | std::views::reverse) {
        const auto [entry, is_new] = point_indices.try_emplace(point, static_cast<int>(surface.points.size()));
        if (is_new) surface.points.push_back(mesh.points[point]);
        corners.push_back(entry->second);
      }
      surface.corners.add(corners);
    }
  }
  return surface;
}

void check_fluid_side(const Elements& surface, bool is_fluid_inside) {
  const SurfaceGeometry geometry = analyse_surface(surface);
  double agreement = 0;
  for (size_t cell = 0; cell < surface.size(); ++cell) {
    const Point normal = compute_face_geometry(surface.points, surface.corners[cell]).area_normal;
    agreement += std::copysign(compute_length(normal), dot(normal, geometry.faces[cell].area_normal));
  }
  require((agreement < 0) == is_fluid_inside,
          "the fluid is {} the surface of import.patches; set import.fluid_inside = {}",
          is_fluid_inside ? "outside" : "inside", !is_fluid_inside);
}

std::vector<double> collect_face_values(const Field& field, std::span<const Patch* const> patches) {
  std::vector<double> values;
  for (const Patch* patch : patches) {
    const PatchCondition* condition = patch->find_condition(field.name);
    if (condition != nullptr && !condition->values.empty() &&
        (condition->type == ConditionType::dirichlet || condition->type == ConditionType::unknown)) {
      values.insert(values.end(), condition->values.begin(), condition->values.end());
      continue;
    }
    for (const BoundaryFace& face : patch->faces)
      std::copy_n(&field.values[static_cast<size_t>(face.node) * field.components], field.components,
                  std::back_inserter(values));
  }
  return values;
}

}  // namespace

FileMesh extract_patch_surface(const Frame& frame, const ImportOptions& import_options) {
  const std::vector<const Patch*> patches = find_named_patches(frame, import_options.patches);
  FileMesh surface{.elements = collect_patch_polygons(frame.unstructured->elements, patches), .time = frame.time};
  check_fluid_side(surface.elements, import_options.fluid_inside);
  for (const Field& field : frame.fields) {
    const auto prescribes_field = [&](const Patch* patch) {
      const PatchCondition* condition = patch->find_condition(field.name);
      return condition != nullptr && condition->type == ConditionType::dirichlet;
    };
    if (field.role != Role::velocity || !std::ranges::all_of(patches, prescribes_field))
      surface.cell_fields.push_back({{field.name, Role::none, field.components}, collect_face_values(field, patches)});
  }
  return surface;
}

}  // namespace gnnengine
