#include "model/design/optimiser.hpp"

#include <list>

#include "model/design/local_search.hpp"

namespace gnnengine {
namespace {

struct Trial {
  std::vector<double> unit_point;
  DesignResult result;
  std::vector<double> scores;  ///< From OptimisationProblem::compute_scores.

  bool is_finite() const {
    return std::ranges::all_of(scores, [](double score) { return std::isfinite(score); });
  }
};

/// Samples the design space with a Latin hypercube, then runs COBYLA from the best samples.
class MultiStartSearch {
 public:
  MultiStartSearch(Study& study, const DesignSpace& space, OptimisationProblem& problem, size_t max_evaluations)
      : study_(study), space_(space), problem_(problem), max_evaluations_(max_evaluations) {}

  /// Discards the trials of an earlier call.
  void run(uint64_t seed) {
    trials_.clear();
    trial_indices_.clear();
    score_scales_.clear();
    evaluate_points(space_.sample_latin_hypercube(max_evaluations_ / 3 + 1, seed));
    std::vector<Trial> start_trials = trials_;
    std::erase_if(start_trials, std::not_fn(&Trial::is_finite));
    if (start_trials.empty()) return;
    for (size_t index = 0; index < start_trials[0].scores.size(); ++index) {
      const auto [min_trial, max_trial] =
          std::ranges::minmax_element(start_trials, {}, [&](const Trial& trial) { return trial.scores[index]; });
      score_scales_.push_back(std::max(max_trial->scores[index] - min_trial->scores[index], 1e-30));
    }
    std::ranges::sort(start_trials, {}, [&](const Trial& trial) { return compute_merit(trial); });
    run_local_searches(start_trials);
  }

  std::span<const Trial> trials() const { return trials_; }
  /// Returns the feasible trial with the lowest cost, or null if there is none.
  const Trial* find_best_trial() const {
    const Trial* best_trial = nullptr;
    for (const Trial& trial : trials_) {
      const bool is_feasible = trial.is_finite() && std::ranges::all_of(std::span(trial.scores).subspan(1),
                                                                        [](double score) { return score <= 0; });
      if (is_feasible && (best_trial == nullptr || compute_cost(trial) < compute_cost(*best_trial)))
        best_trial = &trial;
    }
    return best_trial;
  }

 private:
  double compute_cost(const Trial& trial) const {
    return problem_.targets_zero() ? std::abs(trial.scores[0]) : trial.scores[0];
  }

  double compute_merit(const Trial& trial) const {
    constexpr double kPenaltyWeight = 3;
    double sum = compute_cost(trial) / score_scales_[0];
    for (size_t index = 1; index < score_scales_.size(); ++index)
      sum += kPenaltyWeight * std::max(trial.scores[index], 0.0) / score_scales_[index];
    return sum;
  }

  void evaluate_points(const std::vector<std::vector<double>>& points) {
    const size_t first_trial_index = trials_.size();
    study_.predict_designs(
        points.size(),
        [&](size_t index) {
          return NamedDesign{
              fmt::format("trial-{}", first_trial_index + index + 1), space_.make_design(points[index]), {}};
        },
        [&](const DesignResult& result) {
          Trial trial{points[trials_.size() - first_trial_index], result, problem_.compute_scores(result)};
          trial_indices_.emplace(trial.unit_point, trials_.size());
          trials_.push_back(std::move(trial));
        });
  }

  std::vector<double> scale_scores(const Trial& trial) const {
    // COBYLA approaches a constraint boundary from either side, so the constraints are tightened by a margin.
    constexpr double kConstraintMargin = 1e-3;
    constexpr double kInvalidDesignScore = 1e3;
    std::vector<double> scores(score_scales_.size(), kInvalidDesignScore);
    for (size_t formula_index = 0; trial.is_finite() && formula_index < scores.size(); ++formula_index)
      scores[formula_index] =
          trial.scores[formula_index] / score_scales_[formula_index] + (formula_index > 0 ? kConstraintMargin : 0);
    return scores;
  }

  /// Supplies `search` with cached scores. Returns the first point that is not cached, or std::nullopt if the search
  /// has ended.
  std::optional<std::vector<double>> find_next_point(LocalSearch& search) const {
    while (true) {
      std::optional<std::vector<double>> point = search.wait_for_point();
      const auto cached = point ? trial_indices_.find(*point) : trial_indices_.end();
      if (cached == trial_indices_.end()) return point;
      search.submit_scores(scale_scores(trials_[cached->second]));
    }
  }

  /// Runs a local search from each of `start_trials`, and evaluates one point per active search in each batch. A search
  /// uses only the evaluations that earlier searches cannot use, so the trials equal those of sequential execution.
  void run_local_searches(std::span<const Trial> start_trials) {
    constexpr size_t kEvaluationsPerDimension = 12;
    constexpr size_t kMaxBatchSize = 64;
    const size_t evaluations_per_search = kEvaluationsPerDimension * (space_.dimensions().size() + 1);
    std::list<LocalSearch> searches;
    while (true) {
      std::vector<std::vector<double>> points;
      size_t committed_count = trials_.size();
      for (auto search = searches.begin(); committed_count < max_evaluations_ && points.size() < kMaxBatchSize;) {
        if (search == searches.end()) {
          if (start_trials.empty()) break;
          search = searches.emplace(search, LocalProblem{start_trials[0].unit_point, score_scales_.size(),
                                                         evaluations_per_search, problem_.targets_zero()});
          start_trials = start_trials.subspan(1);
        }
        std::optional<std::vector<double>> point = find_next_point(*search);
        if (!point) {
          search = searches.erase(search);
          continue;
        }
        if (std::ranges::count(points, *point) == 0) points.push_back(std::move(*point));
        committed_count += search->get_remaining_evaluations();
        ++search;
      }
      if (points.empty()) return;
      evaluate_points(points);
    }
  }

  Study& study_;
  const DesignSpace& space_;
  OptimisationProblem& problem_;
  size_t max_evaluations_;
  std::vector<double> score_scales_;
  std::vector<Trial> trials_;
  std::map<std::vector<double>, size_t> trial_indices_;  ///< Index into `trials_` by point.
};

/// Describes each varied parameter of `trial` that lies within 1% of its range from a bound.
std::vector<std::string> list_active_bounds(const DesignSpace& space, const Trial& trial) {
  constexpr double kTolerance = 0.01;
  std::vector<std::string> bounds;
  for (size_t index = 0; index < trial.unit_point.size(); ++index) {
    const Dimension& dimension = space.dimensions()[index];
    if (trial.unit_point[index] < kTolerance)
      bounds.push_back(fmt::format("{} at its lower bound {:g}", dimension.name, dimension.min_value));
    if (trial.unit_point[index] > 1 - kTolerance)
      bounds.push_back(fmt::format("{} at its upper bound {:g}", dimension.name, dimension.max_value));
  }
  return bounds;
}

}  // namespace

OptimisationResult optimise_design(Study& study, const DesignSpace& space, OptimisationProblem& problem,
                                   const OptimiserOptions& options) {
  if (space.dimensions().empty()) throw NoFreeDimensionError();
  require(options.max_evaluation_count > 0, "max_evaluation_count must be positive");
  MultiStartSearch search(study, space, problem, options.max_evaluation_count);
  study.run_with_restarts(options.max_evaluation_count, Study::InvalidDesignPolicy::reject,
                          [&] { search.run(options.seed); });
  const Trial* best_trial = search.find_best_trial();
  if (best_trial == nullptr)
    throw Error("none of the {} designs in {} has valid metrics and satisfies the constraints", search.trials().size(),
                study.get_table_path());
  OptimisationResult result{best_trial->result, search.trials().size(), ResultSubsample(search.trials().size())};
  for (const Trial& trial : search.trials()) result.trials.add(trial.result);
  result.best.design.name = "best";
  study.write_row(result.best);
  for (const auto& [name, message] : result.best.extrapolated_values) study.add_note("warning: best: " + message);
  if (const std::vector<std::string> bounds = list_active_bounds(space, *best_trial); !bounds.empty()) {
    study.add_note(fmt::format("the best design has active bounds, so a better design may lie outside them: {}",
                               fmt::join(bounds, ", ")));
  }
  return result;
}

OptimisationResult select_best_design(Study& study, const DesignSequence& candidates, OptimisationProblem& problem) {
  const OptimisationResult empty_result{{}, candidates.design_count, ResultSubsample(candidates.design_count)};
  OptimisationResult result = empty_result;
  double best_score = HUGE_VAL;
  const auto add_candidate = [&](const DesignResult& candidate) {
    result.trials.add(candidate);
    const std::vector<double> scores = problem.compute_scores(candidate);
    const double score = problem.targets_zero() ? std::abs(scores[0]) : scores[0];
    if (!(score < best_score) ||
        !std::ranges::all_of(std::span(scores).subspan(1), [](double value) { return value <= 0; }))
      return;
    best_score = score;
    result.best = candidate;
  };
  study.run_with_restarts(candidates.design_count, Study::InvalidDesignPolicy::reject, [&] {
    result = empty_result;
    best_score = HUGE_VAL;
    study.predict_designs(candidates.design_count, candidates.get_design, add_candidate);
  });
  require(best_score < HUGE_VAL, "none of the {} designs in {} has valid metrics and satisfies the constraints",
          candidates.design_count, study.get_table_path());
  for (const auto& [name, message] : result.best.extrapolated_values)
    study.add_note(fmt::format("warning: {}: {}", result.best.design.name, message));
  return result;
}

}  // namespace gnnengine
