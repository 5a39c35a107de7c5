#include "io/openfoam/case_reader.hpp"

#include "io/openfoam/boundary_condition.hpp"
#include "io/openfoam/dictionary_parser.hpp"
#include "io/openfoam/field_file.hpp"
#include "io/openfoam/time_function.hpp"

namespace gnnengine::openfoam {
namespace {

namespace fs = std::filesystem;

/// Returns the fields of the earliest time that the solver uses. One that it never writes belongs to another turbulence
/// model, or is the output of a utility, such as snappyHexMesh's cellLevel.
std::set<std::string> list_initial_names(const CaseLayout& layout) {
  const auto list_fields = [&](size_t index) {
    return list_volume_fields(layout.list_paths(layout.times[std::min(index, layout.times.size() - 1)])[0]);
  };
  auto later_fields = list_fields(1);
  later_fields.merge(list_fields(SIZE_MAX));
  std::set<std::string> names;
  for (const auto& [name, type] : list_fields(0)) {
    if (later_fields.contains(name)) names.insert(name);
  }
  return names;
}

bool is_phase_fraction(const std::string& name) { return name.starts_with("alpha."); }

/// Returns `names` without the velocity, the pressure and the volume fraction.
std::set<std::string> select_state_names(std::set<std::string> names) {
  if (std::ranges::count_if(names, is_phase_fraction) == 1) std::erase_if(names, is_phase_fraction);
  for (const char* name : {"U", "p", "p_rgh", "alpha.water"}) names.erase(name);
  return names;
}

/// Copies `part_values` to the rows `rows` of `values`, and converts symmetric tensors to VTK's component order.
void scatter_rows(std::span<const double> part_values, std::span<const int> rows, size_t component_count,
                  std::vector<double>& values) {
  for (size_t index = 0; index < rows.size(); ++index) {
    for (size_t component = 0; component < component_count; ++component) {
      values[rows[index] * component_count + component] =
          part_values[index * component_count + (component_count == 6 ? kSymmetricTensorOrder[component] : component)];
    }
  }
}

/// Only the solver writes uniform/time.
bool is_solver_output(const fs::path& time_directory) {
  return !find_stored_file(time_directory / "uniform" / "time").empty();
}

/// Adds the fields of one time directory, with their boundary conditions, to a copy of the mesh.
class FrameAssembler {
 public:
  FrameAssembler(const CaseLayout& layout, CaseMesh& mesh, const TimeDirectory& time_directory, double time,
                 std::span<const std::string> sampled_patches)
      : layout_(layout),
        mesh_(mesh),
        time_directory_(time_directory),
        time_(time),
        sampled_patches_(sampled_patches),
        frame_(mesh.get_geometry()) {}

  void add_field(const FieldSpec& spec) {
    frame_.cell_fields.push_back({spec, std::vector<double>(frame_.elements.size() * spec.components)});
    for_each_part(time_directory_, spec.name, [&](const Dictionary& contents, const MeshPart& part) {
      std::vector<double> values = ValueReader(contents.get_entry("internalField")).read_field();
      values = with_error_context(
          "internalField", [&] { return broadcast_values(std::move(values), part.cells.size(), spec.components); });
      scatter_rows(values, part.cells, spec.components, frame_.cell_fields.back().values);
      for (size_t index = 0; index < frame_.patches.size(); ++index) {
        with_error_context("patch " + frame_.patches[index].name,
                           [&] { add_condition(spec, contents, index, part.patch_faces[index]); });
      }
    });
  }

  FileMesh release_frame() { return std::move(frame_); }

 private:
  /// Calls visit(contents, part) for each file of the field `name`.
  template <class Visit>
  void for_each_part(const TimeDirectory& time_directory, const std::string& name, const Visit& visit) {
    const std::vector<fs::path> paths = layout_.list_paths(time_directory);
    const std::vector<MeshPart>& parts = mesh_.get_parts(time_directory.is_decomposed);
    for (size_t index = 0; index < paths.size(); ++index) {
      const fs::path file = paths[index] / name;
      const Dictionary contents = read_dictionary(file, layout_.directory);
      with_error_context(file.string(), [&] { visit(contents, parts[index]); });
    }
  }

  void add_condition(const FieldSpec& spec, const Dictionary& contents, size_t patch_index,
                     std::span<const int> faces) {
    Patch& patch = frame_.patches[patch_index];
    if (faces.empty() || patch.type == PatchType::empty || patch.type == PatchType::wedge) return;
    double area = 0;
    for (const BoundaryFace& face : patch.faces) area += compute_length(face.area_normal);
    Patch part{patch.name};
    for (const int face : faces) part.faces.push_back(patch.faces[face]);
    for (const char* name : {"U", "k"}) {
      const PatchCondition* other = patch.find_condition(name);
      if (other == nullptr || other->values.empty()) continue;
      part.conditions.push_back({name, other->type, {}, select_faces(other->values, patch, faces)});
    }
    const auto read_values = [&]() -> std::optional<std::vector<double>> {
      const std::vector<double> values = read_solver_values(spec, patch_index);
      return values.empty() ? std::nullopt : std::optional(select_faces(values, patch, faces));
    };
    const Dictionary dictionary = get_patch_dictionary(contents, mesh_.get_mesh_patch(patch_index));
    PatchCondition condition = evaluate_condition(dictionary, {spec, part, area, time_, read_values});
    if (condition.type != ConditionType::dirichlet && dictionary.find_entry("value") != nullptr &&
        std::ranges::count(sampled_patches_, patch.name) > 0) {
      condition.type = ConditionType::unknown;
      condition.values =
          broadcast_values(ValueReader(dictionary.get_entry("value")).read_field(), faces.size(), spec.components);
    }
    if (patch.find_condition(spec.name) == nullptr)
      patch.conditions.push_back({spec.name, condition.type, condition.solver_type});
    if (condition.values.empty()) return;
    patch.conditions.back().values.resize(patch.faces.size() * spec.components);
    scatter_rows(condition.values, faces, spec.components, patch.conditions.back().values);
  }

  static std::vector<double> select_faces(std::span<const double> values, const Patch& patch,
                                          std::span<const int> faces) {
    const size_t component_count = values.size() / patch.faces.size();
    std::vector<double> selected;
    for (const int face : faces)
      std::ranges::copy(values.subspan(face * component_count, component_count), std::back_inserter(selected));
    return selected;
  }

  /// Returns the `value` entry for the whole patch in OpenFOAM's component order, or nothing if the solver has not
  /// written it. An initial directory has only a placeholder, so the values come from the following directory.
  std::vector<double> read_solver_values(const FieldSpec& spec, size_t patch_index) {
    const auto is_usable = [&](const TimeDirectory& other) { return is_solver_output(layout_.list_paths(other)[0]); };
    const TimeDirectory* source = &time_directory_;
    if (!is_usable(*source) && source != &layout_.times.back()) ++source;
    if (time_ != time_directory_.time || !is_usable(*source)) return {};
    std::vector<double>& values = solver_values_[{spec.name, patch_index}];
    if (!values.empty()) return values;
    values.resize(frame_.patches[patch_index].faces.size() * spec.components);
    for_each_part(*source, spec.name, [&](const Dictionary& contents, const MeshPart& part) {
      const std::vector<int>& faces = part.patch_faces[patch_index];
      if (faces.empty()) return;
      const Dictionary condition = get_patch_dictionary(contents, mesh_.get_mesh_patch(patch_index));
      const std::vector<double> part_values =
          broadcast_values(ValueReader(condition.get_entry("value")).read_field(), faces.size(), spec.components);
      for (size_t index = 0; index < part_values.size(); ++index)
        values[static_cast<size_t>(faces[index / spec.components]) * spec.components + index % spec.components] =
            part_values[index];
    });
    return values;
  }

  const CaseLayout& layout_;
  CaseMesh& mesh_;
  const TimeDirectory& time_directory_;  ///< An element of `layout_.times`.
  double time_;
  std::span<const std::string> sampled_patches_;
  FileMesh frame_;
  std::map<std::pair<std::string, size_t>, std::vector<double>> solver_values_;  ///< By field name and patch index.
};

}  // namespace

CaseReader::CaseReader(const fs::path& directory, const CellReader& read_cells)
    : layout_(scan_case(directory)), mesh_(layout_, read_cells), initial_names_(list_initial_names(layout_)) {}

FileMesh CaseReader::read_frame(const std::string& name, double time, std::span<const std::string> sampled_patches) {
  const TimeDirectory& time_directory = layout_.get_time_directory(name);
  const std::set<std::string> state_names = select_state_names(initial_names_);
  std::vector<FieldSpec> specs;
  for (const auto& [field, type] : list_volume_fields(layout_.list_paths(time_directory)[0])) {
    // The fraction of a phase without an initial field is the complement of the others.
    const bool is_complement =
        is_phase_fraction(field) && !field.ends_with("Mean") && std::ranges::any_of(initial_names_, is_phase_fraction);
    if (!initial_names_.contains(field) && (name == layout_.times[0].name || is_complement)) continue;
    specs.push_back({field, state_names.contains(field) ? Role::state : Role::none, get_component_count(type)});
  }
  // The turbulence inlet conditions depend on the conditions of U and k.
  std::ranges::stable_partition(specs, [](const FieldSpec& spec) { return spec.name == "U" || spec.name == "k"; });
  FrameAssembler assembler(layout_, mesh_, time_directory, time, sampled_patches);
  for (const FieldSpec& spec : specs) assembler.add_field(spec);
  FileMesh frame = assembler.release_frame();
  frame.time = time;
  return frame;
}

bool has_time_dependent_conditions(const fs::path& case_directory, const fs::path& time_directory) {
  return std::ranges::any_of(list_volume_fields(time_directory), [&](const auto& field) {
    const Dictionary contents = read_dictionary(time_directory / field.first, case_directory);
    const Dictionary* boundary = contents.find_dictionary("boundaryField");
    return boundary != nullptr && has_time_function(*boundary);
  });
}

}  // namespace gnnengine::openfoam
