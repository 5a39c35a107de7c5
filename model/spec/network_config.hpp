#pragma once

#include <array>
#include <string_view>
#include <vector>

#include <string>
#include "core/base/matrix.hpp"

namespace gnnengine {

/// The messages that a node aggregates: edge latents after the residual connection (PhysicsNeMo), or the edge MLP's
/// updates (DeepMind).
enum class MessageSource : uint8_t { edges, updates };

/// The valid values of model.block. Defined with the block registry, in model/network/processor_block.cpp.
std::vector<std::string_view> list_processor_block_names();

inline constexpr int kMaxFourierOctaveCount = 20;
inline constexpr std::string_view kAttentionBlockName = "attention";
inline constexpr std::array<std::string_view, 2> kActivationNames{"relu", "silu"};
inline constexpr std::array<std::string_view, 2> kReductionNames{"sum", "mean"};
inline constexpr std::array<std::string_view, 2> kMessageNames{"edges", "updates"};

struct NetworkConfig {
  int node_input_count = 0;
  int edge_input_count = 0;
  int output_count = 0;
  int width = 64;
  int block_count = 10;
  Activation activation = Activation::relu;
  Reduction aggregation = Reduction::sum;
  MessageSource messages = MessageSource::edges;
  std::string block = "edges";  ///< The name of a ProcessorBlockType.
  std::vector<int> coarse_widths = {};
  std::vector<int> coarse_block_counts = {};
  bool wall_edges = false;
  bool shape_embedding = false;
  bool clock = false;
  bool forget_gate = false;         ///< Adds an output for each channel.
  int constraint_output_count = 0;  ///< The last outputs, which belong to the step constraints.
  int dimensions = 2;
  int global_feature_count = 0;   ///< Inputs with one value per simulation case.
  bool global_values = false;     ///< The global features include the run values and the patch means.
  int attention_block_count = 0;  ///< Further blocks on the coarsest level.
  int slice_count = 32;
  int fourier_octave_count = 0;
  bool is_surface = false;
  int noise_input_count = 0;  ///< Random inputs of each node of the levels with has_noise().

  bool is_stochastic() const { return noise_input_count > 0; }
  /// Noise on the finest of several levels would let the network satisfy a pointwise score with incoherent speckle.
  bool has_noise(int level) const { return is_stochastic() && (level > 0 || level_count() == 1); }
  int level_count() const { return 1 + static_cast<int>(coarse_widths.size()); }
  int get_level_width(int level) const { return level == 0 ? width : coarse_widths[level - 1]; }
  int get_level_block_count(int level) const { return level == 0 ? block_count : coarse_block_counts[level - 1]; }
  bool has_attention(int level) const {
    return (block == kAttentionBlockName && get_level_block_count(level) > 0) ||
           (level + 1 == level_count() && attention_block_count > 0);
  }
  int channel_count() const { return (output_count - constraint_output_count) / (forget_gate ? 2 : 1); }
  /// Number of features per node of a mesh level: position, fluid fraction, refinement level and offset in the parent.
  int get_level_input_count() const { return 2 * dimensions + 3; }
};

}  // namespace gnnengine
