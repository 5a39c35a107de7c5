// Reverse-mode automatic differentiation. Records operations as steps of a Program; nothing executes until the program
// runs.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "core/autograd/parameters.hpp"
#include "core/graph/device_graph.hpp"
#include "core/kernels/primitives.hpp"
#include "core/runtime/program.hpp"

namespace gnnengine {

/// The parameters of three linear layers and an optional LayerNorm.
struct Mlp {
  std::vector<Parameter> first;  ///< A matrix for each input, then one for each gather.
  Parameter second;
  Parameter third;
  std::array<Parameter, 3> bias;
  Parameter gain;
  Parameter shift;
  Activation activation = Activation::relu;
};

struct MlpOperands {
  struct Gather {
    Tensor source;
    IndexMap index;
  };
  struct Sum {
    IndexMap index;
    Reduction reduction = Reduction::sum;
    bool includes_residual = true;
  };

  std::vector<Tensor> inputs;
  std::vector<Gather> gathers = {};
  bool residual = false;  ///< Adds the first input to the result.
  std::optional<Sum> sum = {};
};

struct MlpResult {
  Tensor output;
  Tensor summed;
};

/// Groups consecutive rows: by a sorted index map or, without one, into `uniform_size` rows each.
struct RowGrouping {
  std::optional<IndexMap> index = {};
  int uniform_size = 0;
};

struct TapeOptions {
  bool fuse = true;
  /// Activation checkpointing: the number of leading fused MLPs that recompute their forward pass instead of saving
  /// activations. Results are bitwise identical.
  int checkpointed_mlp_count = 0;
};

class FusedLowering;

class Tape {
 public:
  Tape(Program& program, Parameters& parameters, TapeOptions options = {})
      : program_(program), parameters_(parameters), options_(options) {}
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;

  /// Makes backward() write the gradient of `input` to the dense device array `gradient`. Call before `input` is used.
  /// The gradient is zero if nothing that is differentiated depends on `input`.
  void differentiate(Tensor input, float* gradient);
  /// Returns `x` converted to dense f32.
  Tensor dense(Tensor x) { return convert(x, {}); }
  void copy_out(Tensor x, float* destination);

  /// Returns x @ weight + bias, computed by the fused kernels if they support the shape, and then in their layout and
  /// precision. `bias` may be absent. The unfused definition is matmul() followed by add_bias().
  Tensor linear(Tensor x, Parameter weight, Parameter bias = {});
  /// The f32 reference product, which is slow on the CPU.
  Tensor matmul(Tensor x, Parameter weight);
  Tensor add_bias(Tensor x, Parameter bias);
  Tensor layer_norm(Tensor x, Parameter gain, Parameter shift);

  // Elementwise operations. They also process the padding rows of a batch, whose results must stay finite: a weight
  // gradient sums over all rows.

  Tensor add(Tensor a, Tensor b);
  Tensor subtract(Tensor a, Tensor b);
  /// An operand with one column is broadcast.
  Tensor multiply(Tensor a, Tensor b);
  /// Returns a * (1 / b). An operand with one column is broadcast.
  Tensor divide(Tensor a, Tensor b);
  /// Returns factor * x + offset.
  Tensor scale(Tensor x, float factor, float offset = 0);
  /// The derivative is 1 in [min, max], and 0 outside. The bounds may be infinite.
  Tensor clamp(Tensor x, float min, float max);
  Tensor apply(Tensor x, UnaryFunction function);
  Tensor activate(Tensor x, Activation activation);

  Tensor slice_columns(Tensor x, int first, int count);
  /// Concatenates the columns of `parts`.
  Tensor concatenate(const std::vector<Tensor>& parts);
  Tensor gather(Tensor x, const IndexMap& index);

  /// Returns one column with the sum of each row.
  Tensor row_sum(Tensor x);
  /// Returns one row with the sum or mean of each column, or 0 if `x` has no rows. Includes the padding rows of a
  /// batch; segment_sum() reduces each graph separately.
  Tensor column_sum(Tensor x, Reduction reduction);
  Tensor segment_sum(Tensor x, const IndexMap& index, Reduction reduction);
  /// An empty segment gives 0. Rows that tie for the maximum share its gradient equally.
  Tensor segment_max(Tensor x, const IndexMap& index);
  /// Returns the softmax of each column over the rows of each segment, in the shape of `x`.
  Tensor segment_softmax(Tensor x, const IndexMap& index);

  /// Returns the softmax over each row.
  Tensor row_softmax(Tensor x);
  /// Returns a^T @ b over the rows of each segment, as a block matrix: it has cols(a) rows for each segment of the
  /// capacity.
  Tensor sum_outer_products(Tensor a, Tensor b, const RowGrouping& grouping);
  /// Multiplies each row of `x` by its segment's block of `blocks`, or by that block's transpose, and adds any
  /// `addend`.
  Tensor multiply_blocks(Tensor x, Tensor blocks, const RowGrouping& grouping, bool transposes_blocks = false,
                         Tensor addend = {});

  /// Records the operation that FusedMlp defines: with the fused kernels if they support its shape, and otherwise with
  /// the primitive operations above.
  MlpResult mlp(const Mlp& mlp, const MlpOperands& operands);
  int fused_mlp_count() const { return fused_mlp_count_; }

  /// Adds a weighted mean squared error to the loss, and writes its numerator and denominator to `totals`.
  /// An absent `target` is treated as zero.
  void mean_squared_error(Tensor prediction, Tensor target, Tensor weights, kernels::Pair<double>* totals,
                          float loss_weight = 1);
  /// Like mean_squared_error(), for the weighted mean of `values` themselves.
  void weighted_mean(Tensor values, Tensor weights, kernels::Pair<double>* totals, float loss_weight = 1);
  /// Appends the steps that compute the gradient of the loss with respect to the parameters.
  void backward();
  /// Appends the steps of a vector-Jacobian product: the gradient of the sum over i of <outputs[i], cotangents[i]>,
  /// with constant cotangents. The loss is ignored. Throws if an output is not differentiable or depends on a
  /// Derivative::surrogate rule; the tape and its program are then unusable.
  void backward(std::span<const Tensor> outputs, std::span<const Tensor> cotangents);

  // The interface for defining custom operations.

  /// Whether a backward rule is the true derivative, or a substitute for training such as a straight-through estimator.
  enum class Derivative : uint8_t { exact, surrogate };

  /// The tensor that receives a contribution to a gradient.
  struct GradientTarget {
    Tensor tensor;
    bool accumulate = false;

    Destination resolve(const Program& program) const { return {program[tensor], accumulate}; }
  };

  Program& program() const { return program_; }
  /// Returns the input layout of MLPs with hidden width `width`.
  Layout get_input_layout(int width) const;
  /// Adds a step that runs the kernel returned by `make_kernel` over the rows and the stride of `out`. Does nothing if
  /// `out` is absent.
  template <class KernelFactory>
  void add_elementwise_step(std::vector<Tensor> reads, Tensor out, KernelFactory make_kernel) {
    if (!out) return;
    program_.add({std::move(reads), {out}, [&p = program_, out, make_kernel] {
                    p.backend().for_each(p[out].rows, p[out].stride, make_kernel(p));
                  }});
  }
  void copy(Tensor source, GradientTarget destination);
  /// Makes backward() call `propagate` with the gradient of `out`, if the loss depends on `out`.
  void on_backward(Tensor out, std::function<void(Tensor)> propagate, Derivative derivative = Derivative::exact);
  bool is_differentiable(Tensor x) const { return gradients_.contains(x.id); }
  /// The result is absent if `x` needs no gradient.
  GradientTarget get_gradient_target(Tensor x);

 private:
  friend class FusedLowering;

  struct PendingJob {
    Tensor input;
    Tensor delta;
    float* weight_gradient;
    float* bias_gradient;
  };

  struct PendingPartials {
    FusedMlp op;
    Tensor values;
    const Extent* rows;
  };

  int cols(Tensor x) const { return program_[x].cols; }
  /// Throws unless `a` and `b` have the same extent and column count.
  void check_same_shape(const char* operation, Tensor a, Tensor b) const;
  /// Like check_same_shape(), but accepts an operand with one column.
  void check_broadcastable(const char* operation, Tensor a, Tensor b) const;
  void check_index_rows(const char* operation, Tensor x, const IndexMap& index) const;
  Tensor convert(Tensor x, Layout layout);
  /// Returns `x` in its own type, with the row padding that the attention kernels need.
  Tensor pad_rows(Tensor x);
  int count_segments(Tensor x, const RowGrouping& grouping) const;
  void add_softmax_step(Tensor x, Tensor gradient, GradientTarget out);
  void add_segment_product_step(SegmentProduct::Kind kind, Tensor a, Tensor b, const RowGrouping& grouping,
                                GradientTarget out, Tensor addend = {});
  Tensor record_scalar_map(Tensor x, const kernels::ScalarMap& map);
  MlpResult record_unfused_mlp(const Mlp& mlp, const MlpOperands& operands);
  MlpShape get_checked_shape(const Mlp& mlp, const MlpOperands& operands) const;

  template <class KernelFactory>
  void add_column_sum_step(std::vector<Tensor> reads, Tensor shape_source, Parameter parameter,
                           KernelFactory make_kernel);
  /// Like add_elementwise_step(), but over the segments of `index`.
  template <class KernelFactory>
  void add_segment_step(const IndexMap& index, std::vector<Tensor> reads, Tensor out, KernelFactory make_kernel);
  /// Adds the column sums of the f32 tensor `gradient` to the gradient of `bias`.
  void add_bias_gradient_step(Tensor gradient, Parameter bias);
  /// `x` must be dense.
  void add_zero_step(Tensor x);

  void mark_differentiable(Tensor x) { gradients_.try_emplace(x.id); }
  Tensor find_gradient(Tensor x) const { return is_differentiable(x) ? gradients_.at(x.id) : Tensor{}; }

  /// Returns the tensor to read in the backward pass: `x`, or a recomputed copy so that `x` need not be saved.
  Tensor rematerialize_tensor(Tensor x);

  void defer_weight_gradients(std::vector<PendingJob> jobs, const PendingPartials& partials);
  void flush_weight_gradients();

  Program& program_;
  Parameters& parameters_;
  TapeOptions options_;
  std::map<int, Tensor> gradients_;
  std::map<std::tuple<int, Type, int>, Tensor> conversions_;
  std::vector<std::function<void()>> backward_steps_;
  std::map<int, std::function<Tensor()>> rematerializers_;
  std::vector<PendingJob> pending_jobs_;
  std::vector<PendingPartials> pending_partials_;
  int fused_mlp_count_ = 0;
  bool is_vector_jacobian_product_ = false;
  /// Maps a tensor id to the MLP that produces it, if that MLP can fuse a projection of its output and has none yet.
  std::map<int, FusedLowering*> projection_producers_;
};

}  // namespace gnnengine
