// Writes a prediction as an OpenFOAM case from which the solver can start.
#pragma once

#include "core/mesh/frame.hpp"
#include "io/dataset/field_roles.hpp"
#include "io/openfoam/dictionary.hpp"

namespace gnnengine::openfoam {

/// Throws unless CaseWriter can use `time_name` of the case in `case_directory` as its source.
void require_restartable_case(const std::filesystem::path& case_directory, const std::string& time_name);

/// Separate writers may be used concurrently.
class CaseWriter {
 public:
  struct Source {
    std::filesystem::path case_directory;
    std::string time_name;                 ///< The time directory of the initial state.
    std::vector<std::string> field_names;  ///< The name in the case of each of the model's fields.
  };

  /// Copies constant/, system/ and design.toml to `directory`, and makes controlDict start from the latest time. `mesh`
  /// must have been read from the source with `import_options`.
  CaseWriter(std::filesystem::path directory, Source source, const Mesh& mesh, std::vector<FieldSpec> fields,
             const ImportOptions& import_options);

  /// Writes a time directory with each volume field of the source, with the values of `state`, [node, channel], for
  /// those that the model has. The first call is for the initial state.
  void write_frame(double time, std::span<const float> state);

  /// Records the files in `directory`, for is_unchanged_output. Call it after all of them are written.
  static void write_manifest(const std::filesystem::path& directory);
  /// Whether `directory` has a manifest.
  static bool is_output(const std::filesystem::path& directory);
  /// Whether is_output holds, and no file has been added or modified since.
  static bool is_unchanged_output(const std::filesystem::path& directory);

 private:
  /// Returns a field of the model as [cell, component], in the cell order, the axes and the component order of the
  /// case.
  std::vector<double> convert_field(size_t field_index, int component_count, std::span<const float> state) const;

  struct SourceField {
    std::string name;
    std::string type;
    Dictionary contents;
  };

  std::filesystem::path directory_;
  Source source_;
  std::vector<int> cell_nodes_;
  FileTransform transform_;
  std::vector<FieldSpec> fields_;
  std::vector<SourceField> source_fields_;
  bool has_initial_frame_ = false;
};

}  // namespace gnnengine::openfoam
