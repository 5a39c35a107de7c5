// The standard output of gnnengine-eval.
#pragma once

#include "model/evaluation/evaluation_summary.hpp"

namespace gnnengine {

void print_json(const EvaluationSummary& summary);
void print_tables(const EvaluationSummary& summary);

}  // namespace gnnengine
