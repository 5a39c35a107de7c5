#include "io/vtk/run_source.hpp"

#include <algorithm>
#include <set>

#include "io/openfoam/case_properties.hpp"
#include "io/openfoam/case_writer.hpp"
#include "io/util/files.hpp"
#include "io/util/strings.hpp"
#include "io/vtk/read_geometry.hpp"
#include "io/vtk/run_directories.hpp"
#include "io/vtk/surface_series.hpp"

namespace gnnengine::vtk {
namespace {

namespace fs = std::filesystem;

/// Returns the case directory if `run` is the output of foamToVTK in its subdirectory VTK, or else an empty path.
fs::path find_exported_case(const RunSource& run) {
  if (run.entries.empty()) return {};
  const fs::path& file = run.entries[0].files[0];
  const bool has_patches = std::ranges::any_of(run.entries[0].surfaces, &SurfaceFile::is_declared_boundary);
  const bool is_export = is_multi_block(file) || has_patches || run.path.string().ends_with(".vtk.series");
  const fs::path directory = fs::absolute(file).lexically_normal().parent_path();
  return is_export && directory.filename() == "VTK" ? directory.parent_path() : fs::path();
}

/// False for a single file or for files without numbers, which may be a mesh or a preview instead of a run.
bool is_time_series(const RunSource& run) {
  if (run.times_are_listed || !run.error_message.empty()) return true;
  const fs::path& first_file = run.entries[0].files[0];
  return run.entries.size() > 1 ? has_number(first_file) : is_piece_list(first_file);
}

/// Decides which of the frames in a directory tree are runs.
class RunSelector {
 public:
  explicit RunSelector(std::vector<RunDirectory> directories) : directories_(std::move(directories)) {}

  std::vector<RunSource> select_runs() {
    skip_auxiliary_output();
    skip_isolated_frames();
    const std::vector<int> run_counts = count_runs();
    std::vector<RunSource> runs;
    for (int index = 0; index < std::ssize(directories_); ++index) {
      RunDirectory& directory = directories_[index];
      if (directory.run) runs.push_back(make_run_source(index, run_counts));
      if (!directory.run && run_counts[index] > 1 && has_design(directory)) {
        directory.skipped.push_back({{get_design_path(directory.path)}, "each run needs its own design.toml"});
      }
      if (!directory.unmatched_files.empty() && find_enclosing_run(index) == nullptr && run_counts[index] == 0) {
        directory.skipped.push_back({directory.unmatched_files, "import.frames matches no file in this directory"});
      }
    }
    std::ranges::sort(runs, {}, &RunSource::path);
    return runs;
  }

  std::vector<std::string> format_skip_messages() const {
    std::vector<std::string> messages;
    for (const RunDirectory& directory : directories_) {
      for (const auto& [files, reason] : directory.skipped) {
        messages.push_back(fmt::format("{}{}: skipped ({})", files[0].string(),
                                       files.size() > 1 ? fmt::format(" and {} more", files.size() - 1) : "", reason));
      }
    }
    std::ranges::sort(messages);
    return messages;
  }

 private:
  /// Returns the nearest directory with a run above the one with `index`, or null.
  const RunDirectory* find_enclosing_run(int index) const {
    while ((index = directories_[index].parent_index) >= 0) {
      if (directories_[index].run) return &directories_[index];
    }
    return nullptr;
  }

  /// Returns the number of runs in or below each directory.
  std::vector<int> count_runs() const {
    std::vector<int> counts;
    std::ranges::transform(directories_, std::back_inserter(counts),
                           [](const RunDirectory& directory) { return directory.run ? 1 : 0; });
    for (size_t index = counts.size(); index-- > 1;) counts[directories_[index].parent_index] += counts[index];
    return counts;
  }

  static void skip_run(RunDirectory& directory, const RunSource& run, std::string reason) {
    Paths files;
    for (const RunSource::Entry& entry : run.entries) files.push_back(entry.files[0]);
    if (run.times_are_listed || files.empty()) files = {run.path};
    directory.skipped.push_back({std::move(files), std::move(reason)});
    directory.run.reset();
  }

  /// Skips auxiliary output in a run's subdirectories: meshes, facets, predictions, and any shorter series if the run
  /// has a design.toml.
  void skip_auxiliary_output() {
    for (int index = 0; index < std::ssize(directories_); ++index) {
      RunDirectory& directory = directories_[index];
      const RunDirectory* enclosing_run = find_enclosing_run(index);
      if (!directory.run || enclosing_run == nullptr || !enclosing_run->run) continue;
      const RunSource& run = *directory.run;
      // VTK files in an OpenFOAM case are samples or conversions of its fields, or predictions.
      const bool is_output = !run.is_openfoam_case || openfoam::CaseWriter::is_output(run.path);
      if (is_output && enclosing_run->run->is_openfoam_case) {
        skip_run(directory, run, fmt::format("inside the OpenFOAM case {}", enclosing_run->path.string()));
        continue;
      }
      if (run.is_openfoam_case || has_design(directory)) continue;
      const fs::path first_file = run.entries.empty() ? fs::path() : run.entries[0].files[0];
      const bool is_prediction = first_file.filename().string().starts_with("predicted-");
      const bool is_auxiliary =
          is_surface_file(first_file) || !is_time_series(run) ||
          (has_design(*enclosing_run) && run.entries.size() <= enclosing_run->run->entries.size());
      if (is_prediction || (is_time_series(*enclosing_run->run) ? is_auxiliary : is_unnumbered(run))) {
        skip_run(directory, run, fmt::format("inside the run {}", enclosing_run->path.string()));
      }
    }
  }

  static bool is_unnumbered(const RunSource& run) {
    return !is_time_series(run) && !has_number(run.entries[0].files[0]);
  }

  /// Skips single frames above other runs, and files without numbers beside runs of several frames.
  void skip_isolated_frames() {
    const std::vector<int> run_counts = count_runs();
    const bool has_series = std::ranges::any_of(
        directories_, [](const RunDirectory& directory) { return directory.run && is_time_series(*directory.run); });
    for (size_t index = 0; index < directories_.size(); ++index) {
      RunDirectory& directory = directories_[index];
      if (!directory.run || is_time_series(*directory.run)) continue;
      if (run_counts[index] > 1 || (has_series && is_unnumbered(*directory.run) && !has_design(directory))) {
        skip_run(directory, *directory.run, "no series of frames, unlike the runs beside it");
      }
    }
  }

  /// Returns the run of the directory with `index`, with its name and design file. A run may keep its frames in a
  /// subdirectory such as vtk/, so these come from the enclosing directories that contain no other run.
  RunSource make_run_source(int index, std::span<const int> run_counts) const {
    RunSource run = directories_[index].run.value_or(RunSource{});
    const int run_directory_index = index;
    for (; index >= 0 && (index == run_directory_index || run_counts[index] == 1);
         index = directories_[index].parent_index) {
      const RunDirectory& directory = directories_[index];
      if (index == run_directory_index || (index > 0 && !run.is_openfoam_case))
        run.name = get_base_name(directory.path.empty() ? "." : directory.path);
      if (run.design_file.empty() && has_design(directory)) run.design_file = get_design_path(directory.path);
    }
    // A listing above several runs refers to one of them, whose design.toml is in the directory of its frames.
    if (run.design_file.empty() && !run.entries.empty()) {
      const fs::path design_file = get_design_path(run.entries[0].files[0].parent_path());
      if (fs::exists(design_file)) run.design_file = design_file;
    }
    return run;
  }

  std::vector<RunDirectory> directories_;
};

/// Returns a run for each STL or OBJ file at or below `path`. Its design is in the TOML file with its stem, or else in
/// the design.toml beside it.
std::vector<RunSource> find_geometry_runs(const fs::path& path) {
  std::set<fs::path> files{path};
  if (fs::is_directory(path))
    files = {fs::recursive_directory_iterator(path, fs::directory_options::skip_permission_denied), {}};
  std::vector<RunSource> runs;
  for (const fs::path& file : files) {
    if (!is_geometry_file(file) || file.filename().string().starts_with('.')) continue;
    RunSource& run = runs.emplace_back(RunSource{.name = file.stem(), .path = file, .entries = {{{Paths{file}}, 0}}});
    for (const fs::path& design_file :
         {get_design_path(file.parent_path()), fs::path(file).replace_extension(".toml")}) {
      if (fs::exists(design_file)) run.design_file = design_file;
    }
  }
  return runs;
}

}  // namespace

bool RunSource::is_steady() const {
  const fs::path case_directory = is_openfoam_case ? path : find_exported_case(*this);
  return !case_directory.empty() && openfoam::is_steady_case(case_directory);
}

NamedDesign RunSource::load_design() const {
  NamedDesign design = design_file.empty() ? NamedDesign{} : read_design(design_file);
  if (is_openfoam_case) design.values.merge(openfoam::read_case_properties(path));
  return design;
}

std::vector<RunSource> find_runs(const fs::path& path, const std::string& frame_pattern,
                                 const std::function<void(std::string)>& report_skipped) {
  require(fs::exists(path), "{}: no such file or directory", path.string());
  const bool is_directory = fs::is_directory(path);
  if (!is_directory && is_geometry_file(path)) return find_geometry_runs(path);
  RunSelector selector(is_directory ? scan_directories(path, frame_pattern)
                                    : std::vector{scan_file(path, frame_pattern)});
  std::vector<RunSource> runs = selector.select_runs();
  for (std::string& message : selector.format_skip_messages()) {
    if (report_skipped) report_skipped(std::move(message));
  }
  if (runs.empty() && is_directory) runs = find_geometry_runs(path);
  require(!runs.empty(),
          "{}: the directory tree contains no .pvd and no VTK frames{}, and no OpenFOAM case with a mesh",
          path.string(), frame_pattern.empty() ? "" : " named " + frame_pattern);
  std::set<std::string> names;
  for (RunSource& run : runs) {
    if (!is_directory && !run.is_openfoam_case) run.name = path.stem().string();
    if (const fs::path case_directory = find_exported_case(run); case_directory.has_filename()) {
      run.name = case_directory.filename().string();
      const fs::path design_file = get_design_path(case_directory);
      if (run.design_file.empty() && fs::exists(design_file)) run.design_file = design_file;
    }
    run.name = make_unique_name(run.name, names);
  }
  return runs;
}

std::vector<std::filesystem::path> list_run_files(const RunSource& run) {
  std::vector<std::filesystem::path> paths{run.path, run.design_file};
  for (const RunSource::Entry& entry : run.entries) {
    paths.insert(paths.end(), entry.files.begin(), entry.files.end());
    paths.insert(paths.end(), entry.field_files.begin(), entry.field_files.end());
    std::ranges::transform(entry.surfaces, std::back_inserter(paths), &SurfaceFile::path);
  }
  return paths;
}

}  // namespace gnnengine::vtk
