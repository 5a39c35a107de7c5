#pragma once

#include "core/autograd/tape.hpp"

namespace gnnengine {

struct MlpInput {
  const char* name;
  int cols;
};

/// Adds the parameters of three-layer MLPs to a list.
class MlpBuilder {
 public:
  MlpBuilder(ParameterList& parameters, Activation activation) : parameters_(parameters), activation_(activation) {}

  ParameterList& parameters() const { return parameters_; }
  /// `inputs` lists the direct inputs and then the gathered ones.
  Mlp declare(const std::string& name, const std::vector<MlpInput>& inputs, int width, int output_count,
              bool has_layer_norm) const;
  /// An MLP with `width` outputs and a LayerNorm.
  Mlp declare(const std::string& name, const std::vector<MlpInput>& inputs, int width) const {
    return declare(name, inputs, width, width, true);
  }

 private:
  ParameterList& parameters_;
  Activation activation_;
};

}  // namespace gnnengine
