#pragma once

#include "tools/cli/design/study_command.hpp"

namespace gnnengine {

struct SweepArguments {
  size_t latin_sample_count = 0;
  size_t grid_size = 0;
  std::string designs_path;
  std::vector<std::string> ranges;
};
void run_sweep_command(const StudyArguments& study_arguments, const SweepArguments& arguments);

struct OptimiseArguments {
  std::string minimise;
  std::string maximise;
  std::string target;
  std::vector<std::string> constraints;
  std::vector<std::string> ranges;
  int evaluation_count = 400;
};
void run_optimise_command(const StudyArguments& study_arguments, const OptimiseArguments& arguments);

struct ToleranceArguments {
  std::string design_path;
  std::vector<std::string> scatters;
  size_t sample_count = 200;
};
void run_tolerance_command(const StudyArguments& study_arguments, const ToleranceArguments& arguments);

struct RerunArguments {
  std::string designs_path;
  std::vector<std::string> names;
  std::vector<std::string> parameter_order;
};
void run_rerun_command(const StudyArguments& study_arguments, const RerunArguments& arguments);

}  // namespace gnnengine
