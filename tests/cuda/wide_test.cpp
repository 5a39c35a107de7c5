// MlpPath::layers, padded widths and the batched products, on one emulated architecture.
#include <cmath>

#include "bench/verify/compare.hpp"
#include "bench/verify/workload.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "model/training/trainer.hpp"
#include "tests/support/emulated_devices.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

using emulator::counters;

void check_cases(Backend& backend, const std::vector<verify::OpCase>& cases, const verify::NamedGraph& graph) {
  for (const verify::OpCase& op : cases) expect_all_pass(verify::check_case(backend, op, graph, 1));
}

std::unique_ptr<Backend> open_at_cublas_level(const emulator::Settings& settings = {}) {
  return open_emulated_backend(settings, {.level = GpuLevel::cublas});
}

TEST(LayeredMlp, IsSelectedForShapesUnsupportedByRegisterTiles) {
  auto backend = open_emulated_backend();
  const auto get_path = [&](const MlpShape& shape) {
    const auto traits = backend->get_fused_traits(shape);
    return traits ? std::optional(traits->path) : std::nullopt;
  };
  EXPECT_EQ(get_path({48, 48, 64, 64, true}), MlpPath::tiles);
  EXPECT_EQ(get_path({96, 128, 3, 0, false}), MlpPath::tiles);
  EXPECT_EQ(get_path({129, 129, 3, 0, true}), MlpPath::layers);
  EXPECT_EQ(get_path({48, 48, 65, 0, true}), MlpPath::layers);
  EXPECT_EQ(get_path({48, 48, 48, 65, true}), MlpPath::layers);
  EXPECT_EQ(get_path({48, 65, 48, 0, false}), MlpPath::layers);
  EXPECT_EQ(get_path({48, 40, 48, 0, true}), MlpPath::layers);
  EXPECT_EQ(get_path({48, 1025, 48, 0, false}), std::nullopt);
  backend = open_at_cublas_level();
  EXPECT_EQ(get_path({32, 32, 32, 32, true}), MlpPath::layers);
}

TEST(LayeredMlp, MatchesReferenceAtWidths200To512) {
  const auto backend = open_emulated_backend();
  const verify::NamedGraph graph{"hubs", bench::make_synthetic_graph(bench::MeshKind::hubs, 9, false)};
  for (const int width : {200, 256, 512}) check_cases(*backend, verify::make_mlp_cases(width), graph);
}

TEST(LayeredMlp, MatchesReferenceOnEdgeCaseGraphs) {
  const auto backend = open_at_cublas_level({.order = emulator::WarpOrder::descending});
  for (const verify::NamedGraph& graph : verify::make_edge_case_graphs(1))
    check_cases(*backend, verify::make_mlp_cases(40), graph);
}

TEST(LayeredMlp, SumsLongSegments) {
  Graph graph{2, {}, {}};
  for (int edge = 0; edge < 300; ++edge) {
    graph.senders.push_back(edge % 7 == 0 ? 0 : 1);
    graph.receivers.push_back(1);
  }
  check_cases(*open_emulated_backend(), {verify::make_mlp_cases(264)[4]}, {"two_nodes", graph});
}

TEST(LayeredMlp, IsBitwiseIdenticalWithActivationCheckpointingAndShuffledWarps) {
  const Graph graph = verify::make_edge_case_graphs(2)[3].graph;
  for (const verify::OpCase& op : verify::make_mlp_cases(40)) {
    const NamedArrays values = verify::make_random_values(op, graph, 2);
    const auto stored = verify::evaluate_case(*open_at_cublas_level(), op, graph, values);
    const auto recomputed = verify::evaluate_case(*open_at_cublas_level({.order = emulator::WarpOrder::shuffled}), op,
                                                  graph, values, {.checkpointed_mlp_count = 1});
    EXPECT_TRUE(stored.outputs == recomputed.outputs && stored.gradients == recomputed.gradients) << op.name;
  }
}

TEST(LayeredMlp, PropagatesNanThroughReluEpilogue) {
  constexpr size_t kWidth = 136;
  const Graph graph{3, {}, {}};
  const verify::OpCase op = verify::make_mlp_cases(kWidth).front();
  NamedArrays values = verify::make_random_values(op, graph, 3);
  values.at("input0").values[3] = NAN;
  const std::vector<float> output =
      verify::evaluate_case(*open_emulated_backend(), op, graph, values).outputs.at("output0").values;
  EXPECT_TRUE(std::isfinite(output[0]) && std::isnan(output[kWidth]) && std::isfinite(output[2 * kWidth]));
}

TEST(LayeredMlp, FallsBackToActivationKernelWithoutCublasReluEpilogue) {
  const Graph graph = verify::make_edge_case_graphs(4)[2].graph;
  const verify::OpCase op = verify::make_mlp_cases(136)[4];
  const NamedArrays values = verify::make_random_values(op, graph, 4);
  const auto evaluate = [&](bool lacks_epilogues) {
    const auto backend = open_emulated_backend({.lacks_library_epilogues = lacks_epilogues});
    counters() = {};
    const NamedArrays outputs = verify::evaluate_case(*backend, op, graph, values).outputs;
    return std::pair{outputs, counters().launch_count};
  };
  const auto [expected, expected_launch_count] = evaluate(false);
  const auto [actual, launch_count] = evaluate(true);
  EXPECT_EQ(launch_count, expected_launch_count + 1);
  // One more rounding to bf16, whose spacing is at most 2^-7.
  EXPECT_LT(verify::compare_arrays(actual, expected).max_error, 1.0 / 128);
}

TEST(LayeredMlp, GradientsMatchCpuWhenCombinedWithRegisterTiles) {
  const CoarseProblem problem(enable_all_parts(
      {"model.activation=silu", "model.block=edges", "model.coarse_widths=[32, 136]", "training.unroll=1"}));
  const auto compute_gradients = [&](Backend& backend) {
    Trainer trainer(backend, problem.model, problem.trajectories, {});
    trainer.step(0.5);
    return trainer.gradients();
  };
  CpuBackend cpu(1);
  counters() = {};
  const verify::ArrayErrors errors =
      verify::compare_arrays(compute_gradients(*open_emulated_backend()), compute_gradients(cpu));
  EXPECT_LT(errors.max_error, 0.1) << errors.max_error_name;
  EXPECT_GT(counters().cublas_call_count, 0);
  EXPECT_GT(counters().ldmatrix_count, 0);
}

TEST(PaddedWidth, MatchesPhysicsNemo) {
  expect_all_pass(verify::check_parity(*open_emulated_backend(),
                                       verify::ParityFile(get_source_path("tests/data/w48-relu-sum.h5"))));
}

TEST(LayeredMlp, MatchesPhysicsNemo) {
  for (const char* file : {"tests/data/w32-relu-sum.h5", "tests/data/w128-silu-mean.h5"}) {
    expect_all_pass(verify::check_parity(*open_at_cublas_level(), verify::ParityFile(get_source_path(file))));
  }
}

TEST(LayeredMlp, GraphReplayIsAllocationFreeAndBitwiseIdenticalWithCheckpointing) {
  const auto backend = open_emulated_backend();
  const Graph graph = bench::make_synthetic_graph(bench::MeshKind::squares, 9, false);
  const auto train = [&](bool checkpoint_all_mlps) {
    bench::ModelWorkload workload(*backend, graph, 136, 3);
    TrainingStep step = workload.make_training_step({.checkpoint_all_mlps = checkpoint_all_mlps});
    step.run();
    counters() = {};
    for (int index = 0; index < 2; ++index) step.run();
    EXPECT_EQ(counters().replay_count, 2);
    EXPECT_EQ(counters().allocation_count, 0);
    EXPECT_EQ(counters().synchronisation_count, 0);
    return workload.parameters.values();
  };
  EXPECT_TRUE(train(false) == train(true));
}

TEST(BatchedProducts, SmallMatricesUseOneLaunchWithoutCublas) {
  const auto backend = open_emulated_backend();
  const Network network({.node_input_count = 12,
                         .edge_input_count = 3,
                         .output_count = 4,
                         .width = 64,
                         .block_count = 1,
                         .coarse_widths = {32},
                         .coarse_block_counts = {1}});
  Parameters parameters(*backend, network.parameters(), make_initial_values(network.parameters(), 0));
  const auto loss = Buffer<kernels::Pair<double>>::zeros(*backend, 1);
  const auto count_launches = [&](bool muon) {
    Adam adam(parameters, {.muon = muon});
    counters() = {};
    adam.step(loss.data());
    return counters().launch_count;
  };
  // One launch each for momentum, norms, normalisation, all matrix products, and the update.
  const int adam_launch_count = count_launches(false);
  EXPECT_EQ(count_launches(true) - adam_launch_count, 5);
  EXPECT_EQ(counters().cublas_call_count, 0);
  EXPECT_EQ(counters().bank_conflict_count, 0);
}

TEST(BatchedProducts, UseCublasAtCublasLevel) {
  const auto backend = open_at_cublas_level();
  counters() = {};
  expect_all_pass(verify::check_muon(*backend));
  EXPECT_EQ(counters().ldmatrix_count, 0);
}

}  // namespace
}  // namespace gnnengine::test
