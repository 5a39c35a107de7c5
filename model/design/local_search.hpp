// NLopt's COBYLA behind an ask-and-tell interface, so that the points of several searches can be evaluated together.
#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace gnnengine {

/// An optimisation problem on the unit cube. Score 0 is the objective; the others are constraints (score <= 0).
struct LocalProblem {
  std::vector<double> initial_point;
  size_t score_count = 1;
  size_t max_evaluations = 0;
  bool targets_zero = false;  ///< Drive the objective to zero instead of minimising it.
};

/// NLopt calls the objective synchronously and cannot be suspended, so each search runs on a thread that blocks until
/// the scores are submitted.
class LocalSearch {
 public:
  explicit LocalSearch(LocalProblem problem);

  /// Returns the next point to evaluate, or std::nullopt if the search has ended.
  std::optional<std::vector<double>> wait_for_point();
  /// Supplies the scores of the point that wait_for_point returned.
  void submit_scores(std::vector<double> scores);
  /// Returns an upper bound, which includes the point whose scores are pending.
  size_t get_remaining_evaluations() const { return problem_.max_evaluations - evaluation_count_; }

 private:
  void run_cobyla(const std::stop_token& stop_token);
  double wait_for_score(const std::vector<double>& point, size_t score_index, const std::stop_token& stop_token);

  LocalProblem problem_;
  size_t evaluation_count_ = 0;

  std::mutex mutex_;
  std::condition_variable_any state_changed_;
  std::vector<double> point_;
  std::vector<double> scores_;  ///< Scores of `point_`. Empty until submitted.
  bool has_ended_ = false;
  std::exception_ptr error_;

  std::jthread thread_;  ///< Declared last, so that it is stopped and joined first.
};

}  // namespace gnnengine
