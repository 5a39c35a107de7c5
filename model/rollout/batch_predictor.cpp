#include "model/rollout/batch_predictor.hpp"

#include <algorithm>

#include "core/base/tasks.hpp"
#include "core/cpu/cpu_backend.hpp"

namespace gnnengine {
namespace {

/// Cell count times latent width of a GPU batch: 32 cases of the shipped nozzle model, or 65,536 cells at width 128.
constexpr size_t kLatentValuesPerBatch = size_t{1} << 23;
/// Limits the host memory of cases that are prefetched to keep the threads busy.
constexpr size_t kMaxPrefetchedCellCount = size_t{1} << 20;
/// Small meshes are host-bound, so larger batches only delay the first results.
constexpr size_t kMaxBatchSize = 64;
/// A larger mesh saturates all CPU threads by itself, and one such mesh per thread might not fit in memory.
constexpr size_t kMaxCellsPerThread = 30'000;

struct JobState {
  std::unique_ptr<RolloutJob> job;
  std::optional<SimulationCase> simulation_case = {};
  std::unique_ptr<RolloutInput> input = {};
  bool is_complete = false;

  void prepare(const Model& model) {
    if (simulation_case || is_complete) return;
    simulation_case = job->build_case();
    if (simulation_case) input = std::make_unique<RolloutInput>(model, *simulation_case, job->get_ensemble_options());
    is_complete = !simulation_case;
  }

  void consume(int step, std::span<const float> state, int last_step) {
    if (simulation_case) job->consume_state(*simulation_case, step, state);
    if (step < last_step) return;
    simulation_case.reset();
    input.reset();
    is_complete = true;
  }
};

}  // namespace

/// The created but unfinished jobs, in job index order.
class BatchPredictor::JobQueue {
 public:
  JobQueue(size_t job_count, const JobFactory& make_job) : job_count_(job_count), make_job_(make_job) {}

  bool is_finished() const { return finished_count_ == job_count_; }
  size_t get_finished_count() const { return finished_count_; }
  size_t get_created_count() const { return finished_count_ + states_.size(); }

  /// Returns the unfinished jobs in [`first_index`, `first_index + count`), creating those that do not exist yet.
  std::vector<JobState*> get_jobs(size_t first_index, size_t count) {
    std::vector<JobState*> jobs;
    for (size_t index = std::max(first_index, finished_count_); index < std::min(first_index + count, job_count_);
         ++index) {
      if (index == get_created_count()) states_.push_back({make_job_(index)});
      jobs.push_back(&states_[index - finished_count_]);
    }
    return jobs;
  }

  void finish_complete_jobs() {
    for (; !states_.empty() && states_.front().is_complete; ++finished_count_) {
      states_.front().job->finish();
      states_.pop_front();
    }
  }

 private:
  size_t job_count_;
  const JobFactory& make_job_;
  size_t finished_count_ = 0;
  std::deque<JobState> states_;
};

BatchPredictor::BatchPredictor(const Model& model, BatchPredictorOptions options)
    : model_(model),
      options_(std::move(options)),
      thread_count_(resolve_thread_count(options_.thread_count)),
      cell_count_(options_.member_count *
                  std::max({model.mesh_template.base.size(), options_.max_cell_count, size_t{1}})),
      batch_size_(options_.batch_size),
      cpu_workers_(thread_count_) {
  if (batch_size_ == 0)
    batch_size_ =
        std::clamp<size_t>(kLatentValuesPerBatch / model.config.network.width / cell_count_, 1, kMaxBatchSize);
  prefetch_count_ = round_up(std::clamp<size_t>(kMaxPrefetchedCellCount / cell_count_, 1, thread_count_), batch_size_);
}

Predictor& BatchPredictor::get_predictor() {
  if (!backend_) backend_ = options_.open_backend();
  if (!predictor_)
    predictor_ =
        with_error_context(options_.model_path, [&] { return std::make_unique<Predictor>(*backend_, model_); });
  return *predictor_;
}

Predictor& BatchPredictor::get_thread_predictor(int thread_index) {
  CpuWorker& worker = cpu_workers_[thread_index];
  if (!worker.backend) worker.backend = std::make_unique<CpuBackend>(1);
  if (!worker.predictor) worker.predictor = std::make_unique<Predictor>(*worker.backend, model_);
  return *worker.predictor;
}

void BatchPredictor::run_jobs(size_t job_count, StepRange steps, const JobFactory& make_job) {
  JobQueue queue(job_count, make_job);
  if (!predictor_ || backend_->get_properties().is_async) {
    options_.check_interrupt();
    const std::vector<JobState*> jobs = queue.get_jobs(0, prefetch_count_);
    run_tasks(
        thread_count_, jobs.size(), [&](size_t index, int /*thread_index*/) { jobs[index]->prepare(model_); },
        [&] { get_predictor(); });
  }
  backend_->get_properties().is_async ? run_on_gpu(queue, steps) : run_on_cpu(queue, steps);
}

void BatchPredictor::run_on_gpu(JobQueue& queue, StepRange steps) {
  BatchStepper& stepper = predictor_->get_stepper();
  FrameBlock frames;
  std::vector<JobState*> downloaded_jobs;  // The jobs whose states are in `frames`.
  size_t next_batch_start = 0;
  while (!queue.is_finished()) {
    options_.check_interrupt();
    const bool starts_batch = downloaded_jobs.empty() || frames.steps.last == steps.last;
    std::vector<JobState*> running_jobs =
        starts_batch ? queue.get_jobs(next_batch_start, batch_size_) : downloaded_jobs;
    std::vector<RolloutInput*> inputs;
    std::vector<JobState*> unprepared_jobs;
    if (starts_batch) {
      std::erase_if(running_jobs, [](const JobState* job) { return job->is_complete; });
      for (const JobState* job : running_jobs) inputs.push_back(job->input.get());
      next_batch_start += batch_size_;
      if (next_batch_start == queue.get_created_count())
        unprepared_jobs = queue.get_jobs(next_batch_start, prefetch_count_);
    }
    const auto run_host_task = [&](size_t index, int /*thread_index*/) {
      if (index >= downloaded_jobs.size()) return unprepared_jobs[index - downloaded_jobs.size()]->prepare(model_);
      for (int step = frames.steps.first; step <= frames.steps.last; ++step)
        downloaded_jobs[index]->consume(step, frames.get_state(index, step), steps.last);
    };
    run_tasks(thread_count_, downloaded_jobs.size() + unprepared_jobs.size(), run_host_task, [&] {
      if (!inputs.empty()) stepper.load(inputs);
      if (!running_jobs.empty()) stepper.queue_frames(steps);
    });
    queue.finish_complete_jobs();
    if (!running_jobs.empty()) stepper.download_frames(frames);
    downloaded_jobs = std::move(running_jobs);
  }
}

void BatchPredictor::run_on_cpu(JobQueue& queue, StepRange steps) {
  constexpr size_t kJobsPerThread = 4;
  // Approximate upper bound on the parallel speed-up of a single small mesh.
  constexpr size_t kMaxSingleJobSpeedUp = 4;
  const auto run_job = [&](JobState& job, Predictor& predictor) {
    job.prepare(model_);
    if (job.is_complete) return;
    predictor.roll_out(
        std::array{job.input.get()}, steps,
        [&](size_t /*case_index*/, int step, std::span<const float> state) { job.consume(step, state, steps.last); });
  };
  const bool allows_job_per_thread = thread_count_ > 1 && cell_count_ <= kMaxCellsPerThread;
  while (!queue.is_finished()) {
    options_.check_interrupt();
    const std::vector<JobState*> jobs =
        queue.get_jobs(queue.get_finished_count(), allows_job_per_thread ? kJobsPerThread * thread_count_ : 1);
    if (jobs.size() > 1 && kMaxSingleJobSpeedUp * jobs.size() >= static_cast<size_t>(thread_count_)) {
      run_tasks(thread_count_, jobs.size(),
                [&](size_t index, int thread_index) { run_job(*jobs[index], get_thread_predictor(thread_index)); });
    } else {
      run_job(*jobs[0], *predictor_);
    }
    queue.finish_complete_jobs();
  }
}

}  // namespace gnnengine
