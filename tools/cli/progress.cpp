#include "tools/cli/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "tools/cli/command.hpp"

namespace gnnengine {
namespace {

/// Formats `seconds` as H:MM:SS, e.g. 1:02:03.
std::string format_duration(double seconds) {
  const auto total_seconds = static_cast<int64_t>(std::clamp(seconds + 0.5, 0.0, 1e12));
  return fmt::format("{}:{:02}:{:02}", total_seconds / 3600, total_seconds / 60 % 60, total_seconds % 60);
}

}  // namespace

StatusLine::StatusLine(double terminal_period_seconds)
    : terminal_period_seconds_(terminal_period_seconds), is_terminal_(isatty(STDERR_FILENO) != 0) {}

bool StatusLine::is_due(double elapsed_seconds) const {
  return elapsed_seconds - last_print_seconds_ >=
         (is_terminal_ ? terminal_period_seconds_ : std::clamp(elapsed_seconds / 4, 5.0, 60.0));
}

void StatusLine::print(std::string_view text, double elapsed_seconds, double remaining_seconds) {
  last_print_seconds_ = elapsed_seconds;
  is_open_ = is_terminal_;
  write_to_stderr(fmt::format("{}{}{} left{}", is_terminal_ ? "\r" : "", text, format_duration(remaining_seconds),
                              is_terminal_ ? "\033[K" : "\n"));
}

void StatusLine::clear() {
  if (std::exchange(is_open_, false)) write_to_stderr("\r\033[K");
}

void StatusLine::end() {
  if (std::exchange(is_open_, false)) write_to_stderr("\n");
}

void ProgressBar::set_completed_count(size_t completed_count) {
  constexpr size_t kBarWidth = 30;
  completed_count_ = std::min(completed_count, total_count_);
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_time_).count();
  if (completed_count_ == 0 || !line_.is_due(seconds)) return;
  line_.print(fmt::format("[{:<{}}] {}/{} {}, ", std::string(kBarWidth * completed_count_ / total_count_, '#'),
                          kBarWidth, completed_count_, total_count_, unit_),
              seconds,
              seconds * static_cast<double>(total_count_ - completed_count_) / static_cast<double>(completed_count_));
}

}  // namespace gnnengine
