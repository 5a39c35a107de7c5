// Streams a data set's frames through parallel and sequential stages, with a bounded number in memory.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/base/tasks.hpp"
#include "core/mesh/remap.hpp"
#include "io/dataset/data_set.hpp"
#include "model/spec/model_file.hpp"

namespace gnnengine {

/// A solver frame's state on its own cells.
struct GroundTruth {
  Frame frame;
  std::vector<float> fluid = {};
  std::vector<float> values = {};

  FieldView view() const { return {frame, fluid, values}; }
  RemappedField remap_to(const Mesh& mesh) const { return remap(view(), mesh); }
};

struct SolverFrame {
  size_t run_index = 0;
  size_t frame_index = 0;
  double step = 0;       ///< Model time steps since the run's first frame. May be fractional.
  bool is_last = false;  ///< True for the last frame of a run.
  std::shared_ptr<GroundTruth> ground_truth = {};
};

/// Reads the frames for which count_steps_to_frames returns a step, run by run.
class FrameReader {
 public:
  using Filter = std::function<bool(const Frame&)>;

  /// The first frame for which `filter` returns false is skipped, together with the rest of its run.
  FrameReader(const Model& model, const DataSet& data, Filter filter = {});

  /// Returns up to `max_frame_count` frames: fewer if they are large, and none at the end of the data set. Their
  /// GroundTruth has only `frame` set.
  std::vector<SolverFrame> read_frames(size_t max_frame_count);
  /// Sets `fluid` and `values` of `frame.ground_truth`. Thread-safe, also during `read_frames`.
  void extract_state(SolverFrame& frame) const;

 private:
  std::optional<SolverFrame> read_frame();

  const Model& model_;
  const DataSet& data_;
  Filter filter_;
  size_t run_index_ = 0;
  size_t frame_index_ = 0;
  std::vector<double> frame_steps_;  ///< Model step of each frame of the current run.
};

struct FramePipelineOptions {
  int thread_count = 1;
  /// Whether `compute` runs concurrently with the other stages. If false, it may use all threads itself.
  bool overlaps_compute = true;
  /// Called on the calling thread between frames. Throws to cancel the pipeline.
  std::function<void()> check_interrupt = [] {};
};

/// The pipeline stages, in execution order. `Item` derives from SolverFrame.
template <class Item>
struct FrameStages {
  std::function<void(Item&)> prepare;                 ///< Runs on any thread.
  std::function<void(Item&)> compute;                 ///< Runs on the calling thread, in frame order.
  std::function<void(Item&)> score = [](Item&) {};    ///< Runs on any thread.
  std::function<void(Item&)> collect = [](Item&) {};  ///< Runs on the calling thread, in frame order.
};

/// In each iteration, every stage processes a different group of frames. HDF5 is single-threaded, so reading is one
/// task.
template <class Item>
void run_frame_pipeline(FrameReader& reader, const FramePipelineOptions& options, const FrameStages<Item>& stages) {
  // Each iteration ends at a barrier, so a group has several frames per thread for load balancing.
  const size_t group_size = std::max(32, 2 * options.thread_count);
  std::vector<Item> to_prepare;
  std::vector<Item> to_compute;
  std::vector<Item> to_score;
  do {
    options.check_interrupt();
    std::vector<SolverFrame> new_frames;
    const auto run_host_task = [&](size_t index, int /*thread_index*/) {
      if (index < 1) {
        new_frames = reader.read_frames(group_size);
      } else if (index < 1 + to_prepare.size()) {
        reader.extract_state(to_prepare[index - 1]);
        stages.prepare(to_prepare[index - 1]);
      } else {
        stages.score(to_score[index - 1 - to_prepare.size()]);
      }
    };
    std::function<void()> compute_group = [&] {
      for (Item& item : to_compute) {
        options.check_interrupt();
        stages.compute(item);
      }
    };
    if (!options.overlaps_compute) std::exchange(compute_group, nullptr)();
    run_tasks(options.thread_count, 1 + to_prepare.size() + to_score.size(), run_host_task, compute_group);
    std::ranges::for_each(to_score, stages.collect);
    to_score = std::exchange(to_compute, std::exchange(to_prepare, {}));
    for (SolverFrame& frame : new_frames) to_prepare.push_back({std::move(frame)});
  } while (!to_prepare.empty() || !to_compute.empty() || !to_score.empty());
}

}  // namespace gnnengine
