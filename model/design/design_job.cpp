#include "model/design/design_job.hpp"

#include "core/base/random.hpp"
#include "model/data/input_ranges.hpp"
#include "model/geometry/parametric_geometry.hpp"

namespace gnnengine {
namespace {

class DesignJob final : public RolloutJob {
 public:
  DesignJob(const Model& model, const ObjectiveMetrics& metrics, const CaseFactory& make_case, NamedDesign design,
            int step_count, EnsembleOptions ensemble, const std::function<void(const DesignResult&)>& consume_result)
      : model_(model),
        metrics_(metrics),
        make_case_(make_case),
        result_{std::move(design), std::vector<double>(metrics.get_metrics().size(), NAN)},
        step_count_(step_count),
        ensemble_(ensemble),
        consume_result_(consume_result) {}

  std::optional<SimulationCase> build_case() override {
    const Design& design = result_.design.values;
    result_.extrapolated_values = find_extrapolated_values(model_, design);
    try {
      SimulationCase simulation_case = make_case_(result_.design, result_.extrapolated_values);
      result_.confidence = estimate_confidence(model_, simulation_case);
      return simulation_case;
    } catch (const Error& error) {
      result_.error_message = error.what();
      return std::nullopt;
    }
  }

  void consume_state(const SimulationCase& simulation_case, int step, std::span<const float> state) override {
    if (result_.first_invalid_step) return;
    if (!measurer_) measurer_.emplace(metrics_, model_, result_.design.values, simulation_case.mesh);
    const auto view_member = [&](int member) {
      return simulation_case.mesh.view(EnsembleState{state, ensemble_.member_count}.get_member(member));
    };
    for (int member = 0; member < ensemble_.member_count; ++member) {
      if (std::optional<ValidityLimit> limit = measurer_->find_exceeded_limit(view_member(member))) {
        result_.first_invalid_step = InvalidStep{step, std::move(*limit)};
        return;
      }
    }
    if (step < step_count_) return;
    if (!is_finite_state(state)) {
      result_.error_message = "the prediction is not finite";
      return;
    }
    for (int member = 0; member < ensemble_.member_count; ++member)
      result_.members.push_back({measurer_->measure(view_member(member))});
    result_.metrics = metrics_.summarise_members(result_.members);
  }

  EnsembleOptions get_ensemble_options() const override { return ensemble_; }
  void finish() override { consume_result_(result_); }

 private:
  const Model& model_;
  const ObjectiveMetrics& metrics_;
  const CaseFactory& make_case_;
  DesignResult result_;
  int step_count_;
  EnsembleOptions ensemble_;
  const std::function<void(const DesignResult&)>& consume_result_;
  std::optional<ObjectiveMeasurer> measurer_;
};

}  // namespace

void predict_metrics(BatchPredictor& predictor, const ObjectiveMetrics& metrics, const CaseFactory& make_case,
                     size_t design_count, int step_count, const std::function<NamedDesign(size_t)>& get_design,
                     const std::function<void(const DesignResult&)>& consume_result, const EnsembleOptions& ensemble,
                     DesignSeeds seeds) {
  // Every step is checked, because a state can appear valid after an earlier one has exceeded a validity limit.
  predictor.run_jobs(design_count, {1, step_count}, [&](size_t index) {
    const uint64_t seed = seeds == DesignSeeds::equal ? ensemble.seed : derive_key(~ensemble.seed, index);
    return std::make_unique<DesignJob>(predictor.get_model(), metrics, make_case, get_design(index), step_count,
                                       EnsembleOptions{ensemble.member_count, seed}, consume_result);
  });
}

}  // namespace gnnengine
