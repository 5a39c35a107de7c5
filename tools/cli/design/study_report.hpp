// The charts and animations in the report of a design study.
#pragma once

#include "model/design/result_subsample.hpp"
#include "model/design/study.hpp"
#include "tools/report/report.hpp"

namespace gnnengine {

/// Adds the scatter plots of StudyChartInfo. `highlighted`, if not null, is drawn as a separate series.
void add_study_charts(Report& report, const ObjectiveMetrics& metrics, const ResultSubsample& designs,
                      const DesignResult* highlighted = nullptr);

/// Rolls out `design` over at least the training interval on the device of `study`, and adds the animation.
void add_design_animation(Report& report, Study& study, const std::string& title, const NamedDesign& design);

/// Adds a table that ranks the parameters by their effect on each charted metric.
void add_sensitivity_ranking(Report& report, const Study& study, const ResultSubsample& designs);

}  // namespace gnnengine
