#include "model/design/study.hpp"

#include "core/base/random.hpp"

namespace gnnengine {
namespace {

int compute_step_count(const StudyOptions& options, const Model& model) {
  if (!options.time) return model.trained_step_count;
  require(!model.is_steady(), "{} has no effect, as the model is steady", options.time_option_name);
  const double step_count = *options.time / model.time_step;
  require(step_count > 0.5 && step_count < 1e6 && std::abs(step_count - std::round(step_count)) < 0.02,
          "{} must be a multiple of the model's time step, {:g}; got {:g}", options.time_option_name, model.time_step,
          *options.time);
  return static_cast<int>(std::lround(step_count));
}

}  // namespace

void check_study_inputs(const Model& model, const ObjectiveMetrics& metrics, bool has_case_factory) {
  if (!model.config.geometry && !has_case_factory) throw MissingShapeFamilyError();
  if (metrics.get_metrics().empty()) throw MissingMetricsError();
}

Study::Study(const Model& model, ObjectiveMetrics metrics, StudyOptions options, Callbacks callbacks)
    : model_(model),
      metrics_(std::move(metrics)),
      options_(std::move(options)),
      callbacks_(std::move(callbacks)),
      step_count_(compute_step_count(options_, model)),
      max_step_count_(step_count_),
      table_(options_.table_path, options_.overwrite, model, metrics_.list_names(), options_.time_option_name),
      predictor_(model, make_predictor_options()) {
  check_study_inputs(model_, metrics_, static_cast<bool>(options_.make_case));
  if (options_.make_case) return;
  options_.make_case = [&model](const NamedDesign& design, auto& /*warnings*/) {
    return make_case_from_design(model, design.values);
  };
}

SimulationCase Study::make_case(const NamedDesign& design) const {
  std::map<std::string, std::string> warnings;
  return options_.make_case(design, warnings);
}

BatchPredictorOptions Study::make_predictor_options() {
  BatchPredictorOptions options = options_.predictor;
  options.member_count = options_.ensemble.member_count;
  // The predictor calls this between batches, when the device is idle.
  options.check_interrupt = [this] {
    if (callbacks_.is_cancelled()) throw StudyCancelled(table_.get_row_count());
    if (is_restart_pending()) throw RestartRequest{};
  };
  return options;
}

void Study::run_with_restarts(size_t design_count, InvalidDesignPolicy policy,
                              const std::function<void()>& run_designs) {
  require(table_.get_row_count() == 0, "{}: the study has been run already", options_.table_path);
  policy_ = policy;
  total_design_count_ = design_count;
  while (true) {
    report_progress(0);
    try {
      run_designs();
      break;
    } catch (const RestartRequest&) {
      step_count_ = max_step_count_;
      table_.restart();
    }
  }
  if (table_.get_row_count() < design_count) report_progress(design_count);
  if (!options_.time && !model_.is_steady()) {
    add_note(fmt::format("time: the metrics are those at t = {:g}, {}", get_time(),
                         active_limit_ ? fmt::format("the last step before a {} of this study {}",
                                                     active_limit_->subject, active_limit_->predicate)
                                       : "the end of the training runs"));
  }
  for (const std::string& warning : table_.summarise_warnings(get_time())) add_note("warning: " + warning);
}

void Study::limit_step_count(const DesignResult& result) {
  // While a restart is pending, later results are ignored, because their number depends on the thread count.
  if (!result.first_invalid_step || is_restart_pending()) return;
  const auto& [step, limit] = *result.first_invalid_step;
  require(step > 1, "the {} of {} {} in the first step, so it has no metrics", limit.subject, result.design.name,
          limit.predicate);
  require(!options_.time,
          "{0} {1:g}: the {2} of {3} ({4}) {5} at t = {6:g}, so its metrics are unknown; "
          "omit {0}, or specify an earlier time",
          options_.time_option_name, get_time(), limit.subject, result.design.name, format_design(result.design.values),
          limit.predicate, step * model_.time_step);
  max_step_count_ = step - 1;
  active_limit_ = limit;
}

void Study::run_pilot(size_t design_count, const std::function<NamedDesign(size_t)>& get_design) {
  constexpr size_t kPilotCount = 16;
  if (options_.time || model_.is_steady() || has_run_pilot_ || design_count < 4 * kPilotCount) return;
  // A grid's first and last design have the extreme values of all parameters.
  const auto get_pilot_design = [&](size_t index) {
    return get_design(index < 2 ? index * (design_count - 1) : derive_key(0, index) % design_count);
  };
  predict_metrics(
      predictor_, metrics_, options_.make_case, kPilotCount, step_count_, get_pilot_design,
      [&](const DesignResult& result) { limit_step_count(result); }, options_.ensemble);
  if (is_restart_pending()) throw RestartRequest{};
  has_run_pilot_ = true;
}

void Study::predict_designs(size_t design_count, const std::function<NamedDesign(size_t)>& get_design,
                            const std::function<void(const DesignResult&)>& consume_result, DesignSeeds seeds) {
  run_pilot(design_count, get_design);
  predict_metrics(
      predictor_, metrics_, options_.make_case, design_count, step_count_, get_design,
      [&](const DesignResult& result) {
        if (!options_.time || policy_ == InvalidDesignPolicy::reject) limit_step_count(result);
        if (is_restart_pending()) return;
        write_row(result);
        consume_result(result);
        report_progress(table_.get_row_count());
      },
      options_.ensemble, seeds);
  if (is_restart_pending()) throw RestartRequest{};
}

void Study::report_progress(size_t completed_count) const {
  callbacks_.report_progress(completed_count, total_design_count_, "designs");
}

void Study::add_note(std::string text) { callbacks_.log(notes_.emplace_back(std::move(text))); }

}  // namespace gnnengine
