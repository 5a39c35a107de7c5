#pragma once

#include <vtkNew.h>
#include <vtkStringOutputWindow.h>

#include <string_view>

namespace gnnengine::vtk {

inline constexpr std::string_view kCorruptFileMessage = "corrupt, truncated or not a VTK file";

/// Captures VTK's log messages during its lifetime. VTK's readers and writers report errors only as log messages.
class MessageCollector {
 public:
  MessageCollector();
  MessageCollector(const MessageCollector&) = delete;
  MessageCollector& operator=(const MessageCollector&) = delete;
  ~MessageCollector();

  /// If VTK logged a message, throws an Error with `description` and the first message.
  void throw_if_logged(std::string_view description) const;

 private:
  vtkNew<vtkStringOutputWindow> window_;
};

}  // namespace gnnengine::vtk
