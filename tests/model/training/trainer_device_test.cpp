// Tests training on each device.
#include "bench/verify/compare.hpp"
#include "bench/verify/rounding_backend.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "model/training/trainer.hpp"
#include "tests/support/channel_support.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

std::vector<double> compute_training_losses(Backend& backend, const auto& problem, int step_count,
                                            TrainerOptions options = {}) {
  Trainer trainer(backend, problem.model, problem.trajectories, options);
  std::vector<double> losses;
  double sum = 0;
  for (int step = 1; step <= step_count; ++step) {
    trainer.step(step / (step_count + 1.0));
    const double total = trainer.state().loss_sum;
    losses.push_back(total - std::exchange(sum, total));
  }
  return losses;
}

TEST_P(DeviceTest, TrainingIsBitwiseReproducible) {
  expect_all_pass({verify::check_repeatability(backend(), 100, 32)});
}

/// A reference that shares no MLP kernel with CpuBackend.
class UnfusedCpuBackend final : public CpuBackend {
 public:
  UnfusedCpuBackend() : CpuBackend(1) {}

  std::optional<FusedTraits> get_fused_traits(const MlpShape& /*shape*/) const override { return std::nullopt; }
};

bool is_cpu(const Backend& backend) { return dynamic_cast<const CpuBackend*>(&backend) != nullptr; }

std::unique_ptr<Backend> open_reference_backend(const Backend& tested) {
  if (is_cpu(tested)) return std::make_unique<UnfusedCpuBackend>();
  return std::make_unique<CpuBackend>(1);
}

void expect_losses_match_cpu(Backend& backend, const auto& problem, int step_count) {
  if (is_cpu(backend)) step_count /= 2;  // The unfused reference is slow.
  const std::vector<double> expected = compute_training_losses(*open_reference_backend(backend), problem, step_count);
  const std::vector<double> actual = compute_training_losses(backend, problem, step_count);
  const double tolerance = verify::uses_bf16(backend, 32) ? 1e-2 : 1e-4;
  for (size_t step = 0; step < expected.size(); ++step) {
    EXPECT_GT(expected[step], 0.01);
    EXPECT_NEAR(actual[step] / expected[step], 1, tolerance) << "step " << step;
  }
}

TEST_P(DeviceTest, TrainsOnRealRunsAndMatchesCpuLosses) { expect_losses_match_cpu(backend(), CoarseProblem(), 8); }

TEST_P(DeviceTest, TrainsWithAllPartsAndMatchesCpuLosses) {
  expect_losses_match_cpu(backend(), CoarseProblem(enable_all_parts({"training.unroll=1"})), 4);
}

TEST_P(DeviceTest, TrainsStochasticModelAndMatchesCpuLosses) {
  expect_losses_match_cpu(backend(), CoarseProblem(enable_stochastic_parts()), 2);
}

TEST_P(DeviceTest, TrainsWithPatchesAndAutomaticSettingsAndMatchesCpuLosses) {
  expect_losses_match_cpu(backend(), ChannelProblem(), 4);
}

TEST_P(DeviceTest, TrainsSteadyModelWithAttentionAndMatchesCpuLosses) {
  expect_losses_match_cpu(backend(), ChannelProblem({"model.task=steady"}, add_channel_pressure), 4);
}

TEST_P(DeviceTest, UnrolledGradientsWithAllPartsMatchCpu) {
  for (const std::string block : {"axes", "edges"}) {
    const CoarseProblem problem(enable_all_parts({"model.activation=silu", "model.block=" + block}));
    const auto compute_gradients = [&](Backend& device) {
      Trainer trainer(device, problem.model, problem.trajectories, {});
      trainer.step(0.5);
      return trainer.gradients();
    };
    const NamedArrays gradients = compute_gradients(backend());
    const verify::ArrayErrors errors =
        verify::compare_arrays(gradients, compute_gradients(*open_reference_backend(backend())));
    const bool uses_bf16 = verify::uses_bf16(backend(), 32);
    EXPECT_LT(errors.max_error, uses_bf16 ? 0.1 : 1e-3) << errors.max_error_name;
    if (!uses_bf16) continue;
    const verify::ArrayErrors rounded_errors =
        verify::compare_arrays(gradients, compute_gradients(*verify::make_rounding_backend(backend())));
    // Usually below 0.01. The bound allows for values that round differently and affect all later layers.
    EXPECT_LT(rounded_errors.max_error, 0.05) << rounded_errors.max_error_name;
  }
}

TEST_P(DeviceTest, PrefetchedAndResidentStatesGiveEqualLosses) {
  if (!backend().make_prefetcher(sizeof(float))) GTEST_SKIP() << "this device has no prefetcher";
  const CoarseProblem problem({"model.blocks=0", "training.unroll=2", "training.rollout_share=0.5"});
  EXPECT_EQ(compute_training_losses(backend(), problem, 6, {.resident_bytes = 1}),
            compute_training_losses(backend(), problem, 6));
}

TEST_P(DeviceTest, StreamedAndResidentRunsGiveEqualLosses) {
  const std::vector<std::string> settings{"model.blocks=1", "training.mirror=y", "training.rollout_share=0.5"};
  const TemporaryDirectory directory;
  const CoarseProblem streamed(settings, {1, std::make_shared<ScratchFile>(directory / "scratch")});
  EXPECT_EQ(compute_training_losses(backend(), streamed, 4),
            compute_training_losses(backend(), CoarseProblem(settings), 4));
}

TEST_P(DeviceTest, ResumedTrainingIsBitwiseIdentical) {
  const CoarseProblem problem(
      {"model.blocks=1", "training.rollout_share=0.5", "training.rollouts=2", "training.averaged_share=0.5"});
  Trainer uninterrupted(backend(), problem.model, problem.trajectories, {});
  for (int step = 0; step < 2; ++step) uninterrupted.step(0.5);
  const TrainerState state = uninterrupted.get_checkpoint_state();
  Trainer resumed(backend(), problem.model, problem.trajectories, {.resume_state = &state});
  for (int step = 0; step < 2; ++step) {
    uninterrupted.step(0.5);
    resumed.step(0.5);
  }
  EXPECT_TRUE(uninterrupted.weights() == resumed.weights());
}

}  // namespace
}  // namespace gnnengine::test
