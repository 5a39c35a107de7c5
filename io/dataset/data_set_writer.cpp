#include "io/dataset/data_set_writer.hpp"

#include <algorithm>
#include <numeric>

#include "io/dataset/face_matching.hpp"
#include "io/dataset/import_settings.hpp"
#include "io/dataset/patch_group.hpp"
#include "io/dataset/transform_attributes.hpp"
#include "io/hdf5/mesh_group.hpp"

namespace gnnengine {
namespace {

/// The temporary group that stores a run's frames until end_run selects the valid ones.
const char* const kPendingGroupName = "waiting";

void write_graph(const hdf5::Object& group, const Graph& graph) {
  std::vector<int> offsets(graph.nodes + 1);
  build_csr_on_host(graph.receivers.data(), graph.edges(), graph.nodes, offsets.data(), nullptr);
  group.add_array("offsets", offsets);
  group.add_array("senders", graph.senders);
}

/// Returns whether rounding to float32 would change a component by more than a negligible fraction of its range in the
/// fluid.
bool needs_float64(const Field& field, std::span<const float> fluid) {
  constexpr double kMaxRelativeError = 1e-6;
  for (int component = 0; component < field.components; ++component) {
    double min_value = std::numeric_limits<double>::infinity();
    double max_value = -min_value;
    double max_error = 0;
    for (size_t node = 0; node < fluid.size(); ++node) {
      const double value = field.values[node * field.components + component];
      if (fluid[node] == 0 || !(std::abs(value) < kNoData)) continue;
      min_value = std::min(min_value, value);
      max_value = std::max(max_value, value);
      max_error = std::max(max_error, std::abs(static_cast<float>(value) - value));
    }
    if (max_error > kMaxRelativeError * std::max(max_value - min_value, 0.0)) return true;
  }
  return false;
}

}  // namespace

DataSetWriter::DataSetWriter(const std::filesystem::path& file, Mode mode)
    : file_(mode == Mode::create ? hdf5::Object::create(file) : hdf5::Object::open_for_update(file)),
      runs_(mode == Mode::create ? file_.add_group("runs") : file_["runs"]) {
  hdf5::write_format_header(file_, kDataSetKind, kDataSetVersion);
}

void DataSetWriter::reopen_run(const RunInfo& run) {
  const hdf5::Object group = runs_[run.name];
  const hdf5::Object first_mesh = group["frames/0/mesh"];
  const bool is_tree = first_mesh.has("levels");
  const Domain tree_domain = is_tree ? read_domain(group) : Domain{};
  MeshCache mesh_cache;
  SortedMesh sorted = is_tree ? make_sorted_tree(tree_domain, read_cells(first_mesh, tree_domain))
                              : read_unstructured(first_mesh, is_axisymmetric(group), mesh_cache);
  // Added frames link to this mesh, and their rows are in sorted order.
  require(sorted.input_count == sorted.order.size() && std::ranges::is_sorted(sorted.order),
          "run {} is not stored in the engine's node order, so it cannot be updated; import it again", run.name);
  patch_layouts_ = {read_patches(group, sorted.mesh)};
  const FileTransform transform = read_file_transform(group);
  pending_group_ = file_.add_group(kPendingGroupName);
  for (int index = 0; index < std::ssize(run.times); ++index) {
    const hdf5::Object frame = group[fmt::format("frames/{}", index)];
    if (!frame.has("mesh")) frame.add_link("mesh", first_mesh);
    pending_group_->add_link(std::to_string(index), frame);
    pending_frames_.push_back({sorted.mesh.domain, transform, frame["mesh"].is_same_object(first_mesh) ? 0 : index, 0});
  }
  const hdf5::Object last_frame = group[fmt::format("frames/{}", run.times.size() - 1)];
  if (last_frame.has("conditions")) read_conditions(last_frame["conditions"], patch_layouts_[0]);
  last_mesh_ = pending_frames_.back().mesh_index == 0 ? std::move(sorted.mesh) : Mesh{};
  runs_.remove(run.name);
}

void DataSetWriter::add_conditions(const hdf5::Object& frame_group, std::span<const Patch> patches) {
  if (patch_layouts_.empty() || !have_same_faces(patches, patch_layouts_.back())) patch_layouts_.emplace_back();
  std::vector<Patch>& previous_patches = patch_layouts_.back();
  if (patches.empty()) return;
  const auto open_previous_group = [&] {
    return (*pending_group_)[fmt::format("{}/conditions", pending_frames_.size() - 1)];
  };
  write_conditions(frame_group.add_group("conditions"), patches, previous_patches, open_previous_group);
  previous_patches.assign(patches.begin(), patches.end());
}

void DataSetWriter::add(const Frame& frame) {
  if (!pending_group_) pending_group_ = file_.add_group(kPendingGroupName);
  const hdf5::Object group = pending_group_->add_group(std::to_string(pending_frames_.size()));
  group.set_attribute("time", frame.time);
  const bool has_same_mesh = !pending_frames_.empty() && frame.has_same_nodes(last_mesh_);
  if (has_same_mesh) {
    group.add_link("mesh", (*pending_group_)[fmt::format("{}/mesh", pending_frames_.size() - 1)]);
  } else {
    write_mesh(group.add_group("mesh"), last_mesh_ = static_cast<const Mesh&>(frame));
  }
  add_conditions(group, frame.patches);
  pending_frames_.push_back(
      {frame.domain, frame.file_transform,
       has_same_mesh ? pending_frames_.back().mesh_index : static_cast<int>(pending_frames_.size()),
       patch_layouts_.size() - 1});
  const std::vector<float> fluid = frame.compute_fluid_fractions();
  const hdf5::Object fields = group.add_group("fields");
  for (const Field& field : frame.fields) {
    const size_t column_count = field.components > 1 ? field.components : 0;
    const hdf5::Object array =
        needs_float64(field, fluid)
            ? fields.add_array(field.name, field.values, column_count)
            : fields.add_array(field.name, std::vector<float>(field.values.begin(), field.values.end()), column_count);
    if (field.role != Role::none) array.set_attribute("role", get_role_name(field.role));
  }
}

void DataSetWriter::end_run(const RunInfo& run, std::span<const size_t> kept_indices) {
  if (!pending_group_) return;
  if (!kept_indices.empty()) {
    const hdf5::Object group = runs_.add_group(run.name);
    const PendingFrame& first_frame = pending_frames_[kept_indices[0]];
    write_domain(group, first_frame.domain);
    write_file_transform(group, first_frame.file_transform);
    write_patches(group, patch_layouts_[first_frame.layout_index], first_frame.domain.dimensions);
    if (run.is_steady) group.set_attribute("steady", 1);
    if (!run.source.empty()) group.set_attribute("source", run.source);
    if (run.import_options) group.set_attribute("import", to_toml(*run.import_options, run.boundaries));
    if (!run.design.empty()) {
      const hdf5::Object values = group.add_group("design");
      for (const auto& [parameter, value] : run.design) values.set_attribute(parameter, value);
    }
    const hdf5::Object frames = group.add_group("frames");
    for (size_t index = 0; index < kept_indices.size(); ++index)
      frames.add_link(std::to_string(index), (*pending_group_)[std::to_string(kept_indices[index])]);
    if (std::ranges::all_of(kept_indices, [&](size_t index) {
          return pending_frames_[index].mesh_index == pending_frames_.back().mesh_index;
        })) {
      write_graph(group.add_group("graph"), last_mesh_.build_graph());
    }
  }
  pending_group_.reset();
  file_.remove(kPendingGroupName);
  pending_frames_.clear();
  patch_layouts_.clear();
}

void DataSetWriter::end_run(const RunInfo& run) {
  std::vector<size_t> all_indices(pending_frames_.size());
  std::iota(all_indices.begin(), all_indices.end(), 0);
  end_run(run, all_indices);
}

}  // namespace gnnengine
