#include "model/training/train_model.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/train/mpi_communicator.hpp"
#include "tools/cli/train/status_printer.hpp"

namespace gnnengine {
namespace {

TrainingResult train_with_status_line(const TrainingOptions& options, const DeviceRequest& device,
                                      const Communicator& communicator) {
  StatusPrinter printer;
  TrainingCallbacks callbacks{make_command_callbacks(),
                              [&](const TrainingStatus& status) { printer.add_status(status); }};
  callbacks.log = [&printer, log = callbacks.log](const std::string& line) {
    printer.end_line();
    log(line);
  };
  const auto open_backend = [&] {
    return open_and_log_device(assign_local_device(device, communicator.get_layout()), make_device_callbacks());
  };
  return train_model(options, open_backend, callbacks, communicator);
}

void print_validation_errors(const TrainingResult& result) {
  fmt::print("one-step mean squared error on {} validation samples:\n  {:<12}{:>12}{:>12}\n",
             result.validation_sample_count, "field", "model", "no change");
  for (size_t field_index = 0; field_index < result.validation_errors.size(); ++field_index) {
    const FieldSpec& field = result.model.fields[field_index];
    const OneStepError& error = result.validation_errors[field_index];
    if (field.role != Role::input) fmt::print("  {:<12}{:>12.3e}{:>12.3e}\n", field.name, error.model, error.no_change);
  }
}

void run_training(TrainingOptions options, const DeviceRequest& device) {
  options.names = {.validation_path = "--valid",
                   .output_directory = "--out",
                   .overrides = "--set",
                   .initial_model_path = "--init",
                   .step_count = "--steps",
                   .minutes = "--minutes",
                   .seed = "--seed",
                   .checkpoint_interval = "--checkpoint-every",
                   .resume = "--resume",
                   .overwrite = "--overwrite"};
  std::unique_ptr<Communicator> communicator = open_communicator();
  const TrainingResult result = train_with_status_line(options, device, *communicator);
  // Only the root rank throws: another rank that exited early would abort the job while the root is saving.
  if (!communicator->get_layout().is_root_rank()) return;
  // Finalises MPI, which stack unwinding would skip.
  communicator.reset();
  require(result.is_finished, "interrupted; the current model is in {}, and --resume continues the training",
          result.model_path.string());
  if (!result.validation_errors.empty()) print_validation_errors(result);
  fmt::print("{}\n", result.model_path.string());
}

}  // namespace
}  // namespace gnnengine

int main(int argc, char** argv) {
  gnnengine::TrainingOptions options;
  gnnengine::DeviceRequest device;
  return gnnengine::run_command(
      argc, argv, "gnnengine-train", "Trains a MeshGraphNet on a data set, and writes DIR/model.h5.",
      "gnnengine-train --data train.h5 --valid valid.h5 --config nozzle.toml --set model.width=128 --minutes 15 --out "
      "run",
      [&](CLI::App& app) {
        app.add_option("--data", options.data_path, "Training data set")->required();
        app.add_option("--valid", options.validation_path, "Validation data set");
        app.add_option("--out", options.output_directory, "Output directory")->required()->type_name("DIR");
        app.add_option("--config", options.config_path, "TOML config file");
        app.add_option("--set", options.overrides, "Overrides one config key")
            ->type_name("KEY=VALUE")
            ->allow_extra_args(false);
        app.add_option("--init", options.initial_model_path, "Model to fine-tune; its settings become the defaults");
        auto* steps_option =
            app.add_option("--steps", options.step_count, "Number of training steps (default: training.steps)");
        steps_option->check(CLI::Range(1, gnnengine::kMaxTrainingStepCount));
        app.add_option("--minutes", options.minutes, "Training duration in minutes")->excludes(steps_option);
        app.add_option("--seed", options.seed,
                       "Random seed for the initial weights, the sample order and the noise (default: 0)");
        app.add_option("--checkpoint-every", options.checkpoint_interval,
                       "Steps between checkpoints (default: 10 minutes)")
            ->check(CLI::Range(1, gnnengine::kMaxTrainingStepCount));
        auto* resume_option =
            app.add_flag("--resume", options.resume, "Resume from the output directory's checkpoint, if there is one");
        app.add_flag("--overwrite", options.overwrite, "Overwrite the files of a previous training run")
            ->excludes(resume_option);
        gnnengine::add_device_flags(app, device);
        return [&] { gnnengine::run_training(options, device); };
      });
}
