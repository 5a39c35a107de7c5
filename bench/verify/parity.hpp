// Parity files: the inputs and reference results of PhysicsNeMo's MeshGraphNet.
#pragma once

#include <filesystem>

#include "core/autograd/parameters.hpp"
#include "core/graph/device_graph.hpp"
#include "model/spec/network_config.hpp"

namespace gnnengine::verify {

struct NetworkResults {
  std::vector<float> output;
  NamedArrays gradients;
  std::vector<float> adam_losses;  ///< The loss before each Adam step.
};

/// A parity file, converted to the engine's parameter names and layouts, with the edges sorted by receiver.
struct ParityFile {
  explicit ParityFile(const std::filesystem::path& path);

  NetworkResults run(Backend& backend, size_t adam_step_count) const;

  NetworkConfig network_config;
  Graph graph;
  std::vector<float> node_features;
  std::vector<float> edge_features;
  std::vector<float> target;
  NamedArrays weights;
  NetworkResults expected;
};

}  // namespace gnnengine::verify
