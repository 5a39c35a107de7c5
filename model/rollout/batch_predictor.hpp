// Runs many rollouts on one device, with their host work distributed over a thread pool.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "model/rollout/predictor.hpp"

namespace gnnengine {

inline bool is_finite_state(std::span<const float> state) {
  return std::ranges::all_of(state, [](float value) { return std::isfinite(value); });
}

/// The host work of one rollout. Its case is built, its states are consumed and it is finished, never concurrently.
class RolloutJob {
 public:
  virtual ~RolloutJob() = default;

  /// Called on any thread. Returning nullopt skips the rollout.
  virtual std::optional<SimulationCase> build_case() = 0;
  /// Called on any thread, for each requested step in ascending order. `state` is [member, cell, channel].
  virtual void consume_state(const SimulationCase& simulation_case, int step, std::span<const float> state) = 0;
  virtual EnsembleOptions get_ensemble_options() const { return {}; }
  /// Called on the thread that called `run_jobs`, in job order.
  virtual void finish() = 0;
};

struct BatchPredictorOptions {
  /// Called once, by the thread that first needs the device, while the other threads build the first cases.
  std::function<std::unique_ptr<Backend>()> open_backend;
  std::string model_path = {};  ///< For error messages.
  int thread_count = 0;         ///< 0 selects the OpenMP default.
  size_t max_cell_count = 0;    ///< Cell count of the largest mesh, if jobs supply their own meshes.
  int member_count = 1;         ///< Of the largest ensemble.
  size_t batch_size = 0;        ///< Cases per GPU batch. 0 selects a size that saturates the GPU.
  /// Called on the thread of `run_jobs` between groups of jobs. Throws to cancel the remaining jobs.
  std::function<void()> check_interrupt = [] {};
};

/// While a GPU steps one batch, the host threads consume the previous batch's states and build the next batch's cases.
/// On a CPU, each thread runs entire jobs. A job's results are independent of the thread count and of the other jobs in
/// its batch.
class BatchPredictor {
 public:
  using JobFactory = std::function<std::unique_ptr<RolloutJob>(size_t job_index)>;

  /// `model` must outlive the predictor.
  BatchPredictor(const Model& model, BatchPredictorOptions options);

  const Model& get_model() const { return model_; }
  /// Returns the predictor that uses the entire device. The first call opens the backend.
  Predictor& get_predictor();
  /// Runs `job_count` jobs, of which a bounded number exist at a time. Rethrows exceptions from RolloutJob methods.
  void run_jobs(size_t job_count, StepRange steps, const JobFactory& make_job);

 private:
  class JobQueue;
  struct CpuWorker {
    std::unique_ptr<Backend> backend;
    std::unique_ptr<Predictor> predictor;
  };

  void run_on_gpu(JobQueue& queue, StepRange steps);
  void run_on_cpu(JobQueue& queue, StepRange steps);
  Predictor& get_thread_predictor(int thread_index);

  const Model& model_;
  BatchPredictorOptions options_;
  int thread_count_;
  size_t cell_count_;
  size_t batch_size_;
  size_t prefetch_count_;  ///< Number of cases built concurrently. A multiple of `batch_size_`.
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Predictor> predictor_;
  std::vector<CpuWorker> cpu_workers_;
};

}  // namespace gnnengine
