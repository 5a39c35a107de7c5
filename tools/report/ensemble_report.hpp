// The parts of an evaluation report that describe an ensemble.
#pragma once

#include "model/evaluation/evaluation_summary.hpp"
#include "tools/report/report.hpp"

namespace gnnengine {

/// `histograms` is indexed by the metric sets of `summary`.
std::vector<Chart> make_histogram_charts(const EvaluationSummary& summary, std::span<const SampleHistogram> histograms);

/// Adds nothing for a single member.
void add_ensemble_section(Report& report, const EvaluationSummary& summary);

}  // namespace gnnengine
