#pragma once

#include "io/dataset/data_set.hpp"

namespace gnnengine {

/// Writes a data set. Error messages do not include the file path.
class DataSetWriter {
 public:
  enum class Mode : uint8_t { create, append };

  explicit DataSetWriter(const std::filesystem::path& file, Mode mode = Mode::create);

  /// Removes a stored run, and makes its frames the first pending frames for the next end_run.
  void reopen_run(const RunInfo& run);
  /// Appends a pending frame for the next end_run. All unstructured frames of a run should have the same mesh.
  void add(const Frame& frame);
  /// Stores the pending frames at `kept_indices` as `run`. Their times must increase and their domains and patches must
  /// match. If `kept_indices` is empty, the run is discarded.
  void end_run(const RunInfo& run, std::span<const size_t> kept_indices);
  /// Stores all pending frames as `run`.
  void end_run(const RunInfo& run);
  void finish() const { file_.flush(); }

 private:
  void add_conditions(const hdf5::Object& frame_group, std::span<const Patch> patches);

  struct PendingFrame {
    Domain domain;
    FileTransform file_transform;
    int mesh_index;
    size_t layout_index;  ///< Into `patch_layouts_`.
  };

  hdf5::Object file_;
  hdf5::Object runs_;
  std::optional<hdf5::Object> pending_group_;
  std::vector<PendingFrame> pending_frames_;
  Mesh last_mesh_;
  /// The patches of the pending frames. A frame with the faces of the previous one replaces the last entry.
  std::vector<std::vector<Patch>> patch_layouts_;
};

}  // namespace gnnengine
