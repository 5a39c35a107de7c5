#include "io/vtk/messages.hpp"

#include <vtkLogger.h>

#include <algorithm>
#include <string>

#include "core/base/error.hpp"

namespace gnnengine::vtk {

MessageCollector::MessageCollector() {
  vtkLogger::SetStderrVerbosity(vtkLogger::VERBOSITY_OFF);
  vtkOutputWindow::SetInstance(window_);
}

MessageCollector::~MessageCollector() { vtkOutputWindow::SetInstance(nullptr); }

void MessageCollector::throw_if_logged(std::string_view description) const {
  std::string text = window_->GetOutput();
  if (text.empty()) return;
  // A message is a line with its source location in VTK, followed by a line "object (address): cause".
  text.erase(0, text.find('\n') + 1);
  text.erase(std::min({text.find('\n'), text.find(" for file: "), size_t{300}, text.size()}));
  if (const size_t prefix_end = text.find("): "); prefix_end != std::string::npos) text.erase(0, prefix_end + 3);
  std::erase_if(text, [](char character) { return character < ' ' || character > '~'; });
  throw Error("{} (VTK: {})", description, text);
}

}  // namespace gnnengine::vtk
