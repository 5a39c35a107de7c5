#include "tools/cli/command.hpp"

#include <fcntl.h>
#include <hdf5.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <memory>
#include <optional>

#include "io/util/files.hpp"
#include "model/rollout/ensemble.hpp"
#include "tools/cli/progress.hpp"

namespace gnnengine {
namespace {

volatile std::sig_atomic_t signal_received = 0;
bool logging_disabled = false;

void install_signal_handlers() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { signal_received = 1; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal_number : {SIGINT, SIGTERM}) sigaction(signal_number, &action, nullptr);
  // A closing terminal may send SIGHUP twice, so its handler stays installed. Under nohup it stays ignored.
  action.sa_flags = SA_RESTART;
  struct sigaction inherited_action{};
  sigaction(SIGHUP, nullptr, &inherited_action);
  if (inherited_action.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
  // With these signals ignored, a file size limit or a closed pipe is reported as a write error.
  for (const int signal_number : {SIGXFSZ, SIGPIPE}) std::signal(signal_number, SIG_IGN);
}

/// Opens /dev/null on each closed standard descriptor, which an output file would otherwise reuse and so receive that
/// stream's text. The replacement is read-only, so writes to it fail.
void reserve_standard_descriptors() {
  int descriptor = 0;
  while (descriptor >= 0 && descriptor <= STDERR_FILENO) descriptor = open("/dev/null", O_RDONLY);
  if (descriptor >= 0) close(descriptor);
}

void flush_stdout() {
  if (std::fflush(stdout) != 0) throw Error("standard output: cannot be written ({})", get_errno_message());
  require(std::ferror(stdout) == 0, "standard output: cannot be written");
}

/// Rejects empty option values, e.g. from an unset shell variable, which would be treated as omitted options.
void reject_empty_values(const CLI::App& app) {
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_expected_min() > 0 && std::ranges::count(option->results(), "") > 0)
      throw CLI::ValidationError(option->get_name(), "the value is empty");
  }
  for (const CLI::App* subcommand : app.get_subcommands({})) reject_empty_values(*subcommand);
}

int report_failure(const char* name, std::string message, int exit_status) {
  write_to_stderr(fmt::format("{}: {}\n", name, sanitize_for_terminal(std::move(message))));
  return exit_status;
}

}  // namespace

std::string sanitize_for_terminal(std::string text) {
  std::ranges::replace_if(text, [](unsigned char character) { return character < ' '; }, ' ');
  return text;
}

void write_to_stderr(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void write_log_line(std::string text) {
  if (!logging_disabled) write_to_stderr(sanitize_for_terminal(std::move(text)) + '\n');
}

void disable_logging() { logging_disabled = true; }

bool is_interrupted() { return signal_received != 0; }

Callbacks make_command_callbacks() {
  const auto bar = std::make_shared<std::optional<ProgressBar>>();
  return {.log =
              [bar](const std::string& line) {
                if (*bar) (*bar)->clear_line();
                write_log_line(line);
              },
          .report_progress =
              [bar](size_t done_count, size_t total_count, std::string_view unit) {
                if (!*bar || !(*bar)->is_continued_by(done_count, total_count, unit))
                  bar->emplace(total_count, std::string(unit));
                if (done_count < total_count) {
                  (*bar)->set_completed_count(done_count);
                } else {
                  bar->reset();
                }
              },
          .is_cancelled = is_interrupted};
}

int run_command(int argc, char** argv, const char* name, const char* description, const char* example,
                const std::function<std::function<void()>(CLI::App&)>& define_options) {
  // HDF5's atexit handler crashes on a file whose last write failed.
  H5dont_atexit();
  reserve_standard_descriptors();
  install_signal_handlers();
  try {
    CLI::App app(description, name);
    app.footer(fmt::format("Example:\n  {}", example));
    app.set_version_flag("--version", GNNENGINE_VERSION);
    const std::function<void()> action = define_options(app);
    try {
      app.parse(argc, argv);
      reject_empty_values(app);
      action();
    } catch (const CLI::Success& request) {
      app.exit(request);
    }
    flush_stdout();
    return 0;
  } catch (const CLI::ParseError& error) {
    return report_failure(name, fmt::format("{} (see --help)", error.what()), 2);
  } catch (const OutputExists& error) {
    return report_failure(name, fmt::format("{}; choose another --out, or pass --overwrite", error.what()), 1);
  } catch (const std::bad_alloc&) {
    return report_failure(name, "out of memory", 1);
  } catch (const std::system_error& error) {
    // fmt::print throws this for a failed write, without naming the stream.
    if (std::ferror(stdout) == 0) return report_failure(name, error.what(), 1);
    return report_failure(name, fmt::format("standard output: cannot be written ({})", error.code().message()), 1);
  } catch (const std::exception& error) {
    return report_failure(name, error.what(), 1);
  }
}

void add_ensemble_flags(CLI::App& app, std::optional<int>& member_count, std::optional<uint64_t>& seed,
                        std::string_view members_help) {
  app.add_option("--members", member_count, fmt::format("Number of members of a stochastic model{}", members_help))
      ->check(CLI::Range(1, kMaxMemberCount));
  app.add_option("--seed", seed, "Random seed of the members (default: 0)");
}

void add_device_flags(CLI::App& app, DeviceRequest& request) {
  app.add_option("--device", request.name, "auto, cpu, cuda or cuda:N")->capture_default_str();
  app.add_option("--threads", request.thread_count, "CPU threads (default: all)")->check(CLI::Range(1, 1024));
  app.add_flag("--fp32", request.fp32, "On a GPU, compute in fp32 with cuBLAS instead of in bf16");
}

Callbacks make_device_callbacks() {
  return {.log = [](const std::string& line) {
    line.starts_with("warning: ") ? write_to_stderr(sanitize_for_terminal(line) + '\n') : write_log_line(line);
  }};
}

}  // namespace gnnengine
