#include "io/openfoam/case_writer.hpp"

#include <set>

#include "io/dataset/mesh_axes.hpp"
#include "io/openfoam/case_layout.hpp"
#include "io/openfoam/dictionary_parser.hpp"
#include "io/openfoam/field_file.hpp"
#include "io/util/files.hpp"

namespace gnnengine::openfoam {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kManifestName = ".gnnengine-files";

/// The copy is writable and has no symbolic links, so that the solver cannot modify the source through it.
void copy_case_files(const fs::path& source, const fs::path& destination) {
  std::error_code error;
  if (fs::is_directory(source, error)) {
    fs::create_directory(destination, error);
    for (const fs::path& path : error ? fs::directory_iterator() : fs::directory_iterator(source, error))
      copy_case_files(path, destination / path.filename());
  } else if (fs::is_regular_file(source, error)) {
    if (fs::copy_file(source, destination, error))
      fs::permissions(destination, fs::perms::owner_write, fs::perm_options::add, error);
  } else if (error == std::errc::no_such_file_or_directory) {
    return;
  }
  require(!error, "{} cannot be copied ({})", source.string(), error.message());
}

/// Returns a line with the size, the modification time and the path of each file in `directory`, except the manifest.
std::string format_manifest(const fs::path& directory) {
  std::set<std::string> lines;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(directory)) {
    const fs::path path = entry.path().lexically_relative(directory);
    if (path == kManifestName) continue;
    lines.insert(is_regular_file(entry.symlink_status())
                     ? fmt::format("{} {} {}\n", path.string(), entry.file_size(),
                                   entry.last_write_time().time_since_epoch().count())
                     : path.string() + '\n');
  }
  return fmt::to_string(fmt::join(lines, ""));
}

FileTransform undo_axis_swaps(FileTransform transform, const ImportOptions& import_options) {
  for (Point& axis : transform.axes) {
    if (import_options.swap_xz) std::swap(axis[0], axis[2]);
    if (import_options.swap_xy) std::swap(axis[0], axis[1]);
  }
  return transform;
}

DictionaryEntry make_word_entry(std::string key, std::string word) {
  return {std::move(key), {{Token::Kind::word, std::move(word)}}};
}

DictionaryEntry make_field_header(const Dictionary& contents, const std::string& name) {
  return {
      .key = "FoamFile",
      .is_dictionary = true,
      .dictionary = {{make_word_entry("version", "2.0"), make_word_entry("format", "ascii"),
                      contents.get_entry("FoamFile").dictionary.get_entry("class"), make_word_entry("object", name)}}};
}

}  // namespace

void require_restartable_case(const fs::path& case_directory, const std::string& time_name) {
  require(fs::is_regular_file(case_directory / "system" / "controlDict"), "{}: the case has no system/controlDict",
          case_directory.string());
  require(scan_case(case_directory).has_reconstructed_mesh && !list_volume_fields(case_directory / time_name).empty(),
          "{}: writing an OpenFOAM case requires the mesh and time {} in reconstructed form; run reconstructParMesh or "
          "reconstructPar",
          case_directory.string(), time_name);
}

CaseWriter::CaseWriter(fs::path directory, Source source, const Mesh& mesh, std::vector<FieldSpec> fields,
                       const ImportOptions& import_options)
    : directory_(std::move(directory)),
      source_(std::move(source)),
      transform_(undo_axis_swaps(mesh.file_transform, import_options)),
      fields_(std::move(fields)) {
  require(mesh.node_kind() == NodeKind::cells, "writing an OpenFOAM case requires a model with values on {}",
          describe_node_kind(NodeKind::cells));
  cell_nodes_ = mesh.unstructured->source_nodes;
  const fs::path& case_directory = source_.case_directory;
  for (const char* name : {"constant", "system", "design.toml"})
    copy_case_files(case_directory / name, directory_ / name);
  const fs::path control_file = directory_ / "system" / "controlDict";
  write_text(control_file, read_text(control_file) +
                               "\n// Added by gnnengine. These entries override any above.\n"
                               "startFrom latestTime;\ntimeFormat general;\n");
  for (const auto& [name, type] : list_volume_fields(case_directory / source_.time_name)) {
    Dictionary contents = read_dictionary(case_directory / source_.time_name / name, case_directory);
    contents.entries.at(0) = make_field_header(contents, name);
    source_fields_.push_back({name, type, std::move(contents)});
  }
}

std::vector<double> CaseWriter::convert_field(size_t field_index, int component_count,
                                              std::span<const float> state) const {
  const size_t channel_count = count_channels(fields_);
  std::vector<double> values(cell_nodes_.size() * component_count);
  const auto copy_components = [&](size_t index, int first_component) {
    const FieldSpec& field = fields_[index];
    require(first_component + field.components <= component_count, "field '{}' has {} components, but {} in the case",
            field.name, field.components, component_count);
    const size_t first_channel = count_channels(std::span(fields_).first(index));
    for (size_t cell = 0; cell < cell_nodes_.size(); ++cell) {
      for (int component = 0; component < field.components; ++component) {
        values[cell * component_count + first_component + component] =
            state[cell_nodes_[cell] * channel_count + first_channel + component] + field.get_offset(component);
      }
    }
  };
  copy_components(field_index, 0);
  const auto swirl = std::ranges::find(fields_, get_swirl_name(fields_), &FieldSpec::name);
  if (fields_[field_index].role == Role::velocity && swirl != fields_.end())
    copy_components(swirl - fields_.begin(), 2);
  rotate_to_file_axes(transform_, component_count, values);
  if (component_count != std::ssize(kSymmetricTensorOrder)) return values;
  std::vector<double> reordered(values.size());
  for (size_t index = 0; index < values.size(); ++index)
    reordered[index - index % 6 + kSymmetricTensorOrder[index % 6]] = values[index];
  return reordered;
}

void CaseWriter::write_frame(double time, std::span<const float> state) {
  const bool is_initial_frame = !std::exchange(has_initial_frame_, true);
  const fs::path time_directory = directory_ / (is_initial_frame ? source_.time_name : fmt::format("{:.12g}", time));
  // Files in system/ may include those of the initial directory.
  if (is_initial_frame) copy_case_files(source_.case_directory / source_.time_name, time_directory);
  std::error_code error;
  const bool is_new = fs::create_directory(time_directory, error);
  require(!error, "cannot be written ({})", error.message());
  require(is_new || is_initial_frame, "two time steps have the name {}", time_directory.filename().string());
  for (const auto& [name, type, source_contents] : source_fields_) {
    Dictionary contents = source_contents;
    const size_t field_index = std::ranges::find(source_.field_names, name) - source_.field_names.begin();
    if (field_index < fields_.size()) {
      auto values = std::make_shared<std::vector<double>>(convert_field(field_index, get_component_count(type), state));
      contents.merge_entry(
          {"internalField", {{Token::Kind::word, "nonuniform"}, {Token::Kind::list, type, 0, std::move(values)}}});
    }
    fs::remove(time_directory / (name + ".gz"), error);
    write_text(time_directory / name, format_dictionary(contents));
  }
}

void CaseWriter::write_manifest(const fs::path& directory) {
  write_text(directory / kManifestName, format_manifest(directory));
}

bool CaseWriter::is_output(const fs::path& directory) { return !find_stored_file(directory / kManifestName).empty(); }

bool CaseWriter::is_unchanged_output(const fs::path& directory) {
  if (!is_output(directory)) return false;
  const std::string manifest = format_manifest(directory);
  return read_file_prefix(directory / kManifestName, manifest.size() + 1) == manifest;
}

}  // namespace gnnengine::openfoam
