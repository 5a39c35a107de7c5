// The MLP operation: its definition in primitive operations, and its lowering to a backend's fused kernels.
#include <algorithm>
#include <memory>

#include "core/autograd/tape.hpp"

namespace gnnengine {
namespace {

template <size_t N>
std::array<Matrix, N> resolve_tensors(const Program& program, const std::array<Tensor, N>& tensors) {
  std::array<Matrix, N> matrices;
  std::ranges::transform(tensors, matrices.begin(), [&](Tensor tensor) { return program[tensor]; });
  return matrices;
}

template <class... TensorLists>
std::vector<Tensor> concatenate(const TensorLists&... lists) {
  std::vector<Tensor> tensors;
  (tensors.insert(tensors.end(), lists.begin(), lists.end()), ...);
  return tensors;
}

/// A FusedMlp whose matrices are unresolved tensors.
struct MlpCall {
  FusedMlp op;
  std::array<Tensor, kMaxInputs> inputs;
  std::array<Tensor, kMaxGathers> gathered;
  std::array<Tensor, 4> saved;

  FusedMlp resolve(const Program& program) const {
    FusedMlp bound = op;
    bound.inputs = resolve_tensors(program, inputs);
    bound.gathered = resolve_tensors(program, gathered);
    bound.rows = bound.inputs[0].rows;
    bound.saved = {{program[saved[0]], program[saved[1]]}, program[saved[2]], program[saved[3]]};
    return bound;
  }
};

/// An MlpWorkspace whose matrices are unresolved tensors.
struct WorkspaceTensors {
  std::array<Tensor, MlpWorkspace::kRecomputingMatrixCount> matrices;
  std::array<Tensor, 1> column;

  MlpWorkspace resolve(const Program& program) const {
    return {resolve_tensors(program, matrices), program[column[0]]};
  }
};

/// The gathers from one source, which are projected together so that it is read once.
struct ProjectionCall {
  Tensor original;
  Tensor source;  ///< The tensor that the current pass reads: `original`, or its rematerialised copy.
  int first_gather = 0;
  Projection op = {};
  std::array<Segments, kMaxGathers> segments = {};

  Projection resolve(const Program& program, const std::array<Tensor, kMaxGathers>& projected) const {
    Projection bound = op;
    bound.source = program[source];
    bound.projected = resolve_tensors(program, projected);
    return bound;
  }
};

struct OutputProjection {
  ProjectionCall call;
  std::array<Tensor, kMaxGathers> rows;
};

}  // namespace

class FusedLowering {
 public:
  FusedLowering(Tape& tape, const Mlp& mlp, const MlpOperands& operands, const FusedTraits& traits)
      : tape_(tape),
        program_(tape.program_),
        traits_(traits),
        rows_(program_.extent(operands.inputs[0])),
        is_checkpointed_(tape.fused_mlp_count_++ < tape.options_.checkpointed_mlp_count) {
    const Parameters& parameters = tape.parameters_;
    FusedMlp& op = call_.op;
    for (const Tensor input : operands.inputs) {
      call_.inputs[op.input_count] = tape.convert(input, traits.layout);
      op.first[op.input_count] = parameters.weight(mlp.first[op.input_count]);
      ++op.input_count;
    }
    for (const auto& [source, index] : operands.gathers) {
      if (op.gather_count == 0 || source != operands.gathers[op.gather_count - 1].source) {
        const Tensor converted = tape.convert(source, traits.layout);
        projections_.push_back({converted, converted, op.gather_count});
      }
      ProjectionCall& projection = projections_.back();
      projection.op.path = traits.path;
      projection.segments[projection.op.count] = index.segments;
      projection.op.weights[projection.op.count++] = parameters.weight(mlp.first[op.input_count + op.gather_count]);
      op.gather_index[op.gather_count++] = index.segments.row_to_segment;
    }
    op.second = parameters.weight(mlp.second);
    op.third = parameters.weight(mlp.third);
    std::ranges::transform(mlp.bias, op.bias.begin(), [&](Parameter bias) { return parameters.vector(bias); });
    op.gain = parameters.vector(mlp.gain);
    op.shift = parameters.vector(mlp.shift);
    op.activation = mlp.activation;
    op.residual = operands.residual;
    op.path = traits.path;
    result_.output = create_row_tensor(op.third.cols);
    if (operands.sum) {
      op.segments = operands.sum->index.segments;
      op.reduction = operands.sum->reduction;
      op.sum_includes_residual = operands.sum->includes_residual;
      result_.summed = program_.create_temporary(*operands.sum->index.targets, op.third.cols, traits.layout);
    }
  }

  MlpResult forward() {
    project(true);
    if (!traits_.defers_weight_gradients && !is_checkpointed_) {
      call_.saved = {create_row_tensor(call_.op.width()), create_row_tensor(call_.op.width())};
      if (call_.op.has_norm()) {
        call_.saved[2] = create_row_tensor(call_.op.third.cols);
        call_.saved[3] = program_.create_temporary(rows_, 1);
      }
    }
    forward_step_ = program_.step_count();
    if (traits_.projects_output) tape_.projection_producers_[result_.output.id] = this;
    const WorkspaceTensors workspace = create_workspace(MlpWorkspace::kMatrixCount);
    const auto run = [&p = program_, call = call_, result = result_, output_projection = output_projection_,
                      workspace] {
      p.backend().mlp_forward({call.resolve(p), p[result.output], p[result.summed], false,
                               output_projection->call.resolve(p, output_projection->rows), workspace.resolve(p)});
    };
    program_.add({.reads = concatenate(call_.inputs, call_.gathered),
                  .writes = concatenate(workspace.matrices, workspace.column),
                  .run = run,
                  .optional_writes = concatenate(call_.saved, std::array{result_.output, result_.summed}),
                  .in_place = {result_.output, call_.op.residual ? call_.inputs[0] : Tensor{}}});
    // Every second output in a chain of residual MLPs can be recomputed cheaply from the saved activations.
    if (call_.saved[2] && !(call_.op.residual && tape_.rematerializers_.contains(call_.inputs[0].id))) {
      tape_.rematerializers_[result_.output.id] = [this] { return rematerialize_output(); };
    }
    return result_;
  }

  void backward() {
    const Tensor output_gradient = tape_.find_gradient(result_.output);
    const Tensor summed_gradient = tape_.find_gradient(result_.summed);
    if (!output_gradient && !summed_gradient) return;
    if (call_.saved[0]) call_.gathered = {};
    for (ProjectionCall& projection : projections_) projection.source = tape_.rematerialize_tensor(projection.original);
    if (is_checkpointed_) project(false);

    const FusedMlp& op = call_.op;
    std::array<Tape::GradientTarget, kMaxInputs> targets;
    std::array<Tensor, kMaxInputs> input_gradients;
    // The std::min suppresses a false out-of-bounds warning in GCC 15.
    for (int index = 0; index < std::min<int>(op.input_count, kMaxInputs); ++index) {
      targets[index] = tape_.get_gradient_target(call_.inputs[index]);
      input_gradients[index] = targets[index].tensor;
      call_.inputs[index] = tape_.rematerialize_tensor(call_.inputs[index]);
    }
    std::array<Tensor, 3> deltas;
    std::array<Tensor, 2> hidden;
    Tensor partials;
    const bool defers_all_layers = traits_.defers_weight_gradients && traits_.path != MlpPath::pipelined_tiles;
    if (op.gather_count > 0 || traits_.defers_weight_gradients) deltas[0] = create_row_tensor(op.width());
    if (defers_all_layers) {
      deltas = {deltas[0], create_row_tensor(op.width()), create_row_tensor(op.third.cols)};
      hidden = {create_row_tensor(op.width()), create_row_tensor(op.width())};
    } else if (traits_.path == MlpPath::pipelined_tiles && op.activation == Activation::silu) {
      deltas[1] = create_row_tensor(op.width());
    }
    if (traits_.defers_weight_gradients) {
      const PartialGradientShape& shape = traits_.partial_gradients;
      partials = program_.create_temporary(program_.get_fixed_extent(shape.get_row_count(rows_.capacity)), shape.cols);
    }
    const WorkspaceTensors workspace =
        create_workspace(call_.saved[0] ? MlpWorkspace::kMatrixCount : MlpWorkspace::kRecomputingMatrixCount);
    const auto run = [=, &p = program_, call = call_] {
      p.backend().mlp_backward({call.resolve(p),
                                p[output_gradient],
                                p[summed_gradient],
                                {targets[0].resolve(p), targets[1].resolve(p), targets[2].resolve(p)},
                                resolve_tensors(p, deltas),
                                resolve_tensors(p, hidden),
                                p[partials],
                                workspace.resolve(p)});
    };
    program_.add(
        {.reads = concatenate(call_.inputs, call_.gathered, call_.saved, std::array{output_gradient, summed_gradient}),
         .writes =
             concatenate(input_gradients, deltas, hidden, std::array{partials}, workspace.matrices, workspace.column),
         .run = run,
         .in_place = {input_gradients[0], op.residual ? output_gradient : Tensor{}}});

    std::vector<Tape::PendingJob> jobs;
    for (const ProjectionCall& projection : projections_) project_backward(projection, deltas[0], jobs);
    if (!traits_.defers_weight_gradients) return;
    for (int index = 0; index < op.input_count; ++index) {
      jobs.push_back(
          {call_.inputs[index], deltas[0], op.first[index].gradient, index == 0 ? op.bias[0].gradient : nullptr});
    }
    if (defers_all_layers) {
      jobs.push_back({hidden[0], deltas[1], op.second.gradient, op.bias[1].gradient});
      jobs.push_back({hidden[1], deltas[2], op.third.gradient, op.bias[2].gradient});
    }
    tape_.defer_weight_gradients(std::move(jobs), {op, partials, &rows_});
  }

 private:
  Tensor create_row_tensor(int cols) { return program_.create_temporary(rows_, cols, traits_.layout); }

  WorkspaceTensors create_workspace(int matrix_count) {
    WorkspaceTensors workspace;
    if (traits_.path != MlpPath::layers) return workspace;
    for (Tensor& matrix : std::span(workspace.matrices).first(matrix_count)) {
      matrix = create_row_tensor(std::max(call_.op.width(), call_.op.third.cols));
    }
    workspace.column = {program_.create_temporary(rows_, 1)};
    return workspace;
  }

  Tensor rematerialize_output() {
    if (rematerialized_output_) return rematerialized_output_;
    rematerialized_output_ = program_.create_temporary_like(result_.output);
    program_.add({{call_.saved[2], call_.op.residual ? call_.inputs[0] : Tensor{}},
                  {rematerialized_output_},
                  [&p = program_, call = call_, out = rematerialized_output_] {
                    p.backend().mlp_forward({.op = call.resolve(p), .output = p[out], .rematerializes = true});
                  }});
    return rematerialized_output_;
  }

  std::array<Tensor, kMaxGathers> create_projected_tensors(const ProjectionCall& projection) {
    std::array<Tensor, kMaxGathers> rows;
    for (int index = 0; index < projection.op.count; ++index) {
      rows[index] = program_.create_temporary(program_.extent(projection.source), call_.op.width(), traits_.layout);
    }
    return rows;
  }

  /// Fuses `projection` into this MLP's forward step if their widths match. Returns whether it did.
  bool try_fuse_projection(const ProjectionCall& projection, const std::array<Tensor, kMaxGathers>& rows) {
    const bool has_same_stride = program_[rows[0]].stride == round_up(call_.op.width(), traits_.layout.column_multiple);
    if (projection.op.weights[0].cols != call_.op.width() || !has_same_stride) return false;
    tape_.projection_producers_.erase(result_.output.id);
    *output_projection_ = {projection, rows};
    for (const Tensor tensor : concatenate(rows, std::array{result_.output})) program_.add_write(forward_step_, tensor);
    return true;
  }

  void project(bool is_forward_pass) {
    for (const ProjectionCall& projection : projections_) {
      const auto rows = create_projected_tensors(projection);
      std::copy_n(rows.begin(), projection.op.count, &call_.gathered[projection.first_gather]);
      const auto producer = tape_.projection_producers_.find(projection.source.id);
      if (is_forward_pass && producer != tape_.projection_producers_.end() &&
          producer->second->try_fuse_projection(projection, rows))
        continue;
      program_.add({{projection.source}, concatenate(rows), [=, &p = program_] {
                      p.backend().project(projection.resolve(p, rows));
                    }});
    }
  }

  void project_backward(const ProjectionCall& projection, Tensor delta, std::vector<Tape::PendingJob>& jobs) {
    std::array<Tensor, kMaxGathers> sums;
    if (traits_.defers_weight_gradients || traits_.path == MlpPath::layers) sums = create_projected_tensors(projection);
    if (traits_.defers_weight_gradients) {
      for (int index = 0; index < projection.op.count; ++index) {
        jobs.push_back({projection.source, sums[index], projection.op.weights[index].gradient, nullptr});
      }
    }
    const Tape::GradientTarget target = tape_.get_gradient_target(projection.original);
    program_.add({{projection.source, delta}, concatenate(sums, std::array{target.tensor}), [=, &p = program_] {
                    p.backend().project_backward(
                        {projection.resolve(p, sums), p[delta], projection.segments, target.resolve(p)});
                  }});
  }

  Tape& tape_;
  Program& program_;
  FusedTraits traits_;
  const Extent& rows_;
  bool is_checkpointed_;
  MlpCall call_;
  std::vector<ProjectionCall> projections_;
  MlpResult result_;
  Tensor rematerialized_output_;
  size_t forward_step_ = 0;
  /// Shared with the forward step, which is created before any later MLP gathers this output.
  std::shared_ptr<OutputProjection> output_projection_ = std::make_shared<OutputProjection>();
};

Tensor Tape::rematerialize_tensor(Tensor x) {
  return rematerializers_.contains(x.id) ? rematerializers_.at(x.id)() : x;
}

MlpResult Tape::record_unfused_mlp(const Mlp& mlp, const MlpOperands& operands) {
  Tensor activations;
  auto weight = mlp.first.begin();
  const auto add_term = [&](Tensor term) { activations = activations ? add(activations, term) : term; };
  for (const Tensor input : operands.inputs) add_term(matmul(input, *weight++));
  for (const auto& [source, index] : operands.gathers) add_term(gather(matmul(source, *weight++), index));
  activations = activate(add_bias(activations, mlp.bias[0]), mlp.activation);
  activations = activate(add_bias(matmul(activations, mlp.second), mlp.bias[1]), mlp.activation);
  activations = add_bias(matmul(activations, mlp.third), mlp.bias[2]);
  const Tensor update = mlp.gain ? layer_norm(activations, mlp.gain, mlp.shift) : activations;
  const Tensor output = operands.residual ? add(operands.inputs[0], update) : update;
  if (!operands.sum) return {output, {}};
  const auto& [index, reduction, includes_residual] = *operands.sum;
  return {output, segment_sum(includes_residual ? output : update, index, reduction)};
}

MlpShape Tape::get_checked_shape(const Mlp& mlp, const MlpOperands& operands) const {
  require(!operands.inputs.empty() && mlp.first.size() == operands.inputs.size() + operands.gathers.size(),
          "mlp: {} inputs and {} gathers do not match {} first-layer matrices", operands.inputs.size(),
          operands.gathers.size(), mlp.first.size());
  MlpShape shape{.width = parameters_.spec(mlp.second).cols,
                 .outputs = parameters_.spec(mlp.third).cols,
                 .has_norm = static_cast<bool>(mlp.gain),
                 .input_count = static_cast<int>(operands.inputs.size()),
                 .gather_count = static_cast<int>(operands.gathers.size()),
                 .is_block_update = mlp.gain && operands.residual};
  const Extent* rows = &program_.extent(operands.inputs[0]);
  auto weight = mlp.first.begin();
  const auto check_term = [&](Tensor term, bool rows_match, int& max_cols) {
    const ParameterSpec& spec = parameters_.spec(*weight++);
    require(rows_match && cols(term) == spec.rows && spec.cols == shape.width,
            "mlp: shape mismatch: operand is {} x {}, parameter '{}' is {} x {}, and the MLP has {} rows",
            program_[term].rows, cols(term), spec.name, spec.rows, spec.cols, rows->rows);
    max_cols = std::max(max_cols, spec.rows);
    shape.is_block_update = shape.is_block_update && spec.rows == shape.width;
  };
  for (const Tensor input : operands.inputs) check_term(input, &program_.extent(input) == rows, shape.max_input_cols);
  for (const auto& [source, index] : operands.gathers) {
    check_term(source, index.rows == rows && index.targets == &program_.extent(source), shape.max_source_cols);
  }
  require(!operands.residual || cols(operands.inputs[0]) == shape.outputs,
          "mlp: shape mismatch: the residual has {} columns, but the output has {}", cols(operands.inputs[0]),
          shape.outputs);
  require(!operands.sum || operands.sum->index.rows == rows,
          "mlp: sum.index.rows is not the extent of the inputs ({} rows)", rows->rows);
  return shape;
}

MlpResult Tape::mlp(const Mlp& mlp, const MlpOperands& operands) {
  const auto traits = program_.backend().get_fused_traits(get_checked_shape(mlp, operands));
  const bool is_sorted = !operands.sum || operands.sum->index.segments.order == nullptr;
  if (!options_.fuse || !traits || !is_sorted || operands.inputs.size() > kMaxInputs ||
      operands.gathers.size() > kMaxGathers) {
    return record_unfused_mlp(mlp, operands);
  }
  const auto lowering = std::make_shared<FusedLowering>(*this, mlp, operands, *traits);
  const MlpResult result = lowering->forward();
  mark_differentiable(result.output);
  if (result.summed) mark_differentiable(result.summed);
  backward_steps_.emplace_back([lowering] { lowering->backward(); });
  return result;
}

/// Jobs are batched, because each launch has the fixed cost of one reduction of partial sums. They are flushed after an
/// MLP with gathers, which ends a block's backward pass, while the block's deltas are still in the cache.
void Tape::defer_weight_gradients(std::vector<PendingJob> jobs, const PendingPartials& partials) {
  const bool has_duplicate_weight = std::ranges::any_of(jobs, [&](const PendingJob& job) {
    return std::ranges::count(pending_jobs_, job.weight_gradient, &PendingJob::weight_gradient) > 0;
  });
  if (has_duplicate_weight || pending_jobs_.size() + jobs.size() > kMaxGradientJobs) flush_weight_gradients();
  pending_jobs_.insert(pending_jobs_.end(), jobs.begin(), jobs.end());
  pending_partials_.push_back(partials);
  const bool ends_block = partials.op.gather_count > 0 && pending_partials_.size() > 1;
  if (ends_block || pending_partials_.size() == kMaxPartialGradients) flush_weight_gradients();
}

void Tape::flush_weight_gradients() {
  if (pending_jobs_.empty()) return;
  std::vector<Tensor> reads;
  for (const PendingJob& job : pending_jobs_) reads.insert(reads.end(), {job.input, job.delta});
  for (const PendingPartials& partials : pending_partials_) reads.push_back(partials.values);
  const auto run = [&p = program_, pending_jobs = std::exchange(pending_jobs_, {}),
                    pending_partials = std::exchange(pending_partials_, {})] {
    std::array<GradientJob, kMaxGradientJobs> jobs;
    std::ranges::transform(pending_jobs, jobs.begin(), [&](const PendingJob& job) {
      return GradientJob{p[job.input], p[job.delta], job.weight_gradient, job.bias_gradient};
    });
    std::array<PartialGradients, kMaxPartialGradients> partials;
    std::ranges::transform(pending_partials, partials.begin(), [&](const PendingPartials& pending) {
      PartialGradients bound{pending.op, p[pending.values]};
      bound.op.rows = pending.rows->rows;
      return bound;
    });
    p.backend().accumulate_weight_gradients({jobs.data(), pending_jobs.size()},
                                            {partials.data(), pending_partials.size()});
  };
  program_.add({std::move(reads), {}, run});
}

}  // namespace gnnengine
