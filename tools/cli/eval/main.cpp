#include "io/hdf5/output_check.hpp"
#include "model/data/model_factory.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/eval/output.hpp"
#include "tools/report/eval_report.hpp"

namespace gnnengine {
namespace {

struct Arguments {
  std::string model_path;
  std::string data_path;
  std::string baseline_path;
  std::string config_path;
  std::string report_path;
  std::optional<int> member_count;
  std::optional<uint64_t> seed;
  bool overwrite = false;
  bool json = false;
  DeviceRequest device;
};

void evaluate_and_print(const Arguments& arguments) {
  check_output_paths({arguments.report_path},
                     {arguments.model_path, arguments.data_path, arguments.baseline_path, arguments.config_path});
  Model model = load_model(arguments.model_path);
  apply_metric_settings(model.config, arguments.config_path);
  const EnsembleOptions ensemble = with_error_context(arguments.model_path, [&] {
    return resolve_ensemble_options(model, arguments.member_count, arguments.seed, kDefaultMemberCount);
  });
  const DataSet data = open_model_data(model, arguments.data_path);
  const auto baseline =
      arguments.baseline_path.empty() ? std::nullopt : std::optional(open_model_data(model, arguments.baseline_path));
  std::optional<Report> report;
  if (!arguments.report_path.empty())
    report.emplace(arguments.report_path, arguments.overwrite,
                   fmt::format("{} on {}", arguments.model_path, arguments.data_path));
  const std::unique_ptr<Backend> backend = open_and_log_device(arguments.device, make_device_callbacks());
  // Threads render into existing animations while others are appended, so the vector must not reallocate.
  const int shown_member_count = std::min(ensemble.member_count, 2);
  const size_t max_animation_count = report ? RolloutAnimation::kMaxCountPerReport : 0;
  std::vector<RolloutAnimation> animations;
  animations.reserve(max_animation_count);
  std::vector<RolloutAnimation*> animation_by_member(data.runs().size() * shown_member_count);
  EvaluationOptions options{make_metric_sets(model), baseline ? &*baseline : nullptr, arguments.device.thread_count};
  options.ensemble = ensemble;
  options.on_run_start = [&](size_t run_index, const ModelMesh& mesh) {
    const RunInfo& run = data.runs()[run_index];
    for (int member = 0; member < shown_member_count; ++member) {
      const size_t index = run_index * shown_member_count + member;
      if (index >= max_animation_count) return;
      animation_by_member[index] = &animations.emplace_back(model, run.name, run.design, mesh,
                                                            std::max<size_t>(run.times.size() - 1, 1), member);
    }
  };
  options.on_member_frame = [&](size_t run_index, size_t frame_index, double time, int member, const FieldView& rollout,
                                const FieldView& ground_truth) {
    if (member >= shown_member_count) return;
    if (RolloutAnimation* animation = animation_by_member[run_index * shown_member_count + member])
      animation->render_frame(frame_index, time, rollout, &ground_truth);
  };
  const EvaluationSummary summary = summarise_evaluation(
      model, options.metric_sets, evaluate_model(*backend, model, data, options, make_command_callbacks()),
      ensemble.member_count);
  if (report) write_eval_report(*report, summary, animations);
  if (arguments.json) return print_json(summary);
  print_tables(summary);
}

}  // namespace
}  // namespace gnnengine

int main(int argc, char** argv) {
  gnnengine::Arguments arguments;
  return gnnengine::run_command(
      argc, argv, "gnnengine-eval", "Measures a model's one-step and rollout errors by field, time and run.",
      "gnnengine-eval --model run/model.h5 --data test.h5 --baseline train.h5", [&](CLI::App& app) {
        app.add_option("--model", arguments.model_path, "Model file (model.h5) from gnnengine-train")->required();
        app.add_option("--data", arguments.data_path, "Data set to evaluate the model on")->required();
        app.add_option("--baseline", arguments.baseline_path,
                       "Data set whose mean trajectory is a baseline (default: the other runs of --data)");
        app.add_option("--config", arguments.config_path, "TOML file that overrides the model's [metrics]");
        gnnengine::add_ensemble_flags(app, arguments.member_count, arguments.seed, " (default: 8)");
        app.add_option("--report", arguments.report_path, "Output HTML report");
        app.add_flag("--overwrite", arguments.overwrite, "Overwrite an existing report");
        app.add_flag("--json", arguments.json, "Print JSON instead of tables");
        gnnengine::add_device_flags(app, arguments.device);
        return [&] { gnnengine::evaluate_and_print(arguments); };
      });
}
