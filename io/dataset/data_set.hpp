// Data sets: the frames of many runs in one HDF5 file. docs/reference/formats.md specifies the layout.
#pragma once

#include <filesystem>
#include <optional>

#include "core/mesh/mesh_cache.hpp"
#include "core/mesh/mesh_template.hpp"
#include "io/dataset/field_roles.hpp"
#include "io/hdf5/hdf5.hpp"

namespace gnnengine {

inline constexpr std::string_view kDataSetKind = "gnnengine data set";
inline constexpr int kDataSetVersion = 3;

struct RunInfo {
  std::string name;
  Design design = {};  ///< Empty if the run has no design.
  std::vector<double> times = {};
  bool has_graph = false;
  std::string source = {};                           ///< The path from which the run was imported.
  std::optional<ImportOptions> import_options = {};  ///< The options of that import.
  Boundaries boundaries = kAllFarField;              ///< The [boundaries] of the import's config.
  bool is_steady = false;                            ///< Whether the frames are the iterations of a steady solver.
};

/// Compares with a 2% tolerance, because times parsed from file names have few digits.
inline bool is_same_time_step(double a, double b) { return std::abs(a - b) <= 0.02 * b; }
/// Returns the mean of the time steps that match the median step, or zero for a single frame.
double estimate_time_step(std::span<const double> times);

/// Reads a data set. Error messages include the file path.
class DataSet {
 public:
  explicit DataSet(const std::filesystem::path& file);

  /// Returns this data set with two frames in each run, at the times 0 and 1, which both are the run's last frame.
  /// Throws if that is a steady solver's initial state.
  DataSet make_steady_view() const;

  bool is_steady_view() const { return !last_frame_indices_.empty(); }
  const std::string& path() const { return path_; }
  int version() const { return version_; }
  const std::vector<RunInfo>& runs() const { return runs_; }
  /// Reads a frame with the fields that have a role. A field of `required_fields` whose role is absent is looked up by
  /// name.
  Frame read_frame(const RunInfo& run, size_t frame_index, std::span<const FieldSpec> required_fields = {}) const;
  Frame read_frame_with_all_fields(const RunInfo& run, size_t frame_index) const;
  /// Reads the face graph of a run on a fixed tree, in the cell order of its frames.
  Graph read_fixed_graph(const RunInfo& run) const;

 private:
  Frame load_frame(const RunInfo& run, size_t frame_index, std::span<const FieldSpec> required_fields,
                   bool include_all_fields) const;
  struct RunMesh {
    std::string run_name;
    SortedMesh sorted;
    std::vector<Patch> patches;  ///< Without conditions.
  };
  const RunMesh& load_unstructured_mesh(const RunInfo& run) const;

  std::string path_;
  hdf5::Object file_;
  int version_ = 0;
  std::vector<RunInfo> runs_;
  std::map<std::string, size_t> last_frame_indices_;  ///< By run name. Empty except in a steady view.
  mutable MeshCache mesh_cache_;
  /// Cached, so that a run's mesh arrays are not read again for each frame.
  mutable RunMesh last_unstructured_;
};

}  // namespace gnnengine
