#pragma once

#include "model/rollout/step_context.hpp"

namespace gnnengine {

/// The training loss of one time step. Its gradient follows from the operations that it records.
class LossFunction {
 public:
  virtual ~LossFunction() = default;
  /// Compares `step.predicted` with `step.target_state`, and adds the result to `step.loss` as its first term.
  virtual void record(StepContext& step) const = 0;
};

/// The weighted mean squared error, with each channel in standard deviations of its change over one step.
class MeanSquaredError final : public LossFunction {
 public:
  void record(StepContext& step) const override;
};

/// The weighted mean, over the batch items and the predicted fields, of ||prediction - target|| / ||target||. An item's
/// field is omitted if its target is zero.
class RelativeL2Error final : public LossFunction {
 public:
  /// `model` must outlive this object.
  explicit RelativeL2Error(const ModelDefinition& model) : model_(model) {}

  void record(StepContext& step) const override;

 private:
  const ModelDefinition& model_;
};

/// The fair continuous ranked probability score (CRPS) of two members, in the units of MeanSquaredError. Scores at
/// single nodes do not constrain a member's spatial structure, so a second term scores the means over each coarser
/// level's nodes, and the differences between neighbours on all levels.
class FairCrps final : public LossFunction {
 public:
  explicit FairCrps(const TrainingSettings& training)
      : multiscale_weight_(static_cast<float>(training.multiscale_weight)),
        difference_weight_(static_cast<float>(training.difference_weight)) {}

  /// The batch items must be consecutive pairs of members.
  void record(StepContext& step) const override;

 private:
  /// Returns the second term's scores at the nodes of `level`, including those of its ancestors. May be absent.
  Tensor record_structure_scores(StepContext& step, size_t level, Tensor errors) const;

  float multiscale_weight_;
  float difference_weight_;
};

/// Returns the loss that training.loss selects.
std::unique_ptr<LossFunction> make_loss_function(const ModelDefinition& model);

}  // namespace gnnengine
