// Writes a prediction as VTK time series.
#pragma once

#include "io/vtk/series_writer.hpp"
#include "model/rollout/ensemble.hpp"

namespace gnnengine {

using NamedScalars = std::vector<std::pair<std::string, double>>;

/// The series in the directory itself is the mean of the members. With member directories, it also has each field's
/// standard deviation as NAME_std, which for a vector is the root of the sum of its components' variances.
class EnsembleWriter {
 public:
  /// `member_directory_count` is 0 or the member count. `model` must outlive the writer.
  EnsembleWriter(const std::filesystem::path& directory, const std::string& name, const ModelDefinition& model,
                 const ModelMesh& mesh, int member_directory_count);

  /// `scalars` become field data of the mean's series.
  void write_frame(double time, const EnsembleState& members, const NamedScalars& scalars);
  void finish(std::span<const std::string> warnings) const;

 private:
  const ModelDefinition& model_;
  std::vector<std::unique_ptr<vtk::SeriesWriter>> member_writers_;
  vtk::SeriesWriter mean_writer_;
};

}  // namespace gnnengine
