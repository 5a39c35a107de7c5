// Tests the operations of each backend: CPU, GPU if available, and emulator. Also instantiates DeviceTest.
#include <cmath>
#include <cstdlib>

#include "tests/support/devices.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {

void DeviceTest::SetUp() {
  const std::string reason = capture_error_message([&] { backend_ = GetParam().open(); });
  // With GNNENGINE_REQUIRE_GPU set, an unavailable GPU is a failure instead of a skip.
  if (GetParam().name.starts_with("gpu") && std::getenv("GNNENGINE_REQUIRE_GPU") != nullptr) {
    ASSERT_EQ(reason, "");
  }
  if (!reason.empty()) GTEST_SKIP() << reason;
}

namespace {

void check_cases(Backend& backend, const std::vector<verify::OpCase>& cases, uint64_t seed) {
  for (const verify::OpCase& op : cases) {
    for (const verify::NamedGraph& graph : verify::make_edge_case_graphs(seed))
      expect_all_pass(verify::check_case(backend, op, graph, seed));
  }
}

TEST_P(DeviceTest, PrimitiveOperationsMatchReference) {
  for (const uint64_t seed : {1, 2}) check_cases(backend(), verify::make_primitive_cases(), seed);
}

TEST_P(DeviceTest, MlpsOfWidth32MatchReference) { check_cases(backend(), verify::make_mlp_cases(32), 3); }
TEST_P(DeviceTest, MlpsOfWidth64MatchReference) { check_cases(backend(), verify::make_mlp_cases(64), 4); }
TEST_P(DeviceTest, MlpsOfWidth128MatchReference) { check_cases(backend(), verify::make_mlp_cases(128), 5); }

TEST_P(DeviceTest, MlpsOfOtherWidthsMatchReference) {
  for (const int width : {9, 48, 83, 96, 192}) {
    for (const verify::OpCase& op : verify::make_mlp_cases(width)) {
      expect_all_pass(verify::check_case(backend(), op, verify::make_edge_case_graphs(width)[3], width));
    }
  }
}

TEST_P(DeviceTest, MlpsWithOperandsWiderThanLatentMatchReference) {
  for (const verify::OpCase& op : verify::make_wide_operand_cases()) {
    expect_all_pass(verify::check_case(backend(), op, verify::make_edge_case_graphs(9)[2], 9));
  }
}

TEST_P(DeviceTest, MatchesPhysicsNemoWithReluAndSumAggregation) {
  expect_all_pass(verify::check_parity(backend(), verify::ParityFile(get_source_path("tests/data/w32-relu-sum.h5"))));
}

TEST_P(DeviceTest, MatchesPhysicsNemoWithSiluAndMeanAggregation) {
  expect_all_pass(verify::check_parity(backend(), verify::ParityFile(get_source_path("tests/data/w128-silu-mean.h5"))));
}

TEST_P(DeviceTest, ActivationCheckpointingIsBitwiseIdentical) {
  const Graph graph = verify::make_edge_case_graphs(6).back().graph;
  for (const verify::OpCase& op : verify::make_mlp_cases(32)) {
    const NamedArrays values = verify::make_random_values(op, graph, 6);
    const auto stored = verify::evaluate_case(backend(), op, graph, values);
    if (!stored.is_fused) GTEST_SKIP() << "activation checkpointing requires fused MLPs, which this device lacks";
    const auto recomputed = verify::evaluate_case(backend(), op, graph, values, {.checkpointed_mlp_count = 1});
    EXPECT_TRUE(stored.gradients == recomputed.gradients) << op.name;
  }
}

TEST_P(DeviceTest, BuildsCsrInStableOrder) {
  const DeviceGraph graph(backend(), Graph{4, {3, 0, 3, 0, 2}, {0, 1, 1, 1, 3}});
  const auto download_indices = [&](const int* array, size_t count) {
    std::vector<int> values(count);
    backend().download(values.data(), array, count * sizeof(int));
    return values;
  };
  EXPECT_THAT(download_indices(graph.senders().segments.offsets, 5), testing::ElementsAre(0, 2, 2, 3, 5));
  EXPECT_THAT(download_indices(graph.senders().segments.order, 5), testing::ElementsAre(1, 3, 4, 0, 2));
  EXPECT_THAT(download_indices(graph.receivers().segments.offsets, 5), testing::ElementsAre(0, 1, 4, 4, 5));
}

TEST_P(DeviceTest, NanInputPropagatesToOutput) {
  const Graph graph{3, {}, {}};
  const verify::OpCase op = verify::make_mlp_cases(32).front();
  NamedArrays values = verify::make_random_values(op, graph, 7);
  values.at("input0").values[3] = NAN;
  const std::vector<float> output = verify::evaluate_case(backend(), op, graph, values).outputs.at("output0").values;
  EXPECT_TRUE(std::isfinite(output[0]) && std::isnan(output[32]) && std::isfinite(output[64]));
}

INSTANTIATE_TEST_SUITE_P(On, DeviceTest, testing::ValuesIn(list_test_devices()), testing::PrintToStringParamName());

}  // namespace
}  // namespace gnnengine::test
