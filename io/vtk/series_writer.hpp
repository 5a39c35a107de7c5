#pragma once

#include <filesystem>
#include <memory>

#include "core/mesh/mesh_template.hpp"

namespace gnnengine::vtk {

/// Writes states on one mesh to a directory: a .vtu for each frame, and a .pvd that lists them.
/// An unstructured mesh keeps the points, the cells and the order of its source. An unused point is marked as solid.
/// Points, vectors and tensors are written in file coordinates. Fields whose name contains '/' are derived model
/// inputs, and are omitted. Separate writers may be used concurrently.
class SeriesWriter {
 public:
  SeriesWriter(std::filesystem::path directory, std::string name, const ModelMesh& mesh, std::vector<FieldSpec> fields,
               const std::string& fluid_field);
  ~SeriesWriter();

  /// Writes one .vtu file. The layout of `state` is [node, channel]. `scalars` become field data of this and
  /// all later frames.
  void write_frame(double time, std::span<const float> state,
                   std::span<const std::pair<std::string, double>> scalars = {});
  /// Writes the .pvd, and WARNINGS.txt if there are `warnings`.
  void finish(std::span<const std::string> warnings = {}) const;

  /// Returns the name of the subdirectory for the series of one member of an ensemble.
  static std::string format_member_name(int member) { return "member-" + std::to_string(member); }
  /// Whether `directory` contains only a .pvd that `finish` wrote for `name`, regular files that the .pvd lists, and
  /// such directories of the members from 0 on.
  static bool contains_only_series(const std::filesystem::path& directory, const std::string& name);

 private:
  struct Pipeline;

  std::filesystem::path directory_;
  std::string name_;
  std::vector<FieldSpec> fields_;
  FileTransform transform_;
  std::vector<int> row_nodes_;  ///< The node of each row of the output arrays, or Unstructured::kNoNode.
  std::vector<double> times_;
  std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace gnnengine::vtk
