#include "io/vtk/swap_axes.hpp"

#include <algorithm>
#include <regex>
#include <set>

#include "io/util/strings.hpp"

namespace gnnengine::vtk {
namespace {

/// Returns the pairs of components that are swapped in an array of `component_count` components.
std::vector<std::array<int, 2>> get_swapped_components(int component_count, int axis) {
  const int other_axis = 3 - axis;
  // VTK stores a symmetric tensor as xx, yy, zz, xy, yz, xz, and a full one row by row.
  if (component_count == 6) return {{0, axis}, {4, axis == 1 ? 5 : 3}};
  if (component_count == 9) {
    return {
        {0, 4 * axis}, {axis, 3 * axis}, {other_axis, 3 * axis + other_axis}, {3 * other_axis, 3 * other_axis + axis}};
  }
  if (component_count > axis && component_count <= 3) return {{0, axis}};
  return {};
}

/// Renames the scalars that are components: NAMEx or u for a vector, and NAMExy or NAMEx.y for a tensor.
class ComponentRenamer {
 public:
  ComponentRenamer(std::span<const Field> fields, int axis) : axis_(axis) {
    for (const Field& field : fields) {
      (field.components == 1 ? scalar_names_ : vector_names_).insert(to_lower_case(field.name));
    }
  }

  /// Returns `name` itself unless a scalar for another component exists.
  std::string rename(std::string name) const {
    static const std::regex kTensorComponent("(.+)[xyz]([._]?)[xyz]");
    const std::string key = to_lower_case(name);
    if (std::smatch match; std::regex_match(key, match, kTensorComponent) && is_tensor(match[1], match[2])) {
      char& row = name[match.length(1)];
      const bool is_full = scalar_names_.contains(transpose(key, match.length(1)));
      const bool is_upper_triangle = key[match.length(1)] <= key.back();
      swap_letter(row, "xyz");
      swap_letter(name.back(), "xyz");
      // A symmetric tensor stores only one triangle, and keeps that one.
      if (!is_full && is_upper_triangle != (row <= name.back())) std::swap(row, name.back());
      return name;
    }
    if (key.empty()) return name;
    const std::string stem = key.substr(0, key.size() - 1);
    if (stem.empty() && vector_names_.contains("u")) return name;
    const std::string_view letters = stem.empty() ? "uvw" : "xyz";
    if (count_scalars(letters, [&](char letter) { return stem + letter; }) > 1) swap_letter(name.back(), letters);
    return name;
  }

 private:
  static std::string transpose(std::string name, size_t row_index) {
    std::swap(name[row_index], name.back());
    return name;
  }

  template <class MakeName>
  ptrdiff_t count_scalars(std::string_view letters, const MakeName& make_name) const {
    return std::ranges::count_if(letters, [&](char letter) { return scalar_names_.contains(make_name(letter)); });
  }

  bool is_tensor(const std::string& stem, const std::string& separator) const {
    return count_scalars("xyz", [&](char letter) { return stem + letter + separator + letter; }) > 1;
  }

  /// Keeps the letter case.
  void swap_letter(char& letter, std::string_view letters) const {
    const size_t index = letters.find(to_lower_case({&letter, 1}));
    if (index == 0) letter = static_cast<char>(letter + axis_);
    if (index == static_cast<size_t>(axis_)) letter = static_cast<char>(letter - axis_);
  }

  int axis_;
  std::set<std::string> scalar_names_;
  std::set<std::string> vector_names_;
};

void swap_components(std::span<double> values, int component_count, int axis) {
  for (const auto& [first, second] : get_swapped_components(component_count, axis)) {
    for (size_t offset = 0; offset + component_count <= values.size(); offset += component_count)
      std::swap(values[offset + first], values[offset + second]);
  }
}

void swap_patch_axes(Patch& patch, const ComponentRenamer& renamer, int axis) {
  if (patch.faces.empty()) return;
  for (BoundaryFace& face : patch.faces) {
    std::swap(face.centre[0], face.centre[axis]);
    std::swap(face.area_normal[0], face.area_normal[axis]);
  }
  for (PatchCondition& condition : patch.conditions) {
    const auto component_count = static_cast<int>(condition.values.size() / patch.faces.size());
    if (component_count <= 1) condition.field = renamer.rename(condition.field);
    swap_components(condition.values, component_count, axis);
  }
}

}  // namespace

void swap_axes(FileMesh& mesh, int axis) {
  for (Point& point : mesh.elements.points) std::swap(point[0], point[axis]);
  const ComponentRenamer patch_renamer(mesh.cell_fields.empty() ? mesh.point_fields : mesh.cell_fields, axis);
  for (Patch& patch : mesh.patches) swap_patch_axes(patch, patch_renamer, axis);
  for (std::vector<Field>* fields : {&mesh.cell_fields, &mesh.point_fields}) {
    const ComponentRenamer renamer(*fields, axis);
    for (Field& field : *fields) {
      require(field.components != 2 || axis == 1 || mesh.elements.dimensions == 3 || field.values.empty(),
              "field '{}' has 2 components, so import.swap_xz cannot determine their axes; write 3 components",
              field.name);
      if (field.components == 1) field.name = renamer.rename(field.name);
      swap_components(field.values, field.components, axis);
    }
  }
}

}  // namespace gnnengine::vtk
