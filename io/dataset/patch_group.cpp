#include "io/dataset/patch_group.hpp"

#include <algorithm>

#include "io/dataset/face_matching.hpp"
#include "io/util/strings.hpp"

namespace gnnengine {
namespace {

void write_face_vectors(const hdf5::Object& group, const std::string& name, const Patch& patch,
                        Point BoundaryFace::* member, int dimensions) {
  std::vector<double> values;
  for (const BoundaryFace& face : patch.faces)
    values.insert(values.end(), (face.*member).begin(), (face.*member).begin() + dimensions);
  group.add_array(name, values, dimensions);
}

void read_face_vectors(const hdf5::Object& array, Patch& patch, Point BoundaryFace::* member, int dimensions) {
  const hdf5::Shape shape = array.shape();
  require(shape.rows == patch.faces.size() && shape.cols == static_cast<size_t>(dimensions),
          "{} must have {} rows and {} columns", array.path(), patch.faces.size(), dimensions);
  const std::vector<Point> vectors = make_points(array.read<double>(), dimensions);
  for (size_t index = 0; index < vectors.size(); ++index) patch.faces[index].*member = vectors[index];
}

Patch read_patch(const hdf5::Object& group, const std::string& name, const Mesh& mesh) {
  const auto stored_type_names = std::span(kPatchTypeNames).first(static_cast<size_t>(PatchType::unknown) + 1);
  Patch patch{name, static_cast<PatchType>(
                        find_name_index(group.read_string("type"), stored_type_names, "the type of " + group.path()))};
  if (group.has_attribute("neighbour")) patch.neighbour = group.read_string("neighbour");
  const size_t face_count = group["centres"].shape().rows;
  const size_t max_face_count = mesh.unstructured->boundary_faces.size();
  require(face_count > 0 && face_count <= max_face_count, "{} has {} faces, expected 1 to {}", group.path(), face_count,
          max_face_count);
  patch.faces.resize(face_count);
  read_face_vectors(group["centres"], patch, &BoundaryFace::centre, mesh.domain.dimensions);
  if (group.has("area_normals"))
    read_face_vectors(group["area_normals"], patch, &BoundaryFace::area_normal, mesh.domain.dimensions);
  require_finite_faces(patch);
  return patch;
}

void write_condition(const hdf5::Object& group, const PatchCondition& condition, size_t face_count) {
  group.set_attribute("type", kConditionTypeNames[static_cast<size_t>(condition.type)]);
  if (!condition.solver_type.empty()) group.set_attribute("solver_type", condition.solver_type);
  const size_t component_count = condition.values.size() / face_count;
  if (component_count > 0) group.add_array("values", condition.values, component_count > 1 ? component_count : 0);
}

PatchCondition read_condition(const hdf5::Object& group, const std::string& field, size_t face_count) {
  PatchCondition condition{field, static_cast<ConditionType>(find_name_index(
                                      group.read_string("type"), kConditionTypeNames, "the type of " + group.path()))};
  if (group.has_attribute("solver_type")) condition.solver_type = group.read_string("solver_type");
  if (!group.has("values")) return condition;
  const hdf5::Object values = group["values"];
  require(values.shape().rows == face_count, "{} has {} rows for {} faces", values.path(), values.shape().rows,
          face_count);
  condition.values = values.read<double>();
  return condition;
}

}  // namespace

void write_patches(const hdf5::Object& run_group, std::span<const Patch> patches, int dimensions) {
  if (patches.empty()) return;
  const hdf5::Object group = run_group.add_group("patches");
  for (const Patch& patch : patches) {
    const hdf5::Object patch_group = group.add_group(patch.name);
    patch_group.set_attribute("type", kPatchTypeNames[static_cast<size_t>(patch.type)]);
    if (!patch.neighbour.empty()) patch_group.set_attribute("neighbour", patch.neighbour);
    write_face_vectors(patch_group, "centres", patch, &BoundaryFace::centre, dimensions);
    write_face_vectors(patch_group, "area_normals", patch, &BoundaryFace::area_normal, dimensions);
  }
}

std::vector<Patch> read_patches(const hdf5::Object& run_group, const Mesh& mesh) {
  if (!run_group.has("patches")) return {};
  const hdf5::Object group = run_group["patches"];
  require(mesh.node_kind() == NodeKind::cells, "patches need values on {}, but they are on {}",
          describe_node_kind(NodeKind::cells), describe_node_kind(mesh.node_kind()));
  std::vector<Patch> patches;
  for (const std::string& name : group.list_children()) patches.push_back(read_patch(group[name], name, mesh));
  match_patch_faces(mesh, patches);
  return patches;
}

void write_conditions(const hdf5::Object& group, std::span<const Patch> patches,
                      std::span<const Patch> previous_patches,
                      const std::function<hdf5::Object()>& open_previous_group) {
  for (const Patch& patch : patches) {
    if (patch.conditions.empty()) continue;
    const auto previous = std::ranges::find(previous_patches, patch.name, &Patch::name);
    const bool has_previous = previous != previous_patches.end();
    if (has_previous && previous->conditions == patch.conditions) {
      group.add_link(patch.name, open_previous_group()[patch.name]);
      continue;
    }
    const hdf5::Object patch_group = group.add_group(patch.name);
    for (const PatchCondition& condition : patch.conditions) {
      if (has_previous && std::ranges::count(previous->conditions, condition) > 0) {
        patch_group.add_link(condition.field, open_previous_group()[patch.name][condition.field]);
      } else {
        write_condition(patch_group.add_group(condition.field), condition, patch.faces.size());
      }
    }
  }
}

void read_conditions(const hdf5::Object& group, std::span<Patch> patches) {
  for (const std::string& name : group.list_children()) {
    const auto patch = std::ranges::find(patches, name, &Patch::name);
    require(patch != patches.end(), "the frame has conditions on '{}', which is not a patch of the run", name);
    const hdf5::Object patch_group = group[name];
    for (const std::string& field : patch_group.list_children())
      patch->conditions.push_back(read_condition(patch_group[field], field, patch->faces.size()));
  }
}

}  // namespace gnnengine
