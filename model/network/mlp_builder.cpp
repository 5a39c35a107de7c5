#include "model/network/mlp_builder.hpp"

#include <cmath>

namespace gnnengine {

// Each layer is initialised uniformly within +/- 1 / sqrt(fan_in), as in PyTorch, so that published hyperparameters
// apply.
Mlp MlpBuilder::declare(const std::string& name, const std::vector<MlpInput>& inputs, int width, int output_count,
                        bool has_layer_norm) const {
  const auto add_parameter = [&](std::string_view suffix, int rows, int cols, int fan_in) {
    const float half_range = 1 / std::sqrt(static_cast<float>(fan_in));
    return parameters_.add({fmt::format("{}.{}", name, suffix), rows, cols, 0, half_range});
  };
  int input_count = 0;
  for (const MlpInput& input : inputs) input_count += input.cols;
  Mlp mlp;
  for (const MlpInput& input : inputs)
    mlp.first.push_back(add_parameter(fmt::format("first.{}", input.name), input.cols, width, input_count));
  mlp.second = add_parameter("second.weight", width, width, width);
  mlp.third = add_parameter("third.weight", width, output_count, width);
  mlp.bias = {add_parameter("first.bias", 0, width, input_count), add_parameter("second.bias", 0, width, width),
              add_parameter("third.bias", 0, output_count, width)};
  if (has_layer_norm) {
    mlp.gain = parameters_.add({name + ".norm.gain", 0, output_count, 1, 0});
    mlp.shift = parameters_.add({name + ".norm.shift", 0, output_count, 0, 0});
  }
  mlp.activation = activation_;
  return mlp;
}

}  // namespace gnnengine
