// Tests properties of the CUDA backend that only the emulator can observe, and the emulator's fault detection.
#include "bench/cases/timed_cases.hpp"
#include "bench/verify/workload.hpp"
#include "cuda/runtime/device_context.cuh"
#include "model/device/device.hpp"
#include "model/rollout/predictor.hpp"
#include "model/training/trainer.hpp"
#include "tests/support/emulated_devices.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

using emulator::counters;
using emulator::WarpOrder;
using testing::HasSubstr;

verify::OpCase get_edge_mlp(int width) { return verify::make_mlp_cases(width)[4]; }

verify::Evaluation evaluate_emulated(const emulator::Settings& settings, const verify::OpCase& op, const Graph& graph,
                                     CudaOptions options = {}) {
  return verify::evaluate_case(*open_emulated_backend(settings, options), op, graph,
                               verify::make_random_values(op, graph, 1));
}

bool are_bitwise_identical(const verify::Evaluation& a, const verify::Evaluation& b) {
  return a.outputs == b.outputs && a.gradients == b.gradients;
}

TEST(EmulatedKernels, AreBitwiseIdenticalForAllWarpOrdersWithoutBankConflicts) {
  const Graph graph = verify::make_edge_case_graphs(1).back().graph;
  counters() = {};
  for (const int architecture : {86, 90}) {
    for (const int width : {32, 64, 128}) {
      const auto run = [&](WarpOrder order) {
        return evaluate_emulated({.architecture = architecture, .order = order}, get_edge_mlp(width), graph);
      };
      const verify::Evaluation first = run(WarpOrder::ascending);
      EXPECT_TRUE(first.is_fused);
      EXPECT_TRUE(are_bitwise_identical(first, run(WarpOrder::descending)));
      EXPECT_TRUE(are_bitwise_identical(first, run(WarpOrder::shuffled)));
    }
  }
  EXPECT_GT(counters().ldmatrix_count, 10'000);
  EXPECT_EQ(counters().bank_conflict_count, 0);
}

TEST(EmulatedKernels, MatchReferenceWithH100SmCount) {
  const auto backend = open_emulated_backend({.sm_count = 132});
  const verify::NamedGraph graph{"triangles", bench::make_synthetic_graph(bench::MeshKind::triangles, 1500, false)};
  expect_all_pass(verify::check_case(*backend, get_edge_mlp(32), graph, 2));
}

TEST(EmulatedKernels, UseTwoForwardAndFiveBackwardLaunchesPerBlock) {
  const auto backend = open_emulated_backend();
  const Graph graph = bench::make_synthetic_graph(bench::MeshKind::squares, 16, false);
  const auto count_launches = [&](int block_count, bool training, bool recompute = false) {
    bench::ModelWorkload workload(*backend, graph, 32, block_count);
    counters() = {};
    training ? workload.make_training_step({.checkpoint_all_mlps = recompute}).run()
             : workload.make_forward_pass().run();
    return counters().launch_count;
  };
  const int forward = count_launches(6, false) - count_launches(2, false);
  EXPECT_EQ(forward, 4 * 2);
  EXPECT_EQ(count_launches(6, true) - count_launches(2, true) - forward, 4 * 5);
  EXPECT_EQ(count_launches(6, true, true) - count_launches(2, true, true) - forward, 4 * 6);
}

TEST(EmulatedTraining, SteadyStateStepIsOneGraphReplayWithoutAllocationOrSynchronisation) {
  const CoarseProblem problem({"model.blocks=1"});
  ASSERT_NE(problem.trajectories.runs[0].state_size, problem.trajectories.runs[1].state_size);
  counters() = {};
  {
    const auto backend = open_emulated_backend();
    Trainer trainer(*backend, problem.model, problem.trajectories, {});
    constexpr int kStepCount = 12;
    for (int step = 0; step < kStepCount; ++step) trainer.step(0.5);
    const emulator::Counters before = counters();
    for (int step = 0; step < kStepCount; ++step) trainer.step(0.5);
    EXPECT_EQ(counters().replay_count - before.replay_count, kStepCount);
    EXPECT_LE(counters().graph_capture_count, 3);
    EXPECT_EQ(counters().allocation_count, before.allocation_count);
    EXPECT_EQ(counters().synchronisation_count, before.synchronisation_count);
    EXPECT_THAT(counters().ranges, testing::IsSupersetOf({"inputs", "forward", "backward", "adam"}));
  }
  EXPECT_EQ(counters().live_allocation_count, 0);
}

TEST(EmulatedTraining, AllPartsUseFusedKernelsAndGraphReplay) {
  const CoarseProblem problem(enable_all_parts({"training.unroll=1", "training.batch=1"}));
  const auto backend = open_emulated_backend();
  counters() = {};
  Trainer trainer(*backend, problem.model, problem.trajectories, {});
  trainer.step(0.5);
  const emulator::Counters before = counters();
  for (int step = 0; step < 4; ++step) trainer.step(0.5);
  EXPECT_GE(counters().replay_count, 3);
  EXPECT_EQ(counters().allocation_count, before.allocation_count);
  EXPECT_EQ(counters().cublas_call_count, 0);
}

TEST(EmulatedTraining, AllReduceRunsBetweenGraphReplays) {
  // Synchronisation is illegal during CUDA graph capture, and a replay would not repeat a host call.
  struct SingleRankGroup : ProcessGroup {
    Backend* backend = nullptr;
    int all_reduce_count = 0;

    int rank() const override { return 0; }
    int size() const override { return 1; }
    void all_reduce_sum(float* /*values*/, size_t /*count*/) override { record_all_reduce(); }
    void all_reduce_sum(double* /*values*/, size_t /*count*/) override { record_all_reduce(); }
    void record_all_reduce() {
      backend->wait();
      ++all_reduce_count;
    }
  } process_group;
  const CoarseProblem problem({"model.blocks=0", "training.batch=1"});
  const auto backend = open_emulated_backend();
  process_group.backend = backend.get();
  const auto train_weights = [&](ProcessGroup* group) {
    counters() = {};
    Trainer trainer(*backend, problem.model, problem.trajectories, {.process_group = group});
    for (int step = 0; step < 6; ++step) trainer.step(0.5);
    return trainer.weights();
  };
  const NamedArrays expected = train_weights(nullptr);
  const auto replay_count = counters().replay_count;
  EXPECT_TRUE(train_weights(&process_group) == expected);
  EXPECT_EQ(process_group.all_reduce_count, 2 * 6);
  EXPECT_GT(replay_count, 0);
  EXPECT_EQ(counters().replay_count, 3 * replay_count);
}

TEST(EmulatedRollout, SynchronisationCountIsIndependentOfStepCount) {
  CoarseProblem problem({"model.blocks=1"});
  problem.model.weights = make_initial_values(Network(problem.model.get_network_config()).parameters(), 0);
  const auto backend = open_emulated_backend();
  const auto count_synchronisations = [&](int step_count) {
    Predictor predictor(*backend, problem.model);
    counters() = {};
    predictor.roll_out({problem.trajectories.runs[0].simulation_case.get(), 1}, step_count,
                       [](size_t, int, std::span<const float>) {});
    EXPECT_EQ(counters().replay_count, step_count - 1);
    return counters().synchronisation_count;
  };
  EXPECT_EQ(count_synchronisations(9), count_synchronisations(2));
}

TEST(EmulatedBenchmark, RunsEveryCaseAndPeakFlopsKernel) {
  const auto backend = open_emulated_backend({.sm_count = 1});
  const Graph graph = bench::make_synthetic_graph(bench::MeshKind::squares, 25, false);
  for (const int width : {32, 136}) {
    const std::vector<bench::TimedCase> cases = bench::make_timed_cases(*backend, width);
    EXPECT_EQ(cases.size(), width == 32 ? 14 : 13);
    for (const bench::TimedCase& timed : cases) {
      const bench::PreparedCase prepared = timed.prepare({*backend, graph, width, 1, {}});
      counters() = {};
      EXPECT_GT(backend->measure_seconds(prepared.run), 0) << timed.name;
      EXPECT_GT(counters().launch_count, 0) << timed.name;
    }
  }
  counters() = {};
  backend->run_peak_flops_kernel();
  EXPECT_EQ(counters().launch_count, 1);
}

TEST(EmulatedErrors, ReportCauseAndRemedy) {
  const auto capture_open_error = [](const emulator::Settings& settings, int index = 0) {
    return capture_error_message([&] { open_emulated_backend(settings, {.index = index}); });
  };
  EXPECT_THAT(capture_open_error({.driver_version = 0}), HasSubstr("no NVIDIA driver"));
  EXPECT_THAT(capture_open_error({.driver_version = 12040}),
              HasSubstr("supports CUDA 12.4, but this build needs 13.0; update the driver"));
  EXPECT_THAT(capture_open_error({.gpu_count = 0}), HasSubstr("CUDA_VISIBLE_DEVICES"));
  EXPECT_THAT(capture_open_error({.gpu_count = 2}, 2), HasSubstr("has 2 GPUs"));
  EXPECT_THAT(capture_open_error({.architecture = 75}), HasSubstr("capability 7.5, but the kernels need 8.0"));
  EXPECT_THAT(open_device({}).cpu_fallback_reason, HasSubstr("capability 7.5"));
  EXPECT_THAT(capture_open_error({.memory_bytes = 1 << 20}), HasSubstr("out of GPU memory"));

  const auto small = open_emulated_backend({.memory_bytes = 8 << 20});
  bench::ModelWorkload workload(*small, bench::make_synthetic_graph(bench::MeshKind::squares, 10'000, false), 32, 4);
  EXPECT_THAT(capture_error_message([&] { workload.make_training_step({}); }),
              testing::ContainsRegex("needs [0-9]+ MiB.*lower training.batch"));
}

/// Runs kernels that reach every barrier and every wait, with several iterations of each loop that contains one.
std::vector<verify::Evaluation> run_barrier_workload(emulator::Settings settings) {
  settings.sm_count = 1;
  std::vector<verify::Evaluation> results;
  for (const int architecture : {86, 90}) {
    settings.architecture = architecture;
    const bool streams_weights = architecture == 86;
    const Graph graph = streams_weights ? verify::make_edge_case_graphs(1)[3].graph
                                        : bench::make_synthetic_graph(bench::MeshKind::triangles, 1700, false);
    results.push_back(evaluate_emulated(settings, get_edge_mlp(streams_weights ? 128 : 32), graph));
  }
  // Enough partial sums that several threads share each entry.
  settings.sm_count = 16;
  results.push_back(evaluate_emulated(settings, verify::make_primitive_cases()[2],
                                      bench::make_synthetic_graph(bench::MeshKind::squares, 900, false)));
  return results;
}

bool is_fault_detected(const emulator::Settings& faulty, const std::vector<verify::Evaluation>& expected) {
  try {
    return !std::ranges::equal(run_barrier_workload(faulty), expected, are_bitwise_identical);
  } catch (const emulator::Violation&) {
    return true;
  }
}

TEST(Emulator, DetectsEachRemovedBarrierAndWait) {
  counters() = {};
  const auto expected = run_barrier_workload({});
  ASSERT_FALSE(is_fault_detected({}, expected));
  const std::set<std::string> sites = counters().sites;
  EXPECT_GE(sites.size(), 14);
  std::vector<std::string> undetected;
  for (const std::string& site : sites) {
    if (is_fault_detected({.skipped_site = site}, expected) ||
        is_fault_detected({.order = WarpOrder::descending, .skipped_site = site}, expected))
      continue;
    undetected.push_back(site.substr(0, site.find(':')));
  }
  // One __syncwarp call directly precedes an ldmatrix, which synchronises the emulator's lanes anyway.
  EXPECT_THAT(undetected, testing::ElementsAre("projection.cu"));
}

TEST(Emulator, DetectsSwappedFragmentIndex) {
  const auto backend = open_emulated_backend({.swaps_fragments = true});
  for (const verify::CheckResult& result :
       verify::check_case(*backend, get_edge_mlp(32), verify::make_edge_case_graphs(1).back(), 1)) {
    EXPECT_GT(result.error, 10 * result.bound) << result.description;
  }
}

class EmulatorRules : public testing::Test {
 protected:
  static std::unique_ptr<Backend> open_sm80_backend() { return open_emulated_backend({.architecture = 80}); }

  std::string capture_violation(void (*kernel)(std::byte*), size_t shared_bytes = 0) {
    try {
      context.launch(kernel, 1, 64, shared_bytes, memory.data());
    } catch (const std::exception& error) {
      return error.what();
    }
    return {};
  }

  std::unique_ptr<Backend> backend = open_sm80_backend();
  gpu::DeviceContext context{CudaOptions{}};
  Buffer<std::byte> memory{*backend, 100};
};

TEST_F(EmulatorRules, RejectHardwareConstraintViolations) {
  EXPECT_EQ(capture_violation([](std::byte* data) { gpu::load16(data); }), "");
  EXPECT_THAT(capture_violation([](std::byte* data) { gpu::load16(data + 8); }), HasSubstr("not aligned"));
  EXPECT_THAT(capture_violation([](std::byte* data) { data[100] = {}; }), HasSubstr("outside an allocation"));
  EXPECT_THAT(capture_violation([](std::byte*) {}, 49 << 10), HasSubstr("invalid argument"));
  EXPECT_THAT(capture_violation([](std::byte*) { gpu::load_matrices<false>(gpu::shared_memory() + 16); }, 16),
              HasSubstr("outside the block's"));
  EXPECT_THAT(capture_violation([](std::byte*) {
                if (threadIdx.x < 32) gpu::__syncthreads();
              }),
              HasSubstr("only part of a block"));
  EXPECT_THAT(capture_violation([](std::byte*) {
                if (threadIdx.x < 7) gpu::__syncwarp();
              }),
              HasSubstr("only part of a warp"));
  EXPECT_THROW(backend->capture_graph([&] { backend->wait(); }), emulator::Violation);
  EXPECT_THROW(backend->capture_graph([&] { backend->allocate(1); }), emulator::Violation);
}

TEST_F(EmulatorRules, RejectHopperConstraintViolations) {
  emulator::settings().architecture = 90;
  context = gpu::DeviceContext(CudaOptions{});
  EXPECT_EQ(capture_violation([](std::byte*) { gpu::wait_for_previous_kernel(); }), "");
  EXPECT_THAT(capture_violation([](std::byte*) {}), HasSubstr("never awaited the previous kernel"));
  EXPECT_THAT(capture_violation([](std::byte*) { gpu::any_in_warp_group(true); }), HasSubstr("whole warp groups"));
  EXPECT_THAT(capture_violation([](std::byte*) { gpu::wait_for_bulk_copy(nullptr); }), HasSubstr("not initialised"));
  const auto wait_without_copy = [](std::byte*) {
    gpu::init_mbarrier(reinterpret_cast<uint64_t*>(gpu::shared_memory()));
    gpu::wait_for_bulk_copy(reinterpret_cast<uint64_t*>(gpu::shared_memory()));
  };
  EXPECT_THAT(capture_violation(wait_without_copy, 16), HasSubstr("has not begun"));
  const auto copy_without_wait = [](std::byte* data) {
    gpu::wait_for_previous_kernel();
    auto* mbarrier = reinterpret_cast<uint64_t*>(gpu::shared_memory() + 16);
    gpu::init_mbarrier(mbarrier);
    gpu::fence_shared_stores();
    gpu::start_bulk_copy(gpu::shared_memory(), data, 16, mbarrier);
  };
  EXPECT_THAT(capture_violation(copy_without_wait, 32), HasSubstr("bulk copy in flight"));
}

TEST_F(EmulatorRules, CountBankConflicts) {
  counters() = {};
  EXPECT_EQ(capture_violation(
                [](std::byte*) { gpu::load_matrices<false>(gpu::shared_memory() + 128L * gpu::lane_index()); }, 4096),
            "");
  EXPECT_EQ(counters().bank_conflict_count, 2 * 4 * 7);
}

TEST_F(EmulatorRules, PoisonNewMemoryAndBlockHostAccess) {
  EXPECT_TRUE(std::isnan(Buffer<float>(*backend, 1).to_vector()[0]));
  EXPECT_DEATH(*static_cast<volatile std::byte*>(memory.data()) = std::byte{1}, "");
}

}  // namespace
}  // namespace gnnengine::test
