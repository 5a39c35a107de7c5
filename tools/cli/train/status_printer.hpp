#pragma once

#include "model/training/training_options.hpp"
#include "tools/cli/progress.hpp"

namespace gnnengine {

/// Prints the status line of a training run. Its loss and speed are means since the previously printed line.
class StatusPrinter {
 public:
  ~StatusPrinter() { end_line(); }

  void add_status(const TrainingStatus& status);
  void end_line() { line_.end(); }

 private:
  StatusLine line_{1};
  double elapsed_seconds_ = 0;
  TrainingInterval interval_;
  double loss_sum_ = 0;
};

}  // namespace gnnengine
