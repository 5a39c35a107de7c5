// The operands of a backend's fused MLP kernels. Tape::mlp lowers to these kernels, and also defines the unfused
// equivalent.
#pragma once

#include <algorithm>
#include <array>

#include "core/base/matrix.hpp"

namespace gnnengine {

inline constexpr int kMaxInputs = 3;
inline constexpr int kMaxGathers = 2;
inline constexpr int kMaxGradientJobs = 16;
inline constexpr int kMaxPartialGradients = 4;

/// Selects the backend implementation of an MLP and its projections.
enum class MlpPath : uint8_t {
  tiles,  ///< A tile of rows passes through all layers on chip.
  /// Like `tiles`, but the backward kernel accumulates the gradients of layers 2 and 3 in `partial_gradients`.
  pipelined_tiles,
  layers  ///< Each layer is one matrix product over all rows, using an MlpWorkspace.
};

/// A [rows, cols] matrix of weights.
struct Weight {
  const void* packed = nullptr;  ///< In the backend's packed format.
  float* gradient = nullptr;     ///< Dense; kernels accumulate into it.
  int rows = 0;
  int cols = 0;
};

/// A bias, gain or shift vector. Both arrays are zero-padded to a multiple of 32 entries.
struct WeightVector {
  const float* values = nullptr;
  float* gradient = nullptr;
};

/// projected[i] = source @ weights[i]
struct Projection {
  Matrix source;
  int count = 0;
  std::array<Weight, kMaxGathers> weights;
  std::array<Matrix, kMaxGathers> projected;
  MlpPath path = MlpPath::tiles;
};

/// The gradient of projected[i] is the sum of `delta` over segments[i].
struct ProjectionBackward {
  /// `op.projected` receives the segment sums with deferred weight gradients or MlpPath::layers, and is absent
  /// otherwise.
  Projection op;
  Matrix delta;
  std::array<Segments, kMaxGathers> segments;
  Destination source_gradient;  ///< May be absent.
};

/// Activations that the forward pass saves so that the backward pass need not recompute them. Either all or none are
/// present. MlpPath::layers stores different values of the same shapes here, and its backward pass overwrites them.
struct SavedActivations {
  std::array<Matrix, 2> hidden;
  Matrix normalised;   ///< Only with LayerNorm.
  Matrix inverse_std;  ///< Only with LayerNorm; one f32 column.
};

///     first  = sum of inputs[i] @ first[i] + sum of gathered[i][gather_index[i]] + bias[0]
///     update = LayerNorm(act(act(first) @ second + bias[1]) @ third + bias[2])
///     output = inputs[0] + update
///     summed = reduction of output, or of update, over sorted segments
struct FusedMlp {
  int rows = 0;
  int input_count = 0;
  std::array<Matrix, kMaxInputs> inputs;
  std::array<Weight, kMaxInputs> first;
  int gather_count = 0;
  std::array<Matrix, kMaxGathers> gathered;
  std::array<const int*, kMaxGathers> gather_index{};
  Weight second;
  Weight third;
  std::array<WeightVector, 3> bias;
  WeightVector gain;  ///< Absent without LayerNorm.
  WeightVector shift;
  Activation activation = Activation::relu;
  bool residual = false;
  Segments segments;
  Reduction reduction = Reduction::sum;
  bool sum_includes_residual = true;
  SavedActivations saved;
  MlpPath path = MlpPath::tiles;

  GNN_PORTABLE int width() const { return second.cols; }
  GNN_PORTABLE bool has_norm() const { return gain.values != nullptr; }
};

/// Temporaries of one pass on MlpPath::layers. Each has as many rows as the MLP.
struct MlpWorkspace {
  static constexpr int kMatrixCount = 2;
  static constexpr int kRecomputingMatrixCount = 4;  ///< For a backward pass without saved activations.

  std::array<Matrix, kRecomputingMatrixCount> matrices;  ///< Each has max(width, outputs) columns.
  Matrix column;                                         ///< One f32 column.
};

struct MlpForward {
  FusedMlp op;
  Matrix output;  ///< May be absent, or alias `op.inputs[0]`.
  Matrix summed;  ///< May be absent.
  /// If set, only recomputes `output`, bitwise identically, from the residual and `op.saved.normalised`.
  bool rematerializes = false;
  /// Projects `output` for the gathers of the next MLP. Requires FusedTraits::projects_output.
  Projection projection = {};
  MlpWorkspace workspace = {};
};

struct MlpBackward {
  FusedMlp op;
  Matrix output_gradient;  ///< Either this or `summed_gradient` may be absent.
  Matrix summed_gradient;
  /// Each may be absent. The first may alias `output_gradient`.
  std::array<Destination, kMaxInputs> input_gradients;
  /// Gradients of the three layers' pre-activations. `deltas[0]` is present with gathers, as is each that a GradientJob
  /// reads. With SiLU, MlpPath::pipelined_tiles uses `deltas[1]` as scratch memory.
  std::array<Matrix, 3> deltas;
  std::array<Matrix, 2> hidden;  ///< The hidden activations, if GradientJobs read them.
  Matrix partial_gradients;      ///< Only with deferred weight gradients.
  MlpWorkspace workspace = {};
};

/// weight_gradient += input^T @ delta, and bias_gradient += column sums of delta.
struct GradientJob {
  Matrix input;
  Matrix delta;
  float* weight_gradient = nullptr;
  float* bias_gradient = nullptr;  ///< May be null.
};

/// Parameter gradients that a backward pass stored as f32 partial sums, in a backend-specific layout.
struct PartialGradients {
  FusedMlp op;  ///< Its matrices are not read.
  Matrix values;
};

struct MlpShape {
  int width = 0;
  int outputs = 0;
  int max_input_cols = 0;
  int max_source_cols = 0;  ///< The maximum column count of the gather sources.
  bool has_norm = false;
  int input_count = 1;
  int gather_count = 0;
  /// Whether the MLP has LayerNorm and a residual, and all its inputs and gather sources have `width` columns.
  bool is_block_update = false;
};

/// The shape of MlpBackward::partial_gradients.
struct PartialGradientShape {
  int cols = 0;
  int max_rows = 0;
  int min_mlp_rows = 1;  ///< The minimum number of MLP rows that each row except the last covers.

  int get_row_count(int mlp_rows) const { return std::clamp(ceil_div(mlp_rows, min_mlp_rows), 1, max_rows); }
};

/// The calling requirements of a backend's fused kernels.
struct FusedTraits {
  Layout layout;
  /// If set, the backward kernels always recompute the forward pass and defer parameter gradients to
  /// Backend::accumulate_weight_gradients.
  bool defers_weight_gradients = false;
  PartialGradientShape partial_gradients = {};
  bool projects_output = false;
  MlpPath path = MlpPath::tiles;
};

}  // namespace gnnengine
