// Prints the summaries of runs as tables or JSON.
#pragma once

#include <nlohmann/json.hpp>

#include "model/workflows/run_summary.hpp"

namespace gnnengine {

using Json = nlohmann::ordered_json;

Json convert_to_json(const Domain& domain, NodeKind node_kind);
Json convert_to_json(const FieldSpec& field);
void print_json(const Json& json);

/// Adds `runs` to the keys of `result`, and prints it. The keys of a single run also appear at the top level.
void print_runs_as_json(std::span<const RunSummary> runs, Json result);
void print_runs_as_tables(std::span<const RunSummary> runs);

}  // namespace gnnengine
