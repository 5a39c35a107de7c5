#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace gnnengine {

/// A line on standard error that ends with the remaining time. It is updated in place on a terminal, and otherwise
/// printed as periodic log lines.
class StatusLine {
 public:
  /// `terminal_period_seconds` is the minimum time between updates on a terminal.
  explicit StatusLine(double terminal_period_seconds);
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { clear(); }

  /// `elapsed_seconds` is the time since the start of the operation.
  bool is_due(double elapsed_seconds) const;
  void print(std::string_view text, double elapsed_seconds, double remaining_seconds);
  /// These erase the line from a terminal, or terminate it with a newline, so that another line can be printed.
  void clear();
  void end();

 private:
  double terminal_period_seconds_;
  bool is_terminal_;
  bool is_open_ = false;
  double last_print_seconds_ = 0;
};

class ProgressBar {
 public:
  ProgressBar(size_t total_count, std::string unit) : total_count_(total_count), unit_(std::move(unit)) {}

  void advance(size_t item_count = 1) { set_completed_count(completed_count_ + item_count); }
  void set_completed_count(size_t completed_count);
  /// Returns whether the arguments describe the same operation, at the same or a later item.
  bool is_continued_by(size_t completed_count, size_t total_count, std::string_view unit) const {
    return completed_count >= completed_count_ && total_count == total_count_ && unit == unit_;
  }
  /// Clears the bar, so that a line can be printed.
  void clear_line() { line_.clear(); }

 private:
  size_t total_count_;
  std::string unit_;
  size_t completed_count_ = 0;
  std::chrono::steady_clock::time_point start_time_ = std::chrono::steady_clock::now();
  StatusLine line_{0.1};
};

}  // namespace gnnengine
