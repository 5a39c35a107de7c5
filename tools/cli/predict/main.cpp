#include "model/workflows/predict_to_directory.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/workflow_advice.hpp"
#include "tools/report/report.hpp"

namespace gnnengine {
namespace {

struct Arguments {
  std::string model_path;
  std::string design_path;
  std::string designs_path;
  std::string run_path;
  std::string config_path;
  std::string output_path;
  std::string report_path;
  int step_count = 0;
  std::optional<int> member_count;
  std::optional<uint64_t> seed;
  bool overwrite = false;
  bool writes_openfoam_case = false;
  DeviceRequest device;
};

PredictionOptions make_prediction_options(const Arguments& arguments) {
  using enum PredictionOptions::InputKind;
  const auto [input_kind, input_path] = !arguments.run_path.empty() ? std::pair(runs, arguments.run_path)
                                        : !arguments.design_path.empty()
                                            ? std::pair(design, arguments.design_path)
                                            : std::pair(design_table, arguments.designs_path);
  return {.model_path = arguments.model_path,
          .input_kind = input_kind,
          .input_path = input_path,
          .output_directory = arguments.output_path,
          .config_path = arguments.config_path,
          .step_count = arguments.step_count,
          .overwrite = arguments.overwrite,
          .writes_openfoam_case = arguments.writes_openfoam_case,
          .device = arguments.device,
          .extra_output_paths = {arguments.report_path},
          .member_count = arguments.member_count,
          .seed = arguments.seed};
}

/// The HTML report, with an animation of each of the first predictions.
class PredictionReport {
 public:
  PredictionObserver make_observer(const Arguments& arguments) {
    return {.on_start =
                [this, &arguments] {
                  report_ = std::make_unique<Report>(arguments.report_path, arguments.overwrite,
                                                     "Predictions by " + arguments.model_path);
                },
            .on_frame = [this](const PredictedFrame& frame) { render_frame(frame); },
            .on_finish = [this](std::span<const Prediction> predictions) { save(predictions); }};
  }

 private:
  void render_frame(const PredictedFrame& frame) {
    if (frame.prediction_index >= animations_.size()) return;
    std::unique_ptr<RolloutAnimation>& animation = animations_[frame.prediction_index];
    if (frame.step == 0)
      animation = std::make_unique<RolloutAnimation>(frame.model, frame.design.name, frame.design.values, frame.mesh,
                                                     frame.step_count + 1);
    animation->render_frame(frame.step, frame.time, frame.mesh.view(frame.state));
  }

  void save(std::span<const Prediction> predictions) {
    if (predictions.size() > animations_.size())
      report_->add_paragraph(
          fmt::format("The first {} of {} predictions follow.", animations_.size(), predictions.size()));
    for (size_t index = 0; index < std::min(predictions.size(), animations_.size()); ++index) {
      report_->add_animation(*animations_[index]);
      for (const std::string& warning : predictions[index].warnings) report_->add_paragraph("Warning: " + warning);
    }
    report_->save();
  }

  std::unique_ptr<Report> report_;
  std::array<std::unique_ptr<RolloutAnimation>, RolloutAnimation::kMaxCountPerReport> animations_;
};

void run_predictions(const Arguments& arguments) {
  PredictionReport report;
  const std::vector<Prediction> predictions = with_flag_advice([&] {
    return predict_to_directory(make_prediction_options(arguments), make_command_callbacks(),
                                arguments.report_path.empty() ? PredictionObserver{} : report.make_observer(arguments));
  });
  for (const Prediction& prediction : predictions) {
    fmt::print("{}\n", prediction.series_path.string());
    std::vector<std::string> assignments;
    assignments.reserve(prediction.scalars.size());
    for (const auto& [name, value] : prediction.scalars) assignments.push_back(fmt::format("{}={:.5g}", name, value));
    if (!assignments.empty()) log_info("{}: {}", prediction.name, fmt::join(assignments, " "));
    for (const std::string& warning : prediction.warnings) log_info("warning: {}: {}", prediction.name, warning);
  }
}

}  // namespace
}  // namespace gnnengine

int main(int argc, char** argv) {
  gnnengine::Arguments arguments;
  return gnnengine::run_command(
      argc, argv, "gnnengine-predict",
      "Runs a rollout of a trained model, and writes DIR/<name>/<name>.pvd for ParaView.",
      "gnnengine-predict --model run/model.h5 --design my-nozzle.toml --out predictions", [&](CLI::App& app) {
        app.add_option("--model", arguments.model_path, "Model file (model.h5) from gnnengine-train")->required();
        CLI::Option_group* source = app.add_option_group("input source");
        source->add_option("--design", arguments.design_path,
                           "TOML file with a value for each parameter of the shape family");
        source->add_option("--designs", arguments.designs_path,
                           "CSV file with a name and the parameter values in each row");
        source->add_option(
            "--from", arguments.run_path,
            "Runs that supply the mesh, the boundary conditions and any initial state; or STL or OBJ files");
        source->require_option(1);
        app.add_option("--config", arguments.config_path,
                       "TOML file that overrides the model's [metrics], and its import settings for --from");
        app.add_option("--steps", arguments.step_count,
                       "Number of time steps (default: as in the longest training run)")
            ->check(CLI::Range(1, 1'000'000));
        gnnengine::add_ensemble_flags(app, arguments.member_count, arguments.seed,
                                      ", each in DIR/<name>/member-<k>, beside their mean and standard deviation");
        app.add_option("--out", arguments.output_path, "Output directory")->required()->type_name("DIR");
        app.add_flag("--openfoam", arguments.writes_openfoam_case,
                     "Also write DIR/<name> as an OpenFOAM case from which the solver can start, for --from");
        app.add_option("--report", arguments.report_path, "Output HTML report");
        app.add_flag("--overwrite", arguments.overwrite, "Overwrite existing predictions of the same name");
        gnnengine::add_device_flags(app, arguments.device);
        return [&] { gnnengine::run_predictions(arguments); };
      });
}
