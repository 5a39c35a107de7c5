#include "io/dataset/data_set.hpp"

#include <algorithm>
#include <numeric>

#include "io/dataset/import_settings.hpp"
#include "io/dataset/patch_group.hpp"
#include "io/dataset/transform_attributes.hpp"
#include "io/hdf5/mesh_group.hpp"
#include "io/util/strings.hpp"

namespace gnnengine {
namespace {

RunInfo read_run_info(const hdf5::Object& group, const std::string& name) {
  RunInfo run{.name = name, .has_graph = group.has("graph")};
  run.is_steady = group.has_attribute("steady") && group.read_integer("steady", 0, 1) == 1;
  if (group.has_attribute("source")) run.source = group.read_string("source");
  if (group.has_attribute("import")) {
    // The settings of version 2 lack these two keys, because it reduced no mesh to 2D and read no boundary files.
    run.import_options = {.keep_3d = group.has_attribute("lower") && group.read_numbers("lower").size() == 3,
                          .skip_boundary_files = true};
    parse_import_settings(group.read_string("import"), *run.import_options, run.boundaries);
  }
  if (group.has("design")) {
    const hdf5::Object design = group["design"];
    for (const std::string& parameter : design.list_attributes()) run.design[parameter] = design.read_number(parameter);
  }
  const hdf5::Object frames = group["frames"];
  run.times.resize(frames.list_children().size());
  require(!run.times.empty(), "run {} has no frames", name);
  for (size_t frame_index = 0; frame_index < run.times.size(); ++frame_index) {
    run.times[frame_index] = frames[std::to_string(frame_index)].read_number("time");
    require(frame_index == 0 || run.times[frame_index] > run.times[frame_index - 1],
            "the times of run {} are not strictly increasing", name);
  }
  return run;
}

/// Returns each field's sanitised name and stored role. An entry of `required_fields` overrides the role of the field
/// with its name, unless that role is unique and already assigned.
std::vector<FieldSpec> read_field_roles(const hdf5::Object& fields, std::span<const FieldSpec> required_fields) {
  std::vector<FieldSpec> specs;
  for (const std::string& name : fields.list_children()) {
    const hdf5::Object array = fields[name];
    Role role = Role::none;
    if (array.has_attribute("role"))
      role = static_cast<Role>(find_name_index(array.read_string("role"), kRoleNames, "the role of " + name));
    require(!is_unique(role) || find_first_channel(specs, role) < 0, "two fields have the role {}",
            get_role_name(role));
    specs.push_back({sanitise_name(name), role});
  }
  for (const FieldSpec& spec : required_fields) {
    if (spec.role == Role::pressure) select_static_pressure(specs, spec.name);
    const auto match = std::ranges::find(specs, spec.name, &FieldSpec::name);
    if (match == specs.end() || spec.role == Role::interface_density) continue;
    if (!is_unique(spec.role) || find_first_channel(specs, spec.role) < 0) match->role = spec.role;
  }
  return specs;
}

}  // namespace

double estimate_time_step(std::span<const double> times) {
  std::vector<double> steps;
  for (size_t i = 1; i < times.size(); ++i) steps.push_back(times[i] - times[i - 1]);
  if (steps.empty()) return 0;
  std::ranges::sort(steps);
  std::erase_if(steps,
                [median = steps[(steps.size() - 1) / 2]](double step) { return !is_same_time_step(step, median); });
  return std::accumulate(steps.begin(), steps.end(), 0.0) / static_cast<double>(steps.size());
}

DataSet::DataSet(const std::filesystem::path& file)
    : path_(file), file_(with_error_context(path_, [&] {
        return hdf5::open_with_format_check(file, kDataSetKind, kDataSetVersion);
      })) {
  with_error_context(path_, [&] {
    version_ = file_.read_integer("format_version", 1, kDataSetVersion);
    const hdf5::Object runs = file_["runs"];
    for (const std::string& name : runs.list_children()) runs_.push_back(read_run_info(runs[name], name));
    require(!runs_.empty(), "the data set contains no runs");
  });
}

DataSet DataSet::make_steady_view() const {
  DataSet view(path_);
  for (RunInfo& run : view.runs_) {
    require(!run.is_steady || run.times.back() > 0,
            "{}: run {} has only its initial state; run the solver, and import it again", path_, run.name);
    view.last_frame_indices_[run.name] = run.times.size() - 1;
    run.times = {0, 1};
  }
  return view;
}

const DataSet::RunMesh& DataSet::load_unstructured_mesh(const RunInfo& run) const {
  if (last_unstructured_.run_name != run.name) {
    const hdf5::Object group = file_["runs"][run.name];
    RunMesh mesh{run.name, read_unstructured(group["frames/0/mesh"], is_axisymmetric(group), mesh_cache_), {}};
    mesh.patches = read_patches(group, mesh.sorted.mesh);
    last_unstructured_ = std::move(mesh);
  }
  return last_unstructured_;
}

Frame DataSet::load_frame(const RunInfo& run, size_t frame_index, std::span<const FieldSpec> required_fields,
                          bool include_all_fields) const {
  const std::string time_name = is_steady_view() ? "its last time" : fmt::format("time {:g}", run.times[frame_index]);
  const size_t stored_index = is_steady_view() ? last_frame_indices_.at(run.name) : frame_index;
  return with_error_context(fmt::format("{}: run {} at {}", path_, run.name, time_name), [&] {
    const hdf5::Object run_group = file_["runs"][run.name];
    const hdf5::Object group = run_group[fmt::format("frames/{}", stored_index)];
    const bool is_tree = group.has("mesh") && group["mesh"].has("levels");
    require(
        is_tree || !group.has("mesh") || group["mesh"].is_same_object(run_group["frames/0/mesh"]),
        "the frame has a separate mesh, which is supported only for trees; link to the first frame's mesh, or omit it");
    const auto read_tree = [&] {
      const Domain domain = read_domain(run_group);
      return make_sorted_tree(domain, read_cells(group["mesh"], domain));
    };
    SortedMesh sorted = is_tree ? read_tree() : load_unstructured_mesh(run).sorted;
    Frame frame{std::move(sorted.mesh), run.times[frame_index], {}};
    frame.file_transform = read_file_transform(run_group);
    frame.patches = is_tree ? read_patches(run_group, frame) : load_unstructured_mesh(run).patches;
    if (group.has("conditions")) read_conditions(group["conditions"], frame.patches);
    const hdf5::Object fields = group["fields"];
    const bool needs_swirl = std::ranges::count(required_fields, get_swirl_name(required_fields), &FieldSpec::name) > 0;
    const std::vector<std::string> stored_names = fields.list_children();
    for (size_t index = 0; FieldSpec& spec : read_field_roles(fields, required_fields)) {
      const std::string& stored_name = stored_names[index++];
      // The swirl field is named after the velocity, whose name may differ from the model's.
      if (spec.role == Role::none && !include_all_fields && !(needs_swirl && spec.name.ends_with(".z"))) continue;
      const hdf5::Object array = fields[stored_name];
      const hdf5::Shape shape = array.shape();
      require(shape.rows == sorted.input_count, "field '{}' has {} rows for {} nodes", spec.name, shape.rows,
              sorted.input_count);
      spec.components = std::max(static_cast<int>(shape.cols), 1);
      frame.fields.push_back({spec, permute_rows(array.read<double>(), spec.components, sorted.order)});
    }
    frame.check();
    return frame;
  });
}

Frame DataSet::read_frame(const RunInfo& run, size_t frame_index, std::span<const FieldSpec> required_fields) const {
  return load_frame(run, frame_index, required_fields, false);
}

Frame DataSet::read_frame_with_all_fields(const RunInfo& run, size_t frame_index) const {
  return load_frame(run, frame_index, {}, true);
}

Graph DataSet::read_fixed_graph(const RunInfo& run) const {
  return with_error_context(fmt::format("{}: run {}", path_, run.name), [&] {
    const hdf5::Object group = file_["runs"][run.name];
    const Domain domain = read_domain(group);
    Cells cells = read_cells(group["frames/0/mesh"], domain);
    const std::vector<int> order = sort_cells(domain, cells);
    const auto offsets = group["graph/offsets"].read<int>();
    const auto senders = group["graph/senders"].read<int>();
    Graph graph{.nodes = static_cast<int>(cells.size()), .senders = {}, .receivers = {}};
    require(offsets.size() == cells.size() + 1 && offsets[0] == 0 && std::ranges::is_sorted(offsets) &&
                static_cast<size_t>(offsets.back()) == senders.size() &&
                std::ranges::all_of(senders, [&](int node) { return node >= 0 && node < graph.nodes; }),
            "the graph is not a valid CSR graph over the run's {} cells", cells.size());
    std::vector<int> node_indices(order.size());
    for (int node = 0; node < graph.nodes; ++node) node_indices[order[node]] = node;
    for (int node = 0; node < graph.nodes; ++node) {
      for (int edge = offsets[order[node]]; edge < offsets[order[node] + 1]; ++edge) {
        graph.senders.push_back(node_indices[senders[edge]]);
        graph.receivers.push_back(node);
      }
    }
    return graph;
  });
}

}  // namespace gnnengine
