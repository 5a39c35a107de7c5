// Matches the runs on disk with those of a data set by content, and merges their frames.
#pragma once

#include <map>
#include <set>

#include "core/base/callbacks.hpp"
#include "io/dataset/data_set_writer.hpp"
#include "io/vtk/run_source.hpp"

namespace gnnengine {

/// A run to write.
struct RunImport {
  vtk::RunSource source;
  std::optional<RunInfo> stored = {};  ///< The stored run that it updates; empty for a new run.
  /// Times of the frames on disk that `stored` already has with all fields.
  std::set<double> skipped_times = {};
  /// Maps the time on disk to the stored time, for frames that are rewritten because they have additional fields.
  std::map<double, double> superseded_times = {};
};

class AppendPlanner {
 public:
  AppendPlanner(const DataSet& data, const Callbacks& callbacks) : data_(data), callbacks_(callbacks) {}

  /// Adds a frame to the run that the next end_run describes.
  void add_frame(const Frame& frame);
  /// `kept_indices` lists the valid frames, sorted by time.
  void end_run(const vtk::RunSource& source, RunInfo info, std::span<const size_t> kept_indices);
  /// Returns the runs that are new, extended, moved or have a changed design. Throws if a run conflicts with the one
  /// that was imported from the same path.
  std::vector<RunImport> plan_imports();

 private:
  /// A data set stores field values either exactly or rounded to float32.
  struct FieldHash {
    size_t exact;
    size_t rounded;
    size_t conditions;
  };
  struct FrameDigest {
    double time;
    Domain domain;
    size_t mesh_hash;  ///< 0 for a tree mesh, which may change between frames.
    size_t patch_hash;
    std::vector<FieldSpec> fields_with_roles;
    std::map<std::string, FieldHash> field_hashes;
  };
  struct FoundRun {
    vtk::RunSource source;
    RunInfo info;
    std::vector<FrameDigest> frames;
  };
  /// (found frame index, stored frame index) for each time that both runs have.
  using FramePairs = std::vector<std::pair<size_t, size_t>>;

  static FrameDigest compute_digest(const Frame& frame);
  const FrameDigest& get_stored_digest(const RunInfo& stored, size_t frame_index);
  /// Returns why `found` is not `stored` or a continuation of it, or an empty string.
  std::string find_difference(const FoundRun& found, const RunInfo& stored, const FramePairs& pairs);
  bool is_same_run(const FoundRun& found, const RunInfo& stored);
  void require_same_fields(const FoundRun& found, const RunInfo& stored, const RunImport& import);
  std::optional<RunImport> plan_update(const FoundRun& found, const RunInfo& stored);

  const DataSet& data_;
  const Callbacks& callbacks_;
  std::vector<FrameDigest> pending_frames_;
  std::vector<FoundRun> found_runs_;
  std::map<std::pair<std::string, size_t>, FrameDigest> stored_digests_;
};

/// Writes one run: its stored frames, if any, and the frames that are new.
class RunMerger {
 public:
  RunMerger(const RunImport& import, DataSetWriter& writer);

  void add_frame(const Frame& frame);
  /// `kept_indices` lists the valid frames, as indices into the sequence of add_frame calls.
  void end_run(RunInfo info, std::span<const size_t> kept_indices);

 private:
  const RunImport& import_;
  DataSetWriter& writer_;
  std::vector<double> written_times_;  ///< Indexed by the writer's frame index.
  std::vector<std::optional<size_t>>
      written_indices_;  ///< Writer's frame index for each add_frame call; empty if skipped.
};

}  // namespace gnnengine
