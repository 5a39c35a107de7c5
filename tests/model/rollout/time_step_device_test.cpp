// Tests the state update kernels and rollouts on each device.
#include <map>

#include "bench/verify/compare.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "model/rollout/predictor.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

TEST_P(DeviceTest, StateKernelsInBf16MatchRoundedFp32Results) {
  constexpr int kRowCount = 5;
  constexpr int kStride = 16;
  const auto round_to_bf16 = [](float value) { return bf16_to_float(float_to_bf16(value)); };
  const Buffer<kernels::Channel> channels(backend(), std::vector<kernels::Channel>(2, {0.1F, 0.7F, 0.2F, 0.3F}));
  const auto run_kernels = [&](Type network_type) {
    std::vector<Buffer<uint8_t>> buffers;
    // The first `column_count` columns are random and exact in bf16. The others are NaN.
    const auto make_matrix = [&](int column_count, Type type = Type::f32) {
      std::vector<uint8_t> bytes(sizeof(float) * kRowCount * kStride, 0xff);
      Matrix matrix{bytes.data(), kRowCount, column_count, kStride, type};
      const std::vector<float> values = verify::make_normal_samples(kRowCount * kStride, buffers.size());
      for (int index = 0; index < kRowCount * column_count; ++index)
        matrix.set(index / column_count, index % column_count, round_to_bf16(values[index]));
      matrix.data = buffers.emplace_back(backend(), bytes).data();
      return matrix;
    };
    const kernels::StateUpdate update{channels.data(), make_matrix(2), make_matrix(4, network_type), true};
    const Matrix dirichlet_values = make_matrix(0);
    const Matrix inputs = make_matrix(4, network_type);
    const Matrix next = make_matrix(2);
    const Matrix state_gradient = make_matrix(2);
    const Matrix outputs_gradient = make_matrix(4, network_type);
    backend().for_each(kRowCount, 1,
                       kernels::StateInputs{channels.data(), update.state, 1, make_matrix(update.state.cols),
                                            make_matrix(1), make_matrix(1), inputs});
    backend().for_each(kRowCount, 2, kernels::AdvanceState{update, dirichlet_values, {}, {}, next});
    backend().for_each(
        kRowCount, 1,
        kernels::AdvanceGradient{update, dirichlet_values, next, make_matrix(2), {state_gradient}, {outputs_gradient}});
    backend().for_each(
        kRowCount, 2,
        kernels::StateInputsGradient{channels.data(), make_matrix(3, network_type), {state_gradient, true}});
    std::vector<float> results;
    for (auto [matrix, is_padded] :
         {std::pair{inputs, true}, {outputs_gradient, true}, {next, false}, {state_gradient, false}}) {
      std::vector<uint8_t> bytes(buffers[0].size());
      backend().download(bytes.data(), matrix.data, bytes.size());
      matrix.data = bytes.data();
      const int column_count = is_padded ? kStride : matrix.cols;
      for (int index = 0; index < kRowCount * column_count; ++index)
        results.push_back(round_to_bf16(matrix.get(index / column_count, index % column_count)));
    }
    return results;
  };
  EXPECT_EQ(run_kernels(Type::bf16), run_kernels(Type::f32));
}

TEST_P(DeviceTest, BatchedRolloutsMatchSingleCpuRollouts) {
  CoarseProblem problem(enable_all_parts());
  problem.model.weights = make_initial_values(Network(problem.model.get_network_config()).parameters(), 8);
  const std::vector<SimulationCase> cases{*problem.trajectories.runs[0].simulation_case,
                                          *problem.trajectories.runs[1].simulation_case};
  constexpr int kStepCount = 3;
  std::map<std::pair<size_t, int>, std::vector<float>> batched_states;
  Predictor(backend(), problem.model)
      .roll_out(cases, kStepCount, [&](size_t case_index, int step, std::span<const float> state) {
        batched_states[{case_index, step}].assign(state.begin(), state.end());
      });
  ASSERT_EQ(batched_states.size(), 2 * (kStepCount + 1));
  CpuBackend cpu(1);
  for (size_t index = 0; index < cases.size(); ++index) {
    Predictor(cpu, problem.model)
        .roll_out({&cases[index], 1}, kStepCount, [&](size_t /*case_index*/, int step, std::span<const float> state) {
          EXPECT_LT(verify::relative_error(batched_states.at({index, step}), state),
                    verify::uses_bf16(backend(), 32) ? 1e-2 : 1e-5);
        });
    EXPECT_GT(verify::relative_error(batched_states.at({index, kStepCount}), batched_states.at({index, 0})), 0.02);
  }
}

}  // namespace
}  // namespace gnnengine::test
