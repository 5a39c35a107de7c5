#include "model/design/local_search.hpp"

#include <nlopt.hpp>
#include <span>

namespace gnnengine {

LocalSearch::LocalSearch(LocalProblem problem)
    : problem_(std::move(problem)), thread_([this](const std::stop_token& stop_token) {
        std::exception_ptr error;
        try {
          run_cobyla(stop_token);
        } catch (...) {
          error = std::current_exception();
        }
        const std::scoped_lock lock(mutex_);
        error_ = error;
        has_ended_ = true;
        state_changed_.notify_all();
      }) {}

std::optional<std::vector<double>> LocalSearch::wait_for_point() {
  if (evaluation_count_ == problem_.max_evaluations) return std::nullopt;
  std::unique_lock lock(mutex_);
  state_changed_.wait(lock, [&] { return has_ended_ || (!point_.empty() && scores_.empty()); });
  if (error_) std::rethrow_exception(error_);
  return has_ended_ ? std::nullopt : std::optional(point_);
}

void LocalSearch::submit_scores(std::vector<double> scores) {
  ++evaluation_count_;
  const std::scoped_lock lock(mutex_);
  scores_ = std::move(scores);
  state_changed_.notify_all();
}

double LocalSearch::wait_for_score(const std::vector<double>& point, size_t score_index,
                                   const std::stop_token& stop_token) {
  std::unique_lock lock(mutex_);
  // NLopt evaluates the objective and each constraint in separate calls.
  if (point != point_) {
    point_ = point;
    scores_.clear();
    state_changed_.notify_all();
  }
  if (!state_changed_.wait(lock, stop_token, [&] { return !scores_.empty(); })) throw nlopt::forced_stop();
  return scores_[score_index];
}

void LocalSearch::run_cobyla(const std::stop_token& stop_token) {
  struct Callback {
    LocalSearch* search;
    size_t score_index;
    const std::stop_token* stop_token;
  };
  const nlopt::vfunc score_function = [](const std::vector<double>& point, std::vector<double>& /*gradient*/,
                                         void* data) {
    const Callback& callback = *static_cast<Callback*>(data);
    return callback.search->wait_for_score(point, callback.score_index, *callback.stop_token);
  };
  std::vector<Callback> callbacks;
  callbacks.reserve(problem_.score_count);
  for (size_t index = 0; index < problem_.score_count; ++index) callbacks.push_back({this, index, &stop_token});
  nlopt::opt cobyla(nlopt::LN_COBYLA, problem_.initial_point.size());
  cobyla.set_lower_bounds(0);
  cobyla.set_upper_bounds(1);
  cobyla.set_initial_step(0.15);
  cobyla.set_xtol_abs(1e-3);
  cobyla.set_maxeval(static_cast<int>(problem_.max_evaluations));
  cobyla.set_min_objective(score_function, callbacks.data());
  for (Callback& callback : std::span(callbacks).subspan(1))
    cobyla.add_inequality_constraint(score_function, &callback);
  // COBYLA's linear models converge much faster to a root than to the minimum of a squared residual.
  if (problem_.targets_zero) cobyla.add_equality_constraint(score_function, callbacks.data());
  try {
    std::vector<double> point = problem_.initial_point;
    double minimum = 0;
    cobyla.optimize(point, minimum);
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): forced stop, or no further progress.
  }
}

}  // namespace gnnengine
