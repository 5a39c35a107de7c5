#include "tools/cli/command.hpp"
#include "tools/cli/inspect/run_output.hpp"

namespace gnnengine {
namespace {

void print_patch_table(const PatchSummary& patch) {
  fmt::print("  patch {}: type {}{}, {} faces\n", sanitize_for_terminal(patch.name),
             kPatchTypeNames[static_cast<size_t>(patch.type)],
             patch.neighbour.empty() ? "" : " with " + sanitize_for_terminal(patch.neighbour), patch.face_count);
  for (const auto& [field, type, solver_type, bounds] : patch.conditions) {
    const std::string label = fmt::format("{}{}", kConditionTypeNames[static_cast<size_t>(type)],
                                          solver_type.empty() ? "" : " (" + sanitize_for_terminal(solver_type) + ")");
    fmt::print("    {:<17} {}\n", sanitize_for_terminal(field),
               bounds.min_value > bounds.max_value
                   ? label
                   : fmt::format("{:<28} {:>13.6g}{:>14.6g}", label, bounds.min_value, bounds.max_value));
  }
}

void print_frame_table(const RunSummary& run) {
  fmt::print("  {:>12}{:>12}{}\n", "time", "cells", run.frames.back().liquid_volume ? "  liquid volume" : "");
  for (const FrameSummary& frame : run.frames) {
    fmt::print("  {:>12g}{:>12}{}\n", frame.time, frame.cell_count,
               frame.liquid_volume ? fmt::format("{:>15.6g}", *frame.liquid_volume) : "");
  }
}

void print_run_tables(const RunSummary& run) {
  const FrameSummary& first_frame = run.frames[0];
  const auto [smallest_frame, largest_frame] = std::ranges::minmax_element(run.frames, {}, &FrameSummary::cell_count);
  fmt::print("{}: {} frames from t = {:g} to {:g}, step {:g}\n", sanitize_for_terminal(run.name), run.frames.size(),
             first_frame.time, run.frames.back().time, run.estimate_time_step());
  fmt::print(
      "  {}{} cells from {}; values on {}\n", smallest_frame->cell_count,
      largest_frame->cell_count > smallest_frame->cell_count ? fmt::format(" to {}", largest_frame->cell_count) : "",
      first_frame.domain.to_string(), describe_node_kind(first_frame.nodes));
  for (const std::string& sentence : run.describe_inferences())
    fmt::print("  inferred: {}\n", sanitize_for_terminal(sentence));
  for (const auto& [name, value] : run.design) fmt::print("  {} = {}\n", sanitize_for_terminal(name), value);
  fmt::print("  {:<20}{:<18}{:>10}{:>14}{:>14}\n", "field", "role", "components", "lowest", "highest");
  for (const FieldRange& field : run.merge_field_ranges()) {
    fmt::print("  {:<19} {:<18}{:>10}{:>14.6g}{:>14.6g}\n", sanitize_for_terminal(field.name),
               get_role_name(field.role), field.components, field.min_value, field.max_value);
  }
  for (const PatchSummary& patch : run.merge_patches()) print_patch_table(patch);
}

}  // namespace

void print_runs_as_tables(std::span<const RunSummary> runs) {
  for (const RunSummary& run : runs) print_run_tables(run);
  if (runs.size() == 1) print_frame_table(runs[0]);
}

}  // namespace gnnengine
