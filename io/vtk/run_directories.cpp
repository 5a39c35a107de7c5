#include "io/vtk/run_directories.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "io/openfoam/case_layout.hpp"
#include "io/util/files.hpp"
#include "io/vtk/listed_files.hpp"
#include "io/vtk/series_run.hpp"
#include "io/vtk/surface_series.hpp"

namespace gnnengine::vtk {
namespace {

namespace fs = std::filesystem;

bool is_vtk_file(const fs::path& file) { return is_frame_file(file) || is_time_list(file) || is_block_list(file); }

/// Returns the sorted entries of `directory`, without hidden ones such as the ._ files of macOS.
Paths list_directory(const fs::path& directory) {
  std::error_code error;
  Paths paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, error)) {
    if (!entry.path().filename().string().starts_with('.')) paths.push_back(entry.path());
  }
  require(!error, "{}: cannot be read ({})", directory.string(), error.message());
  std::ranges::sort(paths);
  return paths;
}

/// Returns the run of an OpenFOAM case, with the time directories whose names match `pattern`.
RunSource read_case_run(const fs::path& directory, const std::string& pattern) {
  RunSource run{.path = directory, .times_are_listed = true, .is_openfoam_case = true};
  try {
    const openfoam::CaseLayout layout = openfoam::scan_case(directory);
    for (const openfoam::TimeDirectory& time : layout.times) {
      if (!matches_pattern(time.name, pattern)) continue;
      run.entries.push_back(
          {{.files = layout.list_paths(time), .case_directory = directory, .condition_time = time.time}, time.time});
    }
  } catch (const Error& error) {
    run.error_message = error.what();
  }
  return run;
}

/// Moves the series of `files` that are surfaces out of it, and returns their files.
Paths extract_surfaces(Paths& files) {
  Paths surfaces;
  for (const Paths& series : group_into_series(std::exchange(files, {}))) {
    std::ranges::copy(series, std::back_inserter(is_surface_file(series[0]) ? surfaces : files));
  }
  return surfaces;
}

void skip_files(RunDirectory& directory, const Paths& files, const std::string& reason) {
  for (Paths& series : group_into_series(files)) directory.skipped.push_back({std::move(series), reason});
}

void skip_listings(RunDirectory& directory, std::span<const RunSource> runs, const std::string& reason) {
  for (const RunSource& run : runs) directory.skipped.push_back({{run.path}, reason});
}

class DirectoryScanner {
 public:
  explicit DirectoryScanner(const std::string& pattern) : pattern_(pattern), listed_files_(pattern) {}

  std::vector<RunDirectory> scan(const fs::path& root) {
    list_tree(root);
    for (size_t index = 0; index < directories_.size(); ++index) skip_files_beside_case(index);
    // Inner listings are processed first, so that an outer one which only repeats them is skipped.
    surface_listings_.resize(directories_.size());
    for (size_t index = directories_.size(); index-- > 0;) {
      surface_listings_[index] = listed_files_.claim_listed_files(directories_[index], files_[index]);
    }
    for (size_t index = 0; index < directories_.size(); ++index) add_unlisted_files(index);
    add_surface_runs();
    return std::move(directories_);
  }

 private:
  void list_tree(const fs::path& root) {
    std::set<fs::path> visited;
    // Exclude the ancestors of `root`: a symlink to one would add the siblings of `root`.
    for (fs::path path = fs::canonical(root); path.has_relative_path(); path = path.parent_path()) {
      visited.insert(path.parent_path());
    }
    // Symlinks are visited last, so that a directory is found under its real name.
    for (std::deque<RunDirectory> queue{{root}}; !queue.empty();) {
      RunDirectory directory = std::move(queue.front());
      queue.pop_front();
      if (!visited.insert(fs::canonical(directory.path)).second) continue;
      Paths& files = files_.emplace_back();
      add_case_run(directory);
      for (fs::path& path : list_directory(directory.path)) {
        std::error_code error;
        if (fs::is_directory(path, error)) {
          if (directory.run && openfoam::is_case_subdirectory(path.filename())) continue;
          queue.insert(fs::is_symlink(path) ? queue.end() : queue.begin(),
                       {path, static_cast<int>(directories_.size())});
        } else if (is_vtk_file(path)) {
          files.push_back(std::move(path));
        }
      }
      directories_.push_back(std::move(directory));
    }
  }

  /// A pattern that matches no time directory selects the case's VTK files instead.
  void add_case_run(RunDirectory& directory) const {
    if (!openfoam::is_case_directory(directory.path)) {
      if (std::error_code error; fs::exists(directory.path / "system" / "controlDict", error))
        directory.skipped.push_back({{directory.path}, "an OpenFOAM case without constant/polyMesh"});
      return;
    }
    RunSource run = read_case_run(directory.path, pattern_);
    if (pattern_.empty() || !run.entries.empty()) directory.run = std::move(run);
  }

  void skip_files_beside_case(size_t index) {
    if (!directories_[index].run || files_[index].empty()) return;
    directories_[index].skipped.push_back({std::exchange(files_[index], {}), "beside an OpenFOAM case"});
  }

  /// Whether `file`, in directory `index`, has the name pattern of the pieces of a listing in or above that directory.
  bool matches_piece_pattern(const fs::path& file, int index) const {
    for (; index >= 0; index = directories_[index].parent_index) {
      if (listed_files_.matches_piece_pattern(file, directories_[index].path)) return true;
    }
    return false;
  }

  void remove_claimed_files(Paths& files) const {
    std::erase_if(files, [&](const fs::path& file) { return listed_files_.is_claimed(file); });
  }

  /// Leaves in `files_[index]` only the XML surfaces that belong to no run.
  void add_unlisted_files(size_t index) {
    RunDirectory& directory = directories_[index];
    Paths files = std::exchange(files_[index], {});
    remove_claimed_files(files);
    remove_claimed_files(directory.unmatched_files);
    const auto is_piece = [&](const fs::path& file) { return matches_piece_pattern(file, static_cast<int>(index)); };
    skip_files(directory, extract_files(files, is_piece), "a piece that no summary file lists");
    Paths surfaces = extract_surfaces(files);
    const fs::path* listing = directory.run ? &directory.run->path : listed_files_.find_listing(directory.path);
    if (listing != nullptr) {
      skip_files(directory, files, fmt::format("not listed in {}", listing->string()));
    } else {
      std::ranges::move(add_frames(directory, std::move(files)), std::back_inserter(surfaces));
    }
    if (directory.run) {
      attach_foam_patches(*directory.run);
      listed_files_.claim_surfaces(*directory.run);
      attach_surfaces(*directory.run, index, surfaces);
    } else if (RunSource* run = find_parent_run(directory)) {
      attach_surfaces(*run, index, surfaces);
    }
    if (directory.run || listing != nullptr) {
      return skip_files(directory, surfaces, "a surface that is not numbered like the frames");
    }
    files_[index] = extract_files(surfaces, is_xml_surface);
    add_surface_frames(directory, surfaces);
  }

  /// Sets the run of `directory` from `files`, which are neither listed nor surfaces. Returns those of lower dimension.
  Paths add_frames(RunDirectory& directory, Paths files) {
    const Paths block_lists = extract_files(files, is_block_list);
    if (block_lists.empty()) return add_series_run(directory, files, workers_);
    RunDirectory alternative = directory;
    Paths surfaces = add_series_run(alternative, files, workers_);
    if (alternative.run && alternative.run->entries.size() >= block_lists.size()) {
      directory = std::move(alternative);
      skip_files(directory, block_lists, "a multi-block file beside the frames");
      return surfaces;
    }
    skip_files(directory, files, "not named like the frames");
    const auto unsupported = std::ranges::find_if_not(block_lists, is_multi_block);
    if (unsupported == block_lists.end()) return add_series_run(directory, block_lists, workers_);
    directory.run =
        RunSource{.path = directory.path,
                  .error_message = fmt::format(
                      "{}: the only supported multi-block formats are .vtm and .vtmb; list the blocks in a .pvd",
                      unsupported->string())};
    return {};
  }

  /// Sets the run of `directory` from `files`, which are all POLYDATA or all XML surfaces.
  void add_surface_frames(RunDirectory& directory, const Paths& files) {
    Paths lines = add_series_run(directory, files, workers_);
    if (directory.run) lines = attach_surface_files(*directory.run, lines);
    skip_files(directory, lines, "a surface that is not numbered like the frames");
  }

  /// Returns the run of several frames in the parent of `directory`, or null if `directory` is not a part of one.
  RunSource* find_parent_run(const RunDirectory& directory) {
    if (directory.parent_index < 0 || has_design(directory)) return nullptr;
    std::optional<RunSource>& run = directories_[directory.parent_index].run;
    return run && !run->is_openfoam_case && run->entries.size() > 1 ? &*run : nullptr;
  }

  /// Moves the surface listings of directory `index` and the `files` that match the frames of `run` into it.
  void attach_surfaces(RunSource& run, size_t index, Paths& files) {
    const auto try_attach = [&](const RunSource& listing) { return attach_surface_listing(run, listing); };
    if (std::erase_if(surface_listings_[index], try_attach) > 0) listed_files_.claim_surfaces(run);
    remove_claimed_files(files);
    files = attach_surface_files(run, files);
  }

  /// XML surfaces are usually auxiliary output. They are frames only if there is no other run in the directory tree,
  /// or none in or below a directory that has a design.toml.
  void add_surface_runs() {
    std::vector<bool> contains_run(directories_.size());
    for (size_t index = directories_.size(); index-- > 0;) {
      const RunDirectory& directory = directories_[index];
      if (directory.run) contains_run[index] = true;
      if (contains_run[index] && directory.parent_index >= 0) contains_run[directory.parent_index] = true;
    }
    for (size_t index = 0; index < directories_.size(); ++index) {
      RunDirectory& directory = directories_[index];
      Paths& files = files_[index];
      if (contains_run[has_design(directory) ? index : 0]) {
        const std::string reason = "a surface beside other frames";
        skip_listings(directory, surface_listings_[index], reason);
        remove_claimed_files(files);
        skip_files(directory, files, reason);
        continue;
      }
      listed_files_.select_listed_run(directory, std::move(surface_listings_[index]));
      remove_claimed_files(files);
      const fs::path* listing = directory.run ? &directory.run->path : listed_files_.find_listing(directory.path);
      if (listing != nullptr) skip_files(directory, files, fmt::format("not listed in {}", listing->string()));
      if (listing == nullptr) add_surface_frames(directory, files);
    }
  }

  const std::string& pattern_;
  ListedFiles listed_files_;
  FrameWorkers workers_{{}, 1};
  std::vector<RunDirectory> directories_;
  std::vector<Paths> files_;  ///< The VTK files of each directory that are still to be classified.
  std::vector<std::vector<RunSource>> surface_listings_;  ///< Likewise, its listings that have only XML surfaces.
};

}  // namespace

fs::path get_design_path(const fs::path& directory) { return directory / "design.toml"; }
bool has_design(const RunDirectory& directory) { return fs::exists(get_design_path(directory.path)); }

std::vector<RunDirectory> scan_directories(const fs::path& root, const std::string& frame_pattern) {
  return DirectoryScanner(frame_pattern).scan(root);
}

RunDirectory scan_file(const fs::path& file, const std::string& frame_pattern) {
  if (get_extension(file) == ".foam" || get_extension(file) == ".openfoam") {
    RunDirectory directory{file.has_parent_path() ? file.parent_path() : "."};
    require(openfoam::is_case_directory(directory.path), "{}: the OpenFOAM case has no constant/polyMesh",
            file.string());
    directory.run = read_case_run(directory.path, frame_pattern);
    require(!directory.run->entries.empty() || !directory.run->error_message.empty(),
            "{}: import.frames matches no time directory", file.string());
    return directory;
  }
  require(is_time_list(file) || is_frame_file(file),
          "{}: not a run; expected a directory of VTK frames, a .pvd, a .series, one frame or an OpenFOAM case",
          file.string());
  RunDirectory directory{file.parent_path()};
  RunSource run = is_time_list(file) ? read_listed_run(file, frame_pattern) : RunSource{.path = file};
  if (!is_time_list(file)) run.entries.push_back({FrameFiles{Paths{file}}, parse_times(Paths{file})[0]});
  if (run.entries.empty() && run.error_message.empty()) {
    run.error_message = fmt::format("{}: the file lists no frames{}", file.string(),
                                    matches_pattern(file, frame_pattern) ? "" : " that match import.frames");
  }
  attach_foam_patches(run);
  directory.run = std::move(run);
  return directory;
}

}  // namespace gnnengine::vtk
