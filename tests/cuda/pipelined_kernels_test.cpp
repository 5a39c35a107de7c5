// The pipelined Hopper kernels, in the emulator.
#include "bench/verify/compare.hpp"
#include "bench/verify/workload.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "model/data/model_factory.hpp"
#include "model/data/normalisation.hpp"
#include "model/training/trainer.hpp"
#include "tests/support/emulated_devices.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

using emulator::WarpOrder;

MlpShape make_edge_shape(int width) { return {width, width, width, width, true, 1, 2, true}; }

TEST(PipelinedKernels, AreSelectedOnlyForBlockUpdatesWithWgmma) {
  const auto get_path = [](const MlpShape& shape, const CudaOptions& options = {}, int architecture = 90) {
    return open_emulated_backend({.architecture = architecture}, options)
        ->get_fused_traits(shape)
        .value_or(FusedTraits{})
        .path;
  };
  for (const int width : {33, 64, 96, 128}) EXPECT_EQ(get_path(make_edge_shape(width)), MlpPath::pipelined_tiles);
  EXPECT_EQ(get_path({128, 128, 128, 0, true, 2, 0, true}), MlpPath::pipelined_tiles);
  EXPECT_EQ(get_path(make_edge_shape(32)), MlpPath::tiles);
  EXPECT_EQ(get_path({128, 128, 3, 0, true}), MlpPath::tiles);
  EXPECT_EQ(get_path(make_edge_shape(128), {.level = GpuLevel::no_wgmma}), MlpPath::tiles);
  EXPECT_EQ(get_path(make_edge_shape(128), {.kernel_variant = KernelVariant::register_tiles}), MlpPath::tiles);
  EXPECT_EQ(get_path(make_edge_shape(128), {}, 80), MlpPath::tiles);
}

class BlockUpdates : public testing::TestWithParam<int> {};

// With one SM, every block runs several iterations.
TEST_P(BlockUpdates, MatchReferenceOverMultipleIterations) {
  const auto backend = open_emulated_backend({.sm_count = 1, .order = WarpOrder::shuffled});
  for (const verify::OpCase& op : verify::make_block_update_cases(GetParam())) {
    expect_all_pass(verify::check_case(*backend, op, verify::make_edge_case_graphs(2).back(), 2));
  }
}

INSTANTIATE_TEST_SUITE_P(AtWidth, BlockUpdates, testing::Values(32, 41, 128), testing::PrintToStringParamName());

TEST(PipelinedKernels, LossesMatchOtherKernelVariants) {
  const Graph graph = bench::make_synthetic_graph(bench::MeshKind::triangles, 49, false);
  const auto train = [&](const CudaOptions& options) {
    const auto backend = open_emulated_backend({.sm_count = 2}, options);
    bench::ModelWorkload workload(*backend, graph, 96, 2);
    TrainingStep step = workload.make_training_step({});
    std::vector<float> losses;
    for (int index = 0; index < 3; ++index) {
      step.run();
      losses.push_back(static_cast<float>(step.loss()));
    }
    return losses;
  };
  const std::vector<float> losses = train({});
  EXPECT_LT(losses[2], 0.995 * losses[0]);
  EXPECT_LT(verify::relative_error(losses, train({.kernel_variant = KernelVariant::register_tiles})), 5e-4);
  EXPECT_LT(verify::relative_error(losses, train({.level = GpuLevel::no_wgmma})), 5e-4);
}

TEST(PipelinedKernels, NozzleConfigLossesMatchCpu) {
  const DataSet data(get_source_path("tests/data/data-set-v1.h5"));
  Model model = create_model(
      load_config(get_source_path("docs/examples/nozzle/nozzle.toml"), {"mesh.cells=60", "mesh.wall_level=6"}), data);
  TrajectoryCache trajectories = load_trajectories(model, data, {});
  add_mirror_images(model, trajectories);
  fit_normalisation(model, trajectories);
  CpuBackend cpu(1);
  const auto gpu = open_emulated_backend();
  Trainer cpu_trainer(cpu, model, trajectories, {});
  Trainer gpu_trainer(*gpu, model, trajectories, {});
  emulator::counters() = {};
  for (int step = 0; step < 3; ++step) {
    cpu_trainer.step(0.5);
    gpu_trainer.step(0.5);
    EXPECT_NEAR(gpu_trainer.state().loss_sum / cpu_trainer.state().loss_sum, 1, 1e-2) << "step " << step;
  }
  EXPECT_EQ(emulator::counters().cublas_call_count, 0);
  EXPECT_THAT(emulator::counters().sites, testing::Contains(testing::StartsWith("pipelined_backward.cu")));
}

TEST(PipelinedKernels, BackwardPassSumsLongSegment) {
  Graph graph{2, std::vector<int>(300), std::vector<int>(300, 1)};
  graph.senders[7] = 1;
  for (const int width : {32, 64}) {
    expect_all_pass(
        verify::check_case(*open_emulated_backend(), verify::make_mlp_cases(width)[4], {"two_hubs", graph}, 3));
  }
}

class PipelinedSynchronisation : public testing::TestWithParam<int> {};

TEST_P(PipelinedSynchronisation, NeedsEachBarrierAndWait) {
  // Two iterations in the forward and projection kernels, and more in the others.
  const Graph graph = bench::make_synthetic_graph(bench::MeshKind::squares, GetParam() == 64 ? 289 : 144, false);
  const verify::OpCase op = verify::make_mlp_cases(GetParam())[4];
  const NamedArrays values = verify::make_random_values(op, graph, 1);
  const auto evaluate = [&](WarpOrder order, const std::string& skipped_site) {
    const auto backend = open_emulated_backend({.sm_count = 1, .order = order, .skipped_site = skipped_site});
    const verify::Evaluation evaluation = verify::evaluate_case(*backend, op, graph, values);
    return std::pair{evaluation.outputs, evaluation.gradients};
  };
  emulator::counters() = {};
  const auto expected = evaluate(WarpOrder::ascending, "");
  const auto is_detected = [&](WarpOrder order, const std::string& site) {
    try {
      return evaluate(order, site) != expected;
    } catch (const emulator::Violation&) {
      return true;
    }
  };
  ASSERT_FALSE(is_detected(WarpOrder::descending, ""));
  std::set<std::string> sites = emulator::counters().sites;
  std::erase_if(sites, [](const std::string& site) {
    return !site.starts_with("pipeline") && !site.starts_with("weight_gradients");
  });
  EXPECT_GE(sites.size(), 18);
  std::erase_if(sites, [&](const std::string& site) {
    return is_detected(WarpOrder::ascending, site) || is_detected(WarpOrder::descending, site);
  });
  // The __syncwarp before staging follows a shuffle or an MMA, which already synchronises the emulator's lanes.
  EXPECT_THAT(sites, testing::ElementsAre(testing::StartsWith("pipeline.cuh")));
}

INSTANTIATE_TEST_SUITE_P(AtWidth, PipelinedSynchronisation, testing::Values(64, 128),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace gnnengine::test
