#pragma once

#include "model/evaluation/evaluation_summary.hpp"
#include "tools/report/report.hpp"

namespace gnnengine {

/// Writes and saves the evaluation report.
void write_eval_report(Report& report, const EvaluationSummary& summary, std::span<const RolloutAnimation> animations);

}  // namespace gnnengine
