#include "io/vtk/surface_series.hpp"

#include <algorithm>
#include <set>

#include "io/util/files.hpp"
#include "io/util/strings.hpp"

namespace gnnengine::vtk {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLegacyHeaderSize = 512;

std::string read_legacy_header(const fs::path& file) {
  return get_extension(file) == ".vtk" && fs::is_regular_file(file) ? read_file_prefix(file, kLegacyHeaderSize) : "";
}

/// Returns the entries of `run` by the number in the name of their first file. Omits the numbers that are not unique.
std::map<FileNumber, RunSource::Entry*> index_by_file_number(RunSource& run) {
  std::map<fs::path, RunSource::Entry*> entries_by_file;
  Paths files;
  for (RunSource::Entry& entry : run.entries) {
    if (entries_by_file.emplace(entry.files[0], &entry).second) files.push_back(entry.files[0]);
  }
  std::map<FileNumber, RunSource::Entry*> entries;
  std::set<FileNumber> repeated_numbers;
  for (const Paths& series : group_into_series(files)) {
    const std::vector<FileNumber> numbers = parse_times(series);
    for (size_t index = 0; index < series.size(); ++index) {
      if (!entries.emplace(numbers[index], entries_by_file[series[index]]).second)
        repeated_numbers.insert(numbers[index]);
    }
  }
  for (const FileNumber& number : repeated_numbers) entries.erase(number);
  return entries;
}

fs::path get_foam_patch_path(const fs::path& frame_file, const std::string& patch_name) {
  const std::string frame_name = frame_file.filename().string();
  return frame_file.parent_path() / patch_name / (patch_name + frame_name.substr(frame_name.rfind('_')));
}

/// The title of the file is the name of the patch, or "patches" with the option -one-boundary.
bool is_foam_patch(const fs::path& file, const std::string& patch_name) {
  const std::string header = read_legacy_header(file);
  const std::string from_title = header.substr(header.find('\n') + 1);
  return (from_title.starts_with(patch_name + '\n') || from_title.starts_with("patches\n")) && is_surface_file(file);
}

}  // namespace

bool is_surface_file(const fs::path& file) {
  return is_xml_surface(file) || to_lower_case(read_legacy_header(file)).find("dataset polydata") != std::string::npos;
}

Paths attach_surface_files(RunSource& run, const Paths& files) {
  if (files.empty()) return {};
  const std::map<FileNumber, RunSource::Entry*> entries = index_by_file_number(run);
  std::set<fs::path> attached_files;
  for (const Paths& group : group_into_series(files)) {
    for (const auto& [label, series] : split_by_label(group)) {
      const size_t match_count =
          std::ranges::count_if(series, [&](const auto& row) { return entries.contains(row.first); });
      if (2 * match_count <= run.entries.size()) continue;
      for (const auto& [number, file] : series) {
        if (!entries.contains(number)) continue;
        entries.at(number)->surfaces.push_back(
            {file, label.empty() ? get_base_name(fs::absolute(file).parent_path()) : label});
        attached_files.insert(file);
      }
    }
  }
  Paths remaining_files = files;
  std::erase_if(remaining_files, [&](const fs::path& file) { return attached_files.contains(file); });
  return remaining_files;
}

bool attach_surface_listing(RunSource& run, const RunSource& surfaces) {
  const auto find_rows = [&](const RunSource::Entry& entry) {
    return std::ranges::equal_range(surfaces.entries, entry.time, {}, &RunSource::Entry::time);
  };
  const auto lacks_rows = [&](const RunSource::Entry& entry) { return find_rows(entry).empty(); };
  if (!run.times_are_listed || run.entries.empty() || std::ranges::any_of(run.entries, lacks_rows)) return false;
  for (RunSource::Entry& entry : run.entries) {
    const RunSource::Entry& rows = find_rows(entry).front();
    for (const Paths* files : {&rows.files, &rows.earlier_files}) {
      for (const fs::path& file : *files) entry.surfaces.push_back({file, make_surface_name(file)});
    }
  }
  return true;
}

void attach_foam_patches(RunSource& run) {
  const auto is_foam_frame = [&](const RunSource::Entry& entry) {
    const fs::path& file = entry.files[0];
    return file.extension() == ".vtk" && file.filename().string().find('_') != std::string::npos &&
           file.parent_path() == run.entries[0].files[0].parent_path();
  };
  if (run.entries.empty() || !std::ranges::all_of(run.entries, is_foam_frame)) return;
  std::set<std::string> names;
  std::error_code error;
  for (const fs::directory_entry& child :
       fs::directory_iterator(fs::absolute(run.entries[0].files[0]).parent_path(), error)) {
    if (child.is_directory(error)) names.insert(child.path().filename().string());
  }
  for (const std::string& name : names) {
    const auto has_patch = [&](const RunSource::Entry& entry) {
      return is_foam_patch(get_foam_patch_path(entry.files[0], name), name);
    };
    if (std::ranges::none_of(run.entries, has_patch)) continue;
    for (RunSource::Entry& entry : run.entries)
      entry.surfaces.push_back({get_foam_patch_path(entry.files[0], name), name, true});
  }
}

}  // namespace gnnengine::vtk
