// Code shared by all commands: options, device selection, signal handling, logging and error reporting.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>

#include "core/base/callbacks.hpp"
#include "core/base/error.hpp"
#include "model/device/device.hpp"

namespace gnnengine {

/// Replaces control characters with spaces, so that user input cannot inject newlines or terminal escape sequences.
std::string sanitize_for_terminal(std::string text);

/// Ignores write errors, so that a closed terminal or a full log disk does not abort the command.
void write_to_stderr(std::string_view text);
void write_log_line(std::string text);
void disable_logging();

/// Writes one formatted line to standard error, unless logging is disabled.
template <class... Args>
void log_info(fmt::format_string<Args...> format, Args&&... args) {
  write_log_line(fmt::format(format, std::forward<Args>(args)...));
}

/// Runs a command and returns its exit status. An exception is reported as one line on standard error. `define_options`
/// registers the options and returns the function to run after parsing.
int run_command(int argc, char** argv, const char* name, const char* description, const char* example,
                const std::function<std::function<void()>(CLI::App&)>& define_options);

void add_device_flags(CLI::App& app, DeviceRequest& request);
/// `members_help` completes the help text of --members.
void add_ensemble_flags(CLI::App& app, std::optional<int>& member_count, std::optional<uint64_t>& seed,
                        std::string_view members_help);
/// Returns the callbacks for open_and_log_device. Every rank prints warnings, because each has a different GPU.
Callbacks make_device_callbacks();

/// Returns whether SIGINT, SIGTERM or SIGHUP was received. A second SIGINT or SIGTERM terminates the process.
bool is_interrupted();
/// Throws after a signal. Stack unwinding removes incomplete output.
inline void throw_if_interrupted() { require(!is_interrupted(), "interrupted"); }

/// Returns callbacks that log with log_info, cancel after a signal and draw a progress bar. The bar is cleared before a
/// log line, when the last item is complete and when the last copy of the callbacks is destroyed.
Callbacks make_command_callbacks();

}  // namespace gnnengine
