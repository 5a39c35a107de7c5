#include "tools/cli/train/status_printer.hpp"

#include <cmath>

namespace gnnengine {

void StatusPrinter::add_status(const TrainingStatus& status) {
  const auto count_applied_steps = [](const TrainingInterval& interval) {
    return static_cast<double>(interval.step_count - interval.skipped_step_count);
  };
  if (count_applied_steps(status.interval) > 0) loss_sum_ += status.loss * count_applied_steps(status.interval);
  interval_.step_count += status.interval.step_count;
  interval_.skipped_step_count += status.interval.skipped_step_count;
  interval_.seconds += status.interval.seconds;
  elapsed_seconds_ += status.interval.seconds;
  if (status.progress < 1 && !line_.is_due(elapsed_seconds_)) return;
  const double mean_loss = count_applied_steps(interval_) > 0 ? loss_sum_ / count_applied_steps(interval_) : NAN;
  line_.print(fmt::format("step {}  {:.0f}%  loss {:.4f}  {:.1f} steps/s  ", status.step, 100 * status.progress,
                          mean_loss, static_cast<double>(interval_.step_count) / interval_.seconds),
              elapsed_seconds_, status.remaining_seconds);
  interval_ = {};
  loss_sum_ = 0;
}

}  // namespace gnnengine
