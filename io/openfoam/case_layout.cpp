#include "io/openfoam/case_layout.hpp"

#include "io/openfoam/dictionary_parser.hpp"
#include "io/openfoam/field_file.hpp"
#include "io/util/strings.hpp"

namespace gnnengine::openfoam {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> list_subdirectories(const fs::path& directory) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, error)) {
    if (entry.is_directory(error)) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

/// `directory` is constant/, a region in it, or a time directory.
bool has_mesh_points(const fs::path& directory) { return !find_stored_file(directory / "polyMesh" / "points").empty(); }

bool is_collated_directory(const fs::path& directory) {
  return directory.filename().string().starts_with("processors");
}

/// Returns the directory of a mesh region of the case or processor in `directory`, or an empty path.
fs::path find_mesh_region(const fs::path& directory) {
  const std::vector<fs::path> regions = list_subdirectories(directory / "constant");
  const auto region = std::ranges::find_if(regions, has_mesh_points);
  return region != regions.end() ? *region : fs::path();
}

/// Returns the time directories with volume fields.
std::map<double, fs::path> list_time_directories(const fs::path& directory) {
  std::map<double, fs::path> paths;
  for (const fs::path& path : list_subdirectories(directory)) {
    const std::optional<double> time = parse_decimal(path.filename().string());
    if (!time) continue;
    require(!has_mesh_points(path),
            "{} has its own mesh, but moving and changing meshes are not supported; a static mesh must be in "
            "constant/polyMesh",
            path.string());
    if (list_volume_fields(path).empty()) continue;
    const auto [existing, is_new] = paths.emplace(*time, path);
    require(is_new, "{} and {} have the same time", existing->second.string(), path.string());
  }
  return paths;
}

void require_supported_case(const fs::path& directory) {
  for (const fs::path& path : {directory, directory / "processor0"}) {
    const fs::path region = find_mesh_region(path);
    require(region.empty(), "multi-region cases are not supported, and {} is a mesh region", region.string());
  }
  if (const fs::path file = directory / "constant" / "dynamicMeshDict"; !find_stored_file(file).empty()) {
    const Dictionary motion = read_dictionary(file, directory);
    require(motion.get_word("dynamicFvMesh", "staticFvMesh") == "staticFvMesh" &&
                motion.find_literal("mover") == nullptr && motion.find_literal("topoChanger") == nullptr,
            "constant/dynamicMeshDict defines a moving or changing mesh, which is not supported");
  }
  for (const fs::path& collated_directory : list_subdirectories(directory)) {
    if (!is_collated_directory(collated_directory)) continue;
    for (const fs::path& path : list_subdirectories(collated_directory)) {
      require(fs::exists(directory / path.filename()) && has_mesh_points(directory / "constant"),
              "the collated format of {} is not supported; run reconstructPar", path.string());
    }
  }
}

/// Returns the field count of a time directory, and the time at which its newest field was written.
std::pair<size_t, fs::file_time_type> rank_time_directory(const fs::path& directory) {
  std::pair rank(size_t{0}, fs::file_time_type::min());
  for (const auto& [name, type] : list_volume_fields(directory))
    rank = {rank.first + 1, std::max(rank.second, fs::last_write_time(find_stored_file(directory / name)))};
  return rank;
}

CaseLayout scan_supported_case(const fs::path& directory) {
  CaseLayout layout{directory};
  std::vector<fs::path>& processors = layout.processor_directories;
  while (fs::is_directory(directory / fmt::format("processor{}", processors.size())))
    processors.push_back(directory / fmt::format("processor{}", processors.size()));
  std::map<double, fs::path> paths = list_time_directories(directory);
  std::map<double, fs::path> decomposed_paths = list_time_directories(directory / "processor0");
  // Without the addressing, the two forms may have different meshes, as after snappyHexMesh -parallel.
  const bool has_addressing =
      !find_stored_file(get_mesh_directory(directory / "processor0") / "cellProcAddressing").empty();
  layout.has_reconstructed_mesh =
      has_mesh_points(directory / "constant") &&
      (has_addressing || decomposed_paths.empty() || paths.size() > decomposed_paths.size());
  if (!layout.has_reconstructed_mesh) paths.clear();
  if (layout.has_reconstructed_mesh && !has_addressing) decomposed_paths.clear();
  for (const auto& [time, path] : decomposed_paths) {
    if (!paths.contains(time) || rank_time_directory(path) > rank_time_directory(paths[time])) paths[time] = path;
  }
  for (const auto& [time, path] : paths)
    layout.times.push_back({path.filename(), time, path != directory / path.filename()});
  require(!layout.times.empty(), "the OpenFOAM case has no time directory with volume fields{}",
          fs::exists(directory / "0.orig") ? "; copy 0.orig to 0" : "");
  return layout;
}

}  // namespace

std::vector<fs::path> CaseLayout::list_paths(const TimeDirectory& time) const {
  std::vector<fs::path> paths = time.is_decomposed ? processor_directories : std::vector{directory};
  for (fs::path& path : paths) path /= time.name;
  return paths;
}

const TimeDirectory& CaseLayout::get_time_directory(const std::string& name) const {
  const auto time = std::ranges::find(times, name, &TimeDirectory::name);
  require(time != times.end(), "{}: no such time directory", (directory / name).string());
  return *time;
}

bool is_case_directory(const fs::path& directory) {
  const auto has_mesh = [](const fs::path& path) {
    return has_mesh_points(path / "constant") || !find_mesh_region(path).empty();
  };
  return has_mesh(directory) || has_mesh(directory / "processor0") ||
         std::ranges::any_of(list_subdirectories(directory),
                             [&](const fs::path& path) { return is_collated_directory(path) && has_mesh(path); });
}

bool is_case_subdirectory(const std::string& name) {
  return name == "constant" || name == "system" || name.starts_with("processor") || parse_decimal(name).has_value();
}

CaseLayout scan_case(const fs::path& directory) {
  return with_error_context(directory.string(), [&] {
    require_supported_case(directory);
    return scan_supported_case(directory);
  });
}

}  // namespace gnnengine::openfoam
