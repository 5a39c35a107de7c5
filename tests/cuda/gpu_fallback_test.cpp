// The self-check, the fallback levels and GPU selection, with fault injection in the emulator.
#include "model/device/gpu_fallback.hpp"

#include <cstdlib>

#include "model/device/device.hpp"
#include "model/device/gpu_self_check.hpp"
#include "tests/emulator/runtime.hpp"
#include "tests/support/emulated_devices.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class GpuFallback : public testing::Test {
 protected:
  GpuFallback() { reset_state(); }
  ~GpuFallback() override { reset_state(); }

  static void reset_state() {
    for (const char* name : {"GNNENGINE_GPU_LEVEL", "GNNENGINE_GPU_KERNELS", "GNNENGINE_GPU_SELF_CHECK"})
      unsetenv(name);
    emulator::settings() = {};
    emulator::counters() = {};
    emulator::current_context = nullptr;
  }

  static std::vector<CudaOptions> list_candidates(const CudaOptions& options = {}) {
    return list_gpu_candidates(options, query_gpu_properties(0), read_gpu_environment());
  }

  static std::vector<std::string> describe_candidates(const CudaOptions& options = {}) {
    std::vector<std::string> descriptions;
    std::ranges::transform(list_candidates(options), std::back_inserter(descriptions), describe_gpu_candidate);
    return descriptions;
  }

  static std::string capture_open_error() {
    return capture_error_message([] { open_device({}); });
  }
};

TEST_F(GpuFallback, OmitsEquivalentCandidates) {
  EXPECT_THAT(
      describe_candidates(),
      ElementsAre("level full with pipelined kernels", "level full with register_tiles kernels",
                  "level no_dependent_launch with pipelined kernels",
                  "level no_dependent_launch with register_tiles kernels", "level no_wgmma with register_tiles kernels",
                  "level no_graph_capture with register_tiles kernels", "level cublas"));
  EXPECT_THAT(describe_candidates({.fp32 = true}),
              ElementsAre("level full", "level no_dependent_launch", "level no_graph_capture"));
  emulator::settings().architecture = 80;
  EXPECT_THAT(describe_candidates(), ElementsAre("level full with register_tiles kernels",
                                                 "level no_graph_capture with register_tiles kernels", "level cublas"));
}

TEST_F(GpuFallback, DependentLaunchNeedsDriverVersion12030) {
  emulator::settings() = {.driver_version = 12020, .min_driver_version = 12000};
  EXPECT_FALSE(query_gpu_properties(0).supports_dependent_launch);
  emulator::settings().driver_version = 12030;
  EXPECT_TRUE(query_gpu_properties(0).supports_dependent_launch);
}

TEST_F(GpuFallback, BlackwellUsesDependentLaunchWithoutWgmma) {
  for (const int architecture : {100, 120}) {
    emulator::settings().architecture = architecture;
    EXPECT_THAT(
        describe_candidates(),
        ElementsAre("level full with register_tiles kernels", "level no_dependent_launch with register_tiles kernels",
                    "level no_graph_capture with register_tiles kernels", "level cublas"));
    expect_all_pass(verify::check_case(*open_cuda_backend({}), verify::make_mlp_cases(128)[4],
                                       verify::make_edge_case_graphs(1)[2], 1));
  }
}

TEST_F(GpuFallback, FaultyFusedKernelsFallBackToCublas) {
  emulator::settings() = {.architecture = 80, .swaps_fragments = true};
  EXPECT_THAT(open_device({}).description, HasSubstr("level cublas; self-check passed"));
  EXPECT_GT(emulator::counters().cublas_call_count, 0);
}

TEST_F(GpuFallback, EnvironmentSelectsLevelAndKernels) {
  setenv("GNNENGINE_GPU_KERNELS", "pipelined", 1);
  EXPECT_THAT(describe_candidates(),
              ElementsAre("level full with pipelined kernels", "level no_dependent_launch with pipelined kernels"));
  setenv("GNNENGINE_GPU_KERNELS", "register_tiles", 1);
  setenv("GNNENGINE_GPU_LEVEL", "no_graph_capture", 1);
  setenv("GNNENGINE_GPU_SELF_CHECK", "off", 1);
  const Device device = open_device({});
  EXPECT_THAT(device.description, HasSubstr("level no_graph_capture with register_tiles kernels; self-check off"));
  EXPECT_EQ(emulator::counters().launch_count, 0);
  device.backend->capture_graph([] {})();
  EXPECT_EQ(emulator::counters().graph_capture_count, 0);
}

TEST_F(GpuFallback, InvalidEnvironmentIsAnErrorWithDeviceAuto) {
  setenv("GNNENGINE_GPU_LEVEL", "fast", 1);
  EXPECT_THAT(capture_open_error(), HasSubstr("GNNENGINE_GPU_LEVEL is 'fast', but must be one of: full, "));
  setenv("GNNENGINE_GPU_LEVEL", "no_wgmma", 1);
  setenv("GNNENGINE_GPU_KERNELS", "tiles", 1);
  EXPECT_THAT(capture_open_error(), HasSubstr("GNNENGINE_GPU_KERNELS is 'tiles'"));
  setenv("GNNENGINE_GPU_KERNELS", "pipelined", 1);
  EXPECT_THAT(capture_open_error(), HasSubstr("GNNENGINE_GPU_KERNELS names kernels that cannot run here"));
  setenv("GNNENGINE_GPU_SELF_CHECK", "0", 1);
  EXPECT_THAT(capture_open_error(), HasSubstr("GNNENGINE_GPU_SELF_CHECK is '0'"));
}

TEST_F(GpuFallback, FaultFreeGpuPassesFirstLevelWithinHalfTolerance) {
  const GpuSelection selection = select_gpu_candidate(list_candidates(), [](const CudaOptions& candidate) {
    for (const auto& [quantity, error, tolerance] : run_gpu_self_check(candidate)) {
      EXPECT_LT(error, tolerance / 2) << quantity;
    }
  });
  EXPECT_EQ(selection.warning, "");
  EXPECT_GT(emulator::counters().replay_count, 0);
  EXPECT_EQ(emulator::counters().cublas_call_count, 0);
  EXPECT_EQ(emulator::counters().live_allocation_count, 0);
}

TEST_F(GpuFallback, FaultyGraphReplayDisablesGraphCapture) {
  emulator::settings() = {.architecture = 80, .skips_first_graph_node = true};
  const Device device = open_device({});
  EXPECT_THAT(device.description, HasSubstr("level no_graph_capture with register_tiles kernels; self-check passed"));
  EXPECT_THAT(device.warning,
              AllOf(HasSubstr("GNNENGINE_GPU_LEVEL=no_graph_capture"),
                    HasSubstr("at level full with register_tiles kernels (the output after the second")));
}

TEST_F(GpuFallback, FailureAtEveryLevelIsAnErrorWithDeviceAuto) {
  setenv("GNNENGINE_GPU_KERNELS", "register_tiles", 1);
  emulator::settings() = {.architecture = 80, .swaps_fragments = true};
  EXPECT_THAT(capture_open_error(), AllOf(HasSubstr("cuda:0: no GPU level"), HasSubstr("at level full with"),
                                          HasSubstr("at level no_graph_capture with")));
}

TEST_F(GpuFallback, NanFailsTheSelfCheck) {
  emulator::settings().returns_nan_in_last_value = true;
  EXPECT_THAT(capture_error_message([] { run_gpu_self_check({}); }), HasSubstr("relative error of inf"));
}

TEST_F(GpuFallback, StickyErrorAbortsFallbackAndReportsNextCandidate) {
  emulator::settings().has_sticky_error = true;
  EXPECT_THAT(capture_open_error(),
              AllOf(HasSubstr("CUDA is unusable until this process exits"), HasSubstr("illegal memory access"),
                    HasSubstr("run again with GNNENGINE_GPU_LEVEL=full GNNENGINE_GPU_KERNELS=register_tiles"),
                    Not(HasSubstr("at level no_dependent_launch"))));
}

TEST_F(GpuFallback, OutOfMemoryDoesNotSelectASlowerLevel) {
  emulator::settings().memory_bytes = 3 << 20;
  EXPECT_THAT(capture_open_error(), testing::StartsWith("cuda:0: out of GPU memory"));
}

TEST_F(GpuFallback, DeviceCudaSelectsCurrentGpu) {
  setenv("GNNENGINE_GPU_SELF_CHECK", "off", 1);
  emulator::settings().gpu_count = 4;
  select_gpu(2);
  for (const char* name : {"auto", "cuda"}) EXPECT_THAT(open_device({name}).description, testing::StartsWith("cuda:2"));
  EXPECT_THAT(emulator::counters().initialised_gpus, ElementsAre(2));
}

TEST_F(GpuFallback, ContextGuardRestoresCurrentContextWithoutCreatingOne) {
  setenv("GNNENGINE_GPU_SELF_CHECK", "off", 1);
  emulator::settings().gpu_count = 4;
  const auto open_guarded = [] {
    const GpuContextGuard guard;
    open_device({"cuda:3"});
  };
  open_guarded();
  EXPECT_EQ(emulator::current_context, nullptr);
  select_gpu(1);
  open_guarded();
  EXPECT_EQ(get_current_gpu(), 1);
  EXPECT_THAT(emulator::counters().initialised_gpus, ElementsAre(1, 3));
}

/// The parameter is the index of the candidate with the fault.
class PlantedFault : public GpuFallback, public testing::WithParamInterface<int> {};

TEST_P(PlantedFault, IsDetectedAndTheNextCandidateIsCorrect) {
  std::vector<CudaOptions> candidates = list_candidates();
  candidates.erase(candidates.begin(), candidates.begin() + GetParam());
  const auto run_with_fault = [&](const CudaOptions& candidate) {
    const bool is_faulty = describe_gpu_candidate(candidate) == describe_gpu_candidate(candidates[0]);
    emulator::settings().skipped_launch = is_faulty ? 16 + GetParam() : -1;
    run_gpu_self_check(candidate);
  };
  const std::string expected_failure = fmt::format("at {} (the ", describe_gpu_candidate(candidates[0]));
  if (candidates.size() == 1) {
    EXPECT_THAT(capture_error_message([&] { select_gpu_candidate(candidates, run_with_fault); }),
                HasSubstr(expected_failure));
    return;
  }
  const GpuSelection selection = select_gpu_candidate(candidates, run_with_fault);
  EXPECT_THAT(selection.warning, HasSubstr(expected_failure));
  EXPECT_EQ(describe_gpu_candidate(selection.options), describe_gpu_candidate(candidates[1]));
  expect_all_pass(verify::check_case(*open_cuda_backend(selection.options), verify::make_mlp_cases(128)[4],
                                     verify::make_edge_case_graphs(1)[2], 1));
}

INSTANTIATE_TEST_SUITE_P(GpuFallback, PlantedFault, testing::Range(0, 7));

}  // namespace
}  // namespace gnnengine::test
