// The runs of a data set remapped to the model's meshes, cached in memory or in a scratch file.
#pragma once

#include <limits>
#include <memory>
#include <vector>

#include "io/util/scratch_file.hpp"
#include "model/data/simulation_case.hpp"

namespace gnnengine {

/// A frame whose successor is exactly one time step later.
struct Sample {
  int run;
  int frame;
  int steps_before = 0;  ///< Time steps since the start of the run or the last gap in its times.
  int steps_after = 1;   ///< Time steps until the end of the run or the next gap.
};

struct Trajectory {
  std::string name;
  std::vector<double> times;
  size_t state_size = 0;
  /// `simulation_case` and `states` are empty if stored in the scratch file, at `case_offset` and `states_offset`.
  std::shared_ptr<const SimulationCase> simulation_case = {};
  size_t case_offset = 0;
  std::vector<float> states = {};  ///< [frame, node, channel]
  size_t states_offset = 0;
  Design design = {};
  bool is_held_out = false;  ///< Whether training omits it until training.validation_end.
};

/// Data that exceeds `bytes` is written to `scratch`.
struct MemoryBudget {
  size_t bytes = std::numeric_limits<size_t>::max();
  std::shared_ptr<ScratchFile> scratch = {};
};

/// Concurrent reads are thread-safe.
class TrajectoryCache {
 public:
  explicit TrajectoryCache(MemoryBudget budget = {}) : budget_(std::move(budget)) {}

  /// Appends a run, and calls `get_state(frame)` for each frame in order. Every training step needs a case, so memory
  /// is reserved for the cases of the `remaining_run_count` runs still to be added.
  void add_run(std::string name, std::vector<double> times, SimulationCase simulation_case, size_t remaining_run_count,
               const std::function<std::vector<float>(size_t)>& get_state);
  /// Must be called before the added runs are read.
  void flush_for_reading();

  std::shared_ptr<const SimulationCase> get_case(size_t run_index) const;
  /// Returns the states of `frame_count` consecutive frames, as [frame, node, channel].
  std::vector<float> read_states(size_t run_index, size_t first_frame, size_t frame_count = 1) const;
  size_t streamed_bytes() const { return budget_.scratch ? budget_.scratch->size() : 0; }

  std::vector<Trajectory> runs;
  std::vector<Sample> samples;
  std::string fingerprint;  ///< Hash of all data that was read from the data set.

 private:
  MemoryBudget budget_;
};

}  // namespace gnnengine
