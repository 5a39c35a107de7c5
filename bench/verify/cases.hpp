// Test cases for each tape operation on edge-case graphs, shared by the backend parity and finite-difference checks.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/autograd/tape.hpp"

namespace gnnengine::verify {

struct NamedGraph {
  std::string name;
  Graph graph;
};

/// Returns graphs with no edges, one row, isolated nodes, high-degree nodes, and sizes that are no tile multiple.
std::vector<NamedGraph> make_edge_case_graphs(uint64_t seed);

struct OpCase {
  enum class Rows : uint8_t { nodes, edges };
  struct Input {
    Rows rows;
    int cols;
  };

  std::string name;
  std::vector<Input> inputs;
  ParameterList parameters;
  std::function<std::vector<Tensor>(Tape&, const DeviceGraph&, const std::vector<Tensor>&)> record;
  int mlp_width = 0;  ///< 0 for the operations that never use the fused kernels.
};

std::vector<OpCase> make_primitive_cases();
/// Encoder, decoder, edge and node MLPs, covering each activation, reduction and message type.
std::vector<OpCase> make_mlp_cases(int width);
/// Further variants of a processor block's MLPs: shared inputs and weights, no aggregation, pooling, and aggregation of
/// updates.
std::vector<OpCase> make_block_update_cases(int width);
/// MLPs of width 32 with wider inputs, gather sources or outputs, alone and after an MLP without wide operands.
std::vector<OpCase> make_wide_operand_cases();

/// Returns random values for the inputs and parameters of `op`, by name.
NamedArrays make_random_values(const OpCase& op, const Graph& graph, uint64_t seed);

struct Evaluation {
  double loss = 0;  ///< Sum of the outputs' weighted mean squared errors against fixed random targets.
  NamedArrays outputs;
  NamedArrays gradients;  ///< Keyed by input or parameter name.
  bool is_fused = false;
};

Evaluation evaluate_case(Backend& backend, const OpCase& op, const Graph& graph, const NamedArrays& values,
                         TapeOptions options = {});

}  // namespace gnnengine::verify
