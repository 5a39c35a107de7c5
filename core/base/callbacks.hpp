// How a long operation of the library reports to its caller, and how the caller cancels it.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "core/base/error.hpp"

namespace gnnengine {

struct Cancelled : Error {
  Cancelled() : Error("interrupted") {}
};

/// All are called on the thread that started the operation, except that `is_cancelled` must be thread-safe.
struct Callbacks {
  /// Receives one line, without a line break. A warning starts with "warning: ".
  std::function<void(const std::string& line)> log = [](const std::string& /*line*/) {};
  /// Reports that `done_count` of `total_count` items of `unit`, such as "frames", are complete.
  std::function<void(size_t done_count, size_t total_count, std::string_view unit)> report_progress =
      [](size_t /*done_count*/, size_t /*total_count*/, std::string_view /*unit*/) {};
  std::function<bool()> is_cancelled = [] { return false; };

  template <class... Args>
  void log_line(fmt::format_string<Args...> format, Args&&... args) const {
    log(fmt::format(format, std::forward<Args>(args)...));
  }
  /// Unwinding removes unfinished outputs.
  void throw_if_cancelled() const {
    if (is_cancelled()) throw Cancelled();
  }
};

}  // namespace gnnengine
