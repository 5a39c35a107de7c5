#include "model/spec/model_file.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "io/hdf5/mesh_group.hpp"
#include "io/util/strings.hpp"
#include "model/spec/deviation_floors.hpp"

namespace gnnengine {
namespace {

constexpr int kModelFormatVersion = 4;

constexpr std::array<std::pair<const char*, FeatureStatistics Normalisation::*>, 4> kNormalisationGroups{
    {{"state", &Normalisation::state},
     {"change", &Normalisation::change},
     {"nodes", &Normalisation::nodes},
     {"edges", &Normalisation::edges}}};

template <class Value = float>
std::vector<Value> read_finite_array(const hdf5::Object& array) {
  std::vector<Value> values = array.read<Value>();
  require(std::ranges::all_of(values, [](Value value) { return std::isfinite(value); }), "{} is not finite",
          array.path());
  return values;
}

FeatureStatistics read_statistics(const hdf5::Object& group) {
  FeatureStatistics statistics{read_finite_array(group["means"]), read_finite_array(group["deviations"])};
  require(!statistics.means.empty() && statistics.means.size() == statistics.stds.size() &&
              std::ranges::min(statistics.stds) > 0,
          "{} must have one positive standard deviation for each mean", group.path());
  return statistics;
}

WallEncoding read_wall_encoding(const hdf5::Object& group, const Domain& domain) {
  const Cells cells = read_cells(group, domain);
  const std::vector<int> sides = group["sides"].read<int>();
  WallEncoding wall_encoding{{}, read_finite_array(group["means"]), read_finite_array(group["factor"])};
  const size_t probe_count = cells.size();
  require(probe_count > 0 && sides.size() == probe_count && wall_encoding.means.size() == probe_count &&
              wall_encoding.cholesky_factor.size() == probe_count * probe_count,
          "the array sizes in {} do not match its probe count {}", group.path(), probe_count);
  for (size_t probe_index = 0; probe_index < probe_count; ++probe_index) {
    require(sides[probe_index] >= 0 && sides[probe_index] < 2 * domain.dimensions &&
                wall_encoding.cholesky_factor[probe_index * (probe_count + 1)] > 0 &&
                !domain.exceeds_domain(cells[probe_index]),
            "probe {} of {} has an invalid side, cell or Cholesky factor", probe_index, group.path());
    wall_encoding.probes.push_back({cells[probe_index], sides[probe_index]});
  }
  return wall_encoding;
}

void write_wall_encoding(const hdf5::Object& group, const Domain& domain, const WallEncoding& wall_encoding) {
  Cells cells;
  std::vector<int> sides;
  for (const Probe& probe : wall_encoding.probes) {
    cells.push_back(probe.cell);
    sides.push_back(probe.side);
  }
  write_cells(group, domain, cells);
  group.add_array("sides", sides);
  group.add_array("means", wall_encoding.means);
  group.add_array("factor", wall_encoding.cholesky_factor, cells.size());
}

double read_positive_attribute(const hdf5::Object& group, const std::string& attribute) {
  const double value = group.read_number(attribute);
  require(value > 0 && value < kNoData, "attribute {} is {:g}, but must be positive and finite", attribute, value);
  return value;
}

TrainingCases read_training_cases(const hdf5::Object& group) {
  TrainingCases cases{0, read_finite_array<double>(group["descriptors"]), read_finite_array<double>(group["weights"]),
                      group.read_number("error_scale")};
  cases.descriptor_count = static_cast<int>(cases.weights.size());
  require(!cases.weights.empty() && group["descriptors"].shape().cols == cases.weights.size() && cases.error_scale >= 0,
          "{} must have one weight for each descriptor, and an error_scale of at least 0", group.path());
  return cases;
}

/// Reads the attributes and arrays that format version 4 added.
void read_input_domain(const hdf5::Object& root, Model& model) {
  model.clock_start = root.read_number("clock_start");
  require(std::abs(model.clock_start) < kNoData, "attribute clock_start is not finite");
  model.clock_duration = read_positive_attribute(root, "clock_duration");

  const hdf5::Object normalisation = root["normalisation"];
  const std::vector<double> position_origin = read_finite_array<double>(normalisation["position_origin"]);
  const std::vector<double> offsets = read_finite_array<double>(normalisation["state/offsets"]);
  const std::vector<int> is_constant = normalisation["state/is_constant"].read<int>();
  const size_t channel_count = count_channels(model.fields);
  require(position_origin.size() == model.position_origin.size() && offsets.size() == channel_count &&
              is_constant.size() == channel_count,
          "the normalisation's position_origin, offsets or is_constant has the wrong length");
  std::ranges::copy(position_origin, model.position_origin.begin());
  std::span<const double> remaining(offsets);
  for (FieldSpec& field : model.fields) {
    const auto field_offsets = remaining.first(field.components);
    if (std::ranges::count(field_offsets, 0.0) < field.components)
      field.offsets.assign(field_offsets.begin(), field_offsets.end());
    remaining = remaining.subspan(field.components);
  }
  for (int channel = 0; channel < std::ssize(is_constant); ++channel) {
    if (is_constant[channel] != 0) model.normalisation.constant_channels.push_back(channel);
  }

  if (root.has("cases")) model.cases = read_training_cases(root["cases"]);
  const hdf5::Object ranges = root["ranges"];
  for (const std::string& name : ranges.list_attributes()) {
    const std::vector<double> bounds = ranges.read_numbers(name);
    require(bounds.size() == 2 && bounds[0] <= bounds[1], "range '{}' must be a pair [min, max] with min <= max", name);
    model.ranges[name] = {bounds[0], bounds[1]};
  }
}

void write_input_domain(const hdf5::Object& root, const Model& model) {
  root.set_attribute("clock_start", model.clock_start);
  root.set_attribute("clock_duration", model.clock_duration);

  std::vector<double> offsets;
  for (const FieldSpec& field : model.fields) {
    for (int component = 0; component < field.components; ++component) offsets.push_back(field.get_offset(component));
  }
  std::vector<uint8_t> is_constant(offsets.size());
  for (const int channel : model.normalisation.constant_channels) is_constant[channel] = 1;
  const hdf5::Object normalisation = root["normalisation"];
  normalisation.add_array("position_origin", std::vector(model.position_origin.begin(), model.position_origin.end()));
  normalisation["state"].add_array("offsets", offsets);
  normalisation["state"].add_array("is_constant", is_constant);

  if (model.cases.get_case_count() > 0) {
    const hdf5::Object cases = root.add_group("cases");
    cases.add_array("descriptors", model.cases.descriptors, model.cases.descriptor_count);
    cases.add_array("weights", model.cases.weights);
    cases.set_attribute("error_scale", model.cases.error_scale);
  }
  const hdf5::Object ranges = root.add_group("ranges");
  for (const auto& [name, range] : model.ranges)
    ranges.set_attribute(name, std::array{range.min_value, range.max_value});
}

}  // namespace

NamedArrays read_arrays(const hdf5::Object& group) {
  NamedArrays arrays;
  for (const std::string& name : group.list_children()) {
    const hdf5::Object array = group[name];
    const auto [rows, cols] = array.shape();
    arrays[name] = {static_cast<int>(cols > 0 ? rows : 0), static_cast<int>(cols > 0 ? cols : rows),
                    read_finite_array(array)};
  }
  return arrays;
}

void write_arrays(const hdf5::Object& group, const NamedArrays& arrays) {
  for (const auto& [name, array] : arrays) {
    require(std::ranges::all_of(array.values, [](float value) { return std::isfinite(value); }), "{} is not finite",
            name);
    group.add_array(name, array.values, array.rows > 0 ? array.cols : 0);
  }
}

Model read_model(const hdf5::Object& root) {
  require(!root.has_attribute("node_inputs"),
          "the file contains a plain network without mesh or field metadata, which only the library can run");
  Model model;
  if (root.has_attribute("seed")) {
    model.provenance = {0, root.read_string("data_fingerprint"), root.read_string("engine_version"),
                        root.read_string("started_from")};
    const std::string seed = root.read_string("seed");
    std::from_chars(seed.data(), seed.data() + seed.size(), model.provenance.seed);
  }
  model.config = parse_config(root.read_string("config"));
  model.time_step = read_positive_attribute(root, "time_step");
  model.trained_step_count = root.read_integer("trained_steps", 1, std::numeric_limits<int>::max());

  const hdf5::Object mesh = root["mesh"];
  MeshTemplate& mesh_template = model.mesh_template;
  mesh_template.domain = read_domain(mesh);
  mesh_template.wall_level = mesh.read_integer("wall_level", 0, kMaxLevel);
  mesh_template.base = read_cells(mesh, mesh_template.domain);
  sort_cells(mesh_template.domain, mesh_template.base);
  int max_wall_level = kMaxWallLevel;
  for (const Cell cell : mesh_template.base) max_wall_level = std::max(max_wall_level, cell.level);
  require(mesh_template.wall_level <= max_wall_level,
          "attribute wall_level is {}, but the maximum for the model's mesh is {}", mesh_template.wall_level,
          max_wall_level);
  mesh_template.is_surface = is_surface_group(mesh);
  if (mesh.has_attribute("nodes"))
    mesh_template.node_kind =
        static_cast<NodeKind>(find_name_index(mesh.read_string("nodes"), kNodeKindNames, "nodes"));

  const hdf5::Object fields = root["fields"];
  for (const Role role : kPhysicalStateRoles) {
    const std::string key(get_role_name(role));
    if (!fields.has_attribute(key)) continue;
    model.fields.push_back(
        {fields.read_string(key), role, role == Role::velocity ? mesh_template.domain.dimensions : 1});
  }
  for (size_t field_index = 0; fields.has(std::to_string(field_index)); ++field_index) {
    constexpr int kMaxComponents = 1000;
    const hdf5::Object field_group = fields[std::to_string(field_index)];
    const auto role = static_cast<Role>(find_name_index(field_group.read_string("role"), kRoleNames, "a field's role"));
    require(std::ranges::count(kOtherRoles, role) > 0, "{} has the invalid role {}", field_group.path(),
            get_role_name(role));
    model.fields.push_back(
        {field_group.read_string("name"), role, field_group.read_integer("components", 1, kMaxComponents)});
  }
  model.fluid_field = fields.read_string("fluid_fraction");
  model.check_fields();
  if (model.uses_wall_encoding()) model.wall_encoding = read_wall_encoding(root["wall"], mesh_template.domain);

  for (const auto& [name, member] : kNormalisationGroups)
    model.normalisation.*member = read_statistics(root["normalisation"][name]);
  const size_t channel_count = count_channels(model.fields);
  require(model.normalisation.state.means.size() == channel_count &&
              model.normalisation.change.means.size() == channel_count,
          "the state or change normalisation does not match the fields' channel count {}", channel_count);
  const size_t dimensions = mesh_template.domain.dimensions;
  require(
      model.normalisation.nodes.means.size() > dimensions && model.normalisation.edges.means.size() == dimensions + 1,
      "the node or edge normalisation does not match a mesh of {} dimensions", dimensions);
  if (root.read_integer("format_version", 1, kModelFormatVersion) >= 4) {
    read_input_domain(root, model);
  } else {
    model.clock_duration = model.trained_step_count * model.time_step;
    floor_standard_deviations(model);
  }

  model.weights = read_arrays(root["weights"]);
  return model;
}

hdf5::Object create_model_file(const Model& model, const std::filesystem::path& file) {
  hdf5::Object root = hdf5::Object::create(file);
  hdf5::write_format_header(root, kModelKind, kModelFormatVersion);
  root.set_attribute("config", to_toml(model.config));
  root.set_attribute("seed", std::to_string(model.provenance.seed));
  root.set_attribute("data_fingerprint", model.provenance.data_fingerprint);
  root.set_attribute("engine_version", model.provenance.engine_version);
  root.set_attribute("started_from", model.provenance.base_model_fingerprint);
  root.set_attribute("time_step", model.time_step);
  root.set_attribute("trained_steps", model.trained_step_count);

  const hdf5::Object mesh = root.add_group("mesh");
  write_domain(mesh, model.mesh_template.domain);
  write_cells(mesh, model.mesh_template.domain, model.mesh_template.base);
  if (model.mesh_template.is_surface) mesh.set_attribute("surface", 1);
  mesh.set_attribute("wall_level", model.mesh_template.wall_level);
  mesh.set_attribute("nodes", kNodeKindNames[static_cast<size_t>(model.mesh_template.node_kind)]);

  const hdf5::Object fields = root.add_group("fields");
  int other_field_count = 0;
  for (const FieldSpec& field : model.fields) {
    if (is_unique(field.role)) {
      fields.set_attribute(std::string(get_role_name(field.role)), field.name);
      continue;
    }
    const hdf5::Object field_group = fields.add_group(std::to_string(other_field_count++));
    field_group.set_attribute("name", field.name);
    field_group.set_attribute("role", get_role_name(field.role));
    field_group.set_attribute("components", field.components);
  }
  fields.set_attribute("fluid_fraction", model.fluid_field);

  const hdf5::Object normalisation = root.add_group("normalisation");
  for (const auto& [name, member] : kNormalisationGroups) {
    const hdf5::Object group = normalisation.add_group(name);
    group.add_array("means", (model.normalisation.*member).means);
    group.add_array("deviations", (model.normalisation.*member).stds);
  }

  write_input_domain(root, model);

  if (model.uses_wall_encoding())
    write_wall_encoding(root.add_group("wall"), model.mesh_template.domain, model.wall_encoding);
  write_arrays(root.add_group("weights"), model.weights);
  return root;
}

void save_model(const Model& model, const std::filesystem::path& file) { create_model_file(model, file).flush(); }

hdf5::Object open_model_file(const std::filesystem::path& file) {
  return hdf5::open_with_format_check(file, kModelKind, kModelFormatVersion);
}

std::optional<PlainNetwork> load_plain_network(const std::filesystem::path& file) {
  return with_error_context(file.string(), [&]() -> std::optional<PlainNetwork> {
    constexpr int kMaxFeatures = 100'000;
    const hdf5::Object root = open_model_file(file);
    if (!root.has_attribute("node_inputs")) return std::nullopt;
    const NetworkConfig network_config = parse_config(root.read_string("config")).network;
    return PlainNetwork{
        {root.read_integer("node_inputs", 1, kMaxFeatures), root.read_integer("edge_inputs", 1, kMaxFeatures),
         root.read_integer("outputs", 1, kMaxFeatures), network_config.width, network_config.block_count,
         network_config.activation, network_config.aggregation, network_config.messages},
        read_arrays(root["weights"])};
  });
}

Model load_model(const std::filesystem::path& file) {
  return with_error_context(file.string(), [&] { return read_model(open_model_file(file)); });
}

}  // namespace gnnengine
