#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <stdexcept>
#include <utility>

namespace gnnengine {

/// An exception whose message is reported to the user as one line.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}

  void prepend_context(std::string_view context) {
    std::runtime_error::operator=(std::runtime_error(fmt::format("{}: {}", context, what())));
  }
};

/// A device error that is not caused by invalid input.
struct DeviceFault : Error {
  using Error::Error;
};

struct HostOutOfMemory : DeviceFault {
  using DeviceFault::DeviceFault;
};

template <class... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) throw Error(format, std::forward<Args>(args)...);
}

/// Calls `function`, and prefixes the message of any Error that it throws with `context` (usually a file name).
/// The exception keeps its type.
template <class Function>
auto with_error_context(std::string_view context, Function&& function) {
  try {
    return std::forward<Function>(function)();
  } catch (Error& error) {
    error.prepend_context(context);
    throw;
  }
}

}  // namespace gnnengine
