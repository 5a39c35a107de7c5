// Tests Adam and Muon on each device.
#include <cmath>

#include "core/optim/adam.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

TEST_P(DeviceTest, AdamClipsGradientsDecaysOnlyMatricesAndSkipsNonFiniteSteps) {
  ParameterList list;
  const Parameter matrix = list.add({"matrix", 1, 1, 2, 0});
  const Parameter bias = list.add({"bias", 0, 1, 2, 0});
  Parameters parameters(backend(), list, make_initial_values(list, 0));
  // With epsilon = 1 the update is a function of the clipped gradient g: g / (|g| + 1).
  Adam adam(parameters, {.epsilon = 1, .weight_decay = 0.5F, .clip_norm = 5});
  adam.set_learning_rate(0.1);
  const auto loss = Buffer<kernels::Pair<double>>::zeros(backend(), 1);
  const auto step = [&](float matrix_gradient, float bias_gradient) {
    backend().upload(parameters.gradient(matrix).data, &matrix_gradient, sizeof(float));
    backend().upload(parameters.gradient(bias).data, &bias_gradient, sizeof(float));
    adam.step(loss.data());
    return parameters.values();
  };
  const NamedArrays after = step(30, -40);
  EXPECT_NEAR(after.at("matrix").values[0], 2 - 0.1 * (3.0 / 4 + 0.5 * 2), 1e-5);
  EXPECT_NEAR(after.at("bias").values[0], 2 + 0.1 * 4 / 5, 1e-5);
  EXPECT_TRUE(step(NAN, 1) == after);
  EXPECT_TRUE(step(1, INFINITY) == after);
  EXPECT_EQ(adam.state().steps, 1);
  EXPECT_EQ(adam.state().skipped_steps, 2);
}

TEST_P(DeviceTest, MuonEqualisesSingularValuesAndUpdatesWeightAverage) {
  for (const auto& [rows, cols] : {std::pair{5, 70}, {70, 40}}) {
    ParameterList list;
    const Parameter matrix = list.add({"matrix", rows, cols, 0, 0});
    Parameters parameters(backend(), list, make_initial_values(list, 0));
    Adam adam(parameters, {.averaged_fraction = 1, .muon = true});
    adam.set_learning_rate(1);
    // Five nonzero entries in distinct rows and columns, so their magnitudes are the singular values.
    std::vector<float> gradient(static_cast<size_t>(rows) * cols);
    const auto get_entry_index = [width = cols](size_t index) { return index * width + 39 - 7 * index; };
    for (size_t index = 0; index < 5; ++index)
      gradient[get_entry_index(index)] = std::pow(-0.4F, static_cast<float>(index));
    backend().upload(parameters.gradient(matrix).data, gradient.data(), gradient.size() * sizeof(float));
    const auto loss = Buffer<kernels::Pair<double>>::zeros(backend(), 1);
    for (int step = 0; step < 2; ++step) adam.step(loss.data());
    const std::vector<float> values = parameters.values().at("matrix").values;
    const std::vector<float> averages = adam.get_averaged_values().at("matrix").values;
    EXPECT_EQ(std::ranges::count(values, 0.0F), rows * cols - 5);
    for (size_t index = 0; index < 5; ++index) {
      EXPECT_NEAR(values[get_entry_index(index)] / (2 * 0.2 * std::sqrt(70)),
                  gradient[get_entry_index(index)] > 0 ? -1 : 1, 0.33);
      EXPECT_NEAR(averages[get_entry_index(index)] / values[get_entry_index(index)], 0.75, 1e-3);
    }
  }
}

TEST_P(DeviceTest, MuonMatchesNewtonSchulzInDoublePrecision) { expect_all_pass(verify::check_muon(backend())); }

}  // namespace
}  // namespace gnnengine::test
