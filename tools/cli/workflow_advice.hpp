// Appends the relevant flags to the errors of model/workflows. For the commands that link gnnengine_workflows.
#pragma once

#include "model/workflows/workflow_error.hpp"

namespace gnnengine {

inline const char* get_flag_advice(WorkflowError::Cause cause) {
  using enum WorkflowError::Cause;
  switch (cause) {
    case damaged_files:
      return "; --skip-damaged imports the rest";
    case output_is_not_data_set:
      return ", and --overwrite replaces only a data set";
    case ambiguous_settings:
      return "; pass --config to choose";
    case changed_run:
      return " with --overwrite";
    case no_shape_family:
      return ", so only --from is supported; train with a --config that has [geometry]";
    case unused_import_setting:
      return " without --from";
    case foreign_output_files:
      return "; choose another --out";
    case non_finite_prediction:
      return "; predict fewer --steps, or train longer";
  }
  return "";
}

template <class Function>
auto with_flag_advice(const Function& run_workflow) {
  try {
    return run_workflow();
  } catch (const WorkflowError& error) {
    throw Error("{}{}", error.what(), get_flag_advice(error.get_cause()));
  }
}

}  // namespace gnnengine
