#include "model/rollout/loss_function.hpp"
#include "model/data/ensemble_kernels.hpp"

namespace gnnengine {
namespace {

Tensor record_normalised_errors(StepContext& step) {
  const Tensor values = step.predicted;
  const kernels::Channel* channels = step.batch.channels();
  const Tensor output = step.create_state_tensor();
  step.tape.add_elementwise_step(
      {values, step.target_state}, output, [=, target_state = step.target_state](const Program& program) {
        return kernels::StateError{channels, program[values], program[target_state], {program[output]}};
      });
  step.tape.on_backward(output, [=, &tape = step.tape](Tensor gradient) {
    const Tape::GradientTarget gradient_target = tape.get_gradient_target(values);
    tape.add_elementwise_step({gradient}, gradient_target.tensor, [=](const Program& program) {
      return kernels::StateError{channels, program[gradient], {}, gradient_target.resolve(program)};
    });
  });
  return output;
}

Tensor record_pair_scores(StepContext& step, size_t level, Tensor errors) {
  Tape& tape = step.tape;
  Program& program = tape.program();
  const auto make_pairs = [=, &program, &batch = step.batch] {
    return kernels::PairedErrors{batch.graph().rows(batch.schema().levels[level].nodes), program[errors]};
  };
  const Tensor scores = program.create_temporary_like(errors);
  program.add({{errors}, {scores}, [=, &program] {
                 program.backend().for_each(program[scores].rows, 1, kernels::PairScore{make_pairs(), program[scores]});
               }});
  tape.on_backward(scores, [=, &tape, &program](Tensor gradient) {
    const Tape::GradientTarget target = tape.get_gradient_target(errors);
    program.add({{errors, gradient}, {target.tensor}, [=, &program] {
                   program.backend().for_each(
                       program[gradient].rows, 1,
                       kernels::PairScoreGradient{make_pairs(), program[gradient], target.resolve(program)});
                 }});
  });
  return scores;
}

}  // namespace

void MeanSquaredError::record(StepContext& step) const {
  step.loss->add(record_normalised_errors(step), step.tables[step.batch.schema().loss_weights], 1);
}

void FairCrps::record(StepContext& step) const {
  const Tensor errors = record_normalised_errors(step);
  const Tensor weights = step.tables[step.batch.schema().loss_weights];
  step.loss->add_mean(record_pair_scores(step, 0, errors), weights);
  if (const Tensor scores = record_structure_scores(step, 0, errors)) step.loss->add_mean(scores, weights);
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is the level count.
Tensor FairCrps::record_structure_scores(StepContext& step, size_t level, Tensor errors) const {
  Tape& tape = step.tape;
  const GraphSchema::Level& schema = step.batch.schema().levels[level];
  const std::vector<IndexMap> index_maps = step.batch.graph().index_maps();
  Tensor sum;
  const auto add_scores = [&](Tensor scores, float weight) {
    if (weight != 1) scores = tape.scale(scores, weight);
    sum = sum ? tape.add(sum, scores) : scores;
  };
  for (size_t side = 1; side < schema.side_neighbours.size() && difference_weight_ > 0; side += 2) {
    const Tensor differences = tape.subtract(tape.gather(errors, index_maps[schema.side_neighbours[side]]), errors);
    add_scores(record_pair_scores(step, level, differences), difference_weight_);
  }
  if (level > 0 && multiscale_weight_ > 0) add_scores(record_pair_scores(step, level, errors), multiscale_weight_);
  if (schema.parents < 0 || multiscale_weight_ == 0) return sum;
  const IndexMap& parents = index_maps[schema.parents];
  add_scores(tape.gather(record_structure_scores(step, level + 1, tape.segment_sum(errors, parents, Reduction::mean)),
                         parents),
             1);
  return sum;
}

void RelativeL2Error::record(StepContext& step) const {
  Tape& tape = step.tape;
  const GraphSchema& schema = step.batch.schema();
  const RowGrouping item_nodes{step.batch.graph().index_maps()[schema.levels[0].items]};
  const Tensor differences = tape.subtract(step.predicted, step.target_state);
  std::vector<Tensor> roots;
  std::vector<Tensor> field_weights;
  int end_channel = 0;
  for (const FieldSpec& field : model_.fields) {
    const int first_channel = std::exchange(end_channel, end_channel + field.components);
    if (!is_predicted(field.role)) continue;
    const Tensor weights = tape.slice_columns(step.tables[schema.loss_weights], first_channel, 1);
    const auto sum_squares = [&](Tensor values) {
      return tape.sum_outer_products(weights, tape.row_sum(tape.apply(values, UnaryFunction::square)), item_nodes);
    };
    std::vector<Tensor> targets;
    targets.reserve(field.components);
    for (int component = 0; component < field.components; ++component) {
      targets.push_back(tape.scale(tape.slice_columns(step.target_state, first_channel + component, 1), 1,
                                   static_cast<float>(field.get_offset(component))));
    }
    constexpr float kMinSum = 1e-30F;
    const Tensor target_sums = sum_squares(tape.concatenate(targets));
    const Tensor mask = tape.clamp(tape.scale(tape.clamp(target_sums, 0, 1), 1 / kMinSum), 0, 1);
    const Tensor ratios = tape.divide(sum_squares(tape.slice_columns(differences, first_channel, field.components)),
                                      tape.add(target_sums, tape.scale(mask, -1, 1)));
    // The loss squares its values. The offset keeps the derivative finite at zero.
    roots.push_back(tape.apply(tape.apply(tape.scale(ratios, 1, 1e-14F), UnaryFunction::sqrt), UnaryFunction::sqrt));
    field_weights.push_back(tape.scale(mask, static_cast<float>(model_.config.training.get_loss_weight(field))));
  }
  step.loss->add(tape.concatenate(roots), tape.concatenate(field_weights), 1);
}

std::unique_ptr<LossFunction> make_loss_function(const ModelDefinition& model) {
  if (model.config.training.loss == LossKind::relative_l2) return std::make_unique<RelativeL2Error>(model);
  if (model.config.training.loss == LossKind::crps) return std::make_unique<FairCrps>(model.config.training);
  return std::make_unique<MeanSquaredError>();
}

}  // namespace gnnengine
