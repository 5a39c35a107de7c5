#include "io/dataset/midplane.hpp"
#include "tools/cli/inspect/run_output.hpp"

namespace gnnengine {
namespace {

Json convert_point(const Point& point, int dimensions) {
  return std::vector(point.begin(), point.begin() + dimensions);
}

Json convert_patch_summary(const PatchSummary& patch) {
  Json result{{"name", patch.name},
              {"type", kPatchTypeNames[static_cast<size_t>(patch.type)]},
              {"faces", patch.face_count},
              {"conditions", Json::array()}};
  if (!patch.neighbour.empty()) result["neighbour"] = patch.neighbour;
  for (const auto& [field, type, solver_type, bounds] : patch.conditions) {
    Json row{{"field", field}, {"type", kConditionTypeNames[static_cast<size_t>(type)]}, {"solver_type", solver_type}};
    if (bounds.min_value <= bounds.max_value) row["range"] = {bounds.min_value, bounds.max_value};
    result["conditions"].push_back(std::move(row));
  }
  return result;
}

Json convert_mesh_summary(const FrameSummary& frame) {
  Json result = convert_to_json(frame.domain, frame.nodes);
  const FileTransform& transform = frame.file_transform;
  if (transform.thickness > 0) result["thickness"] = transform.thickness;
  if (transform.wedge_angle > 0) result["wedge_angle"] = transform.wedge_angle;
  if (is_midplane(transform)) result.update({{"file_axes", transform.axes}, {"file_origin", transform.origin}});
  return result;
}

Json convert_frame_summary(const FrameSummary& frame) {
  const int dimensions = is_midplane(frame.file_transform) ? 3 : frame.domain.dimensions;
  Json result{{"time", frame.time}, {"cells", frame.cell_count}, {"nodes", frame.node_count}};
  if (frame.liquid_volume) result["liquid_volume"] = *frame.liquid_volume;
  if (frame.liquid_centroid) result["liquid_centroid"] = convert_point(*frame.liquid_centroid, dimensions);
  if (frame.mean_velocity) result["mean_velocity"] = convert_point(*frame.mean_velocity, dimensions);
  return result;
}

Json convert_run_summary(const RunSummary& run) {
  Json result{{"name", run.name},
              {"mesh", convert_mesh_summary(run.frames[0])},
              {"design", run.design},
              {"time_step", run.estimate_time_step()},
              {"inferred", run.describe_inferences()},
              {"patches", Json::array()}};
  for (const PatchSummary& patch : run.merge_patches()) result["patches"].push_back(convert_patch_summary(patch));
  for (const FieldRange& field : run.merge_field_ranges()) {
    Json row = convert_to_json(field);
    row["range"] = {field.min_value, field.max_value};
    if (const std::vector<double> times = run.list_times_without(field.name); !times.empty())
      row["absent_times"] = times;
    result["fields"].push_back(std::move(row));
  }
  for (const FrameSummary& frame : run.frames) result["frames"].push_back(convert_frame_summary(frame));
  return result;
}

}  // namespace

Json convert_to_json(const Domain& domain, NodeKind node_kind) {
  return {{"nodes", kNodeKindNames[static_cast<size_t>(node_kind)]},
          {"dimensions", domain.dimensions},
          {"lower", convert_point(domain.lower, domain.dimensions)},
          {"upper", convert_point(domain.upper, domain.dimensions)},
          {"axisymmetric", domain.axisymmetric}};
}

Json convert_to_json(const FieldSpec& field) {
  return {{"name", field.name}, {"role", get_role_name(field.role)}, {"components", field.components}};
}

void print_json(const Json& json) { fmt::print("{}\n", json.dump(1, ' ', false, Json::error_handler_t::replace)); }

void print_runs_as_json(std::span<const RunSummary> runs, Json result) {
  if (runs.size() == 1) result.update(convert_run_summary(runs[0]));
  for (const RunSummary& run : runs) result["runs"].push_back(convert_run_summary(run));
  print_json(result);
}

}  // namespace gnnengine
