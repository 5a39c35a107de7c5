#include "bench/host_cases.hpp"

#include <benchmark/benchmark.h>

#include "bench/cases/stub_backend.hpp"
#include "bench/cases/timed_cases.hpp"
#include "model/design/design_job.hpp"
#include "model/training/trainer.hpp"
#include "tools/cli/command.hpp"

namespace gnnengine::bench {
namespace {

void time_sweep(benchmark::State& state, const Model& model, int thread_count) {
  constexpr int kDesignCount = 256;
  BatchPredictor predictor(model, {.open_backend = [] { return std::make_unique<StubBackend>(); },
                                   .thread_count = thread_count,
                                   .check_interrupt = throw_if_interrupted});
  const auto get_design = [&](size_t index) { return NamedDesign{{}, make_random_design(model, index), {}}; };
  const auto make_case = [&](const NamedDesign& design, auto& /*warnings*/) {
    return make_case_from_design(model, design.values);
  };
  const ObjectiveMetrics metrics(make_metric_sets(model));
  while (state.KeepRunningBatch(kDesignCount))
    predict_metrics(predictor, metrics, make_case, kDesignCount, model.trained_step_count, get_design,
                    [](const DesignResult& /*result*/) {});
}

/// Returns synthetic runs in which every frame is the design's initial state.
TrajectoryCache make_constant_trajectories(const Model& model) {
  constexpr int kRunCount = 8;
  const int step_count = std::max(model.trained_step_count, model.config.training.unroll_step_count);
  TrajectoryCache trajectories;
  for (int run_index = 0; run_index < kRunCount; ++run_index) {
    const SimulationCase simulation_case = make_case_from_design(model, make_random_design(model, run_index));
    std::vector<double> times{0};
    for (int step = 0; step < step_count; ++step) {
      times.push_back((step + 1) * model.time_step);
      trajectories.samples.push_back({run_index, step, step, step_count - step});
    }
    trajectories.add_run(std::to_string(run_index), times, simulation_case, 0,
                         [&](size_t /*frame_index*/) { return simulation_case.initial; });
  }
  return trajectories;
}

void time_training_step(benchmark::State& state, const Model& model) {
  throw_if_interrupted();
  StubBackend backend;
  const TrajectoryCache trajectories = make_constant_trajectories(model);
  Trainer trainer(backend, model, trajectories, {});
  while (state.KeepRunning()) trainer.step(0.5);
}

}  // namespace

void register_host_cases(const std::string& model_path, int thread_count) {
  const auto model = std::make_shared<const Model>(load_model(model_path));
  const auto register_case = [](const char* name, benchmark::TimeUnit unit, const auto& run_case) {
    benchmark::RegisterBenchmark(name, run_case)->Unit(unit)->MeasureProcessCPUTime()->UseRealTime();
  };
  register_case("host/sweep", benchmark::kMillisecond,
                [=](benchmark::State& state) { time_sweep(state, *model, thread_count); });
  register_case("host/train_step", benchmark::kMicrosecond,
                [=](benchmark::State& state) { time_training_step(state, *model); });
}

}  // namespace gnnengine::bench
