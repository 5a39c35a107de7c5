#include "model/data/step_constraint.hpp"

namespace gnnengine {

int count_constraint_outputs(const ModelDefinition& model) {
  int output_count = 0;
  for (const auto& constraint : make_step_constraints(model)) output_count += constraint->get_output_count();
  return output_count;
}

int count_constraint_inputs(const ModelDefinition& model) {
  int input_count = 0;
  for (const auto& constraint : make_step_constraints(model)) input_count += constraint->get_input_count();
  return input_count;
}

}  // namespace gnnengine
