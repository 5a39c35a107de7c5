#include "model/training/training_summary.hpp"

#include <algorithm>

namespace gnnengine {

namespace {

std::string describe_training(const Model& model, const TrajectoryCache& trajectories, const Trainer& trainer,
                              int rank_count) {
  const Graph graph = trajectories.get_case(0)->mesh.graph;
  return fmt::format(
      "learning {} from {} samples in {} runs, on about {} cells and {} edges; a step uses {} MiB{}{}{}",
      describe_fields(std::span(model.fields).first(model.fields.size() - model.get_patch_inputs().size())),
      trajectories.samples.size(), trajectories.runs.size(), graph.nodes, graph.edges(),
      trainer.training_step().arena_bytes() >> 20,
      rank_count > 1 ? fmt::format(" on each of {} ranks", rank_count) : "",
      trajectories.streamed_bytes() > 0 ? fmt::format(", and {} MiB are streamed", trajectories.streamed_bytes() >> 20)
                                        : "",
      model.config.features.run_values.empty()
          ? ""
          : fmt::format("; run values: {}", fmt::join(model.config.features.run_values, ", ")));
}

/// Returns the settings that differ from plain MeshGraphNets and that the config does not give, as assignments.
std::vector<std::string> list_automatic_settings(const Config& config) {
  std::vector<std::string> assignments;
  for (auto [key, old_value, value] : find_changed_settings({}, config)) {
    if (config.explicit_keys.contains(key) || key == "model.preset" ||
        (key == "model.task" && config.task != ModelTask::steady) || key == "model.run_values" ||
        key == "training.steps" ||
        !(key.starts_with("model.") || key.starts_with("training.") || key.starts_with("mesh.") ||
          key.starts_with("metrics.")))
      continue;
    std::erase(value, ' ');
    assignments.push_back(fmt::format("{}={}", key, value));
  }
  return assignments;
}

}  // namespace

void log_training_setup(const Model& model, const TrajectoryCache& trajectories, const Trainer& trainer, int rank_count,
                        const Callbacks& callbacks) {
  callbacks.log(describe_training(model, trajectories, trainer, rank_count));
  if (!model.get_patch_inputs().empty())
    callbacks.log_line("boundary values: {}", describe_fields(model.get_patch_inputs()));
  if (model.config.preset == Preset::meshgraphnets && !model.config.explicit_keys.contains("model.preset"))
    callbacks.log_line("the config sets the network's size, so model.preset is \"meshgraphnets\" instead of \"auto\"");
  const std::vector<std::string> assignments = list_automatic_settings(model.config);
  if (!assignments.empty()) callbacks.log_line("chosen from the data: {}", fmt::join(assignments, " "));
}

void log_held_out_runs(const TrajectoryCache& trajectories, const Callbacks& callbacks) {
  std::vector<std::string> names;
  std::ranges::transform(trajectories.runs, std::back_inserter(names), &Trajectory::name);
  callbacks.log_line("held out for validation: {}", fmt::join(names, ", "));
}

void log_relative_errors(const Model& model, const RolloutErrors& errors, std::string_view run_description,
                         const Callbacks& callbacks) {
  callbacks.log_line("relative error of {} {}{} on {}:", errors.rollout_count,
                     model.is_steady() ? "prediction" : "rollout", errors.rollout_count == 1 ? "" : "s",
                     run_description);
  callbacks.log_line("  {:<20}{:>12}{:>12}", "field", "model", model.is_steady() ? "mean" : "no change");
  std::vector<std::string> failed_names;
  for (size_t index = 0; index < model.fields.size(); ++index) {
    const FieldSpec& field = model.fields[index];
    if (field.role == Role::input) continue;
    const auto [error, no_change_error] = errors.relative_errors[index];
    callbacks.log_line("  {:<20}{:>12}{:>12}", field.name, format_percentage(error),
                       format_percentage(no_change_error));
    constexpr double kRoundOff = 1e-6;
    if (!(error < no_change_error) && !(error < kRoundOff)) failed_names.push_back(field.name);
  }
  if (!failed_names.empty())
    callbacks.log_line("warning: the model is no better than predicting {} for {}; train for longer or on more runs",
                       model.is_steady() ? "the mean" : "no change", fmt::join(failed_names, ", "));
}

}  // namespace gnnengine
