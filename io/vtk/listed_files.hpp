// Reads the listings of a directory tree, and records the files that they claim.
#pragma once

#include <set>

#include "io/vtk/run_directories.hpp"

namespace gnnengine::vtk {

/// Whether `file` has the extension of a frame or of a surface.
bool is_frame_file(const std::filesystem::path& file);

/// Whether the name of `file` matches the glob `pattern`, which may be empty.
bool matches_pattern(const std::filesystem::path& file, const std::string& pattern);

/// Returns the run of a .pvd or .series. If `pattern` does not match the name of `listing`, it filters the rows.
RunSource read_listed_run(const std::filesystem::path& listing, const std::string& pattern);

class ListedFiles {
 public:
  explicit ListedFiles(const std::string& pattern) : pattern_(pattern) {}

  /// Sets the run of `directory` if it has a .pvd or .series, and removes these and the files that the pattern excludes
  /// from `files`. Returns the listings that have only XML surfaces, whose files remain unclaimed.
  std::vector<RunSource> claim_listed_files(RunDirectory& directory, Paths& files);
  /// Sets the run of `directory` to one of `runs`, which are from its listings, and claims its files.
  void select_listed_run(RunDirectory& directory, std::vector<RunSource> runs);
  void claim_surfaces(const RunSource& run);

  bool is_claimed(const std::filesystem::path& file) const;
  /// Returns the listing that has frames in `directory`, or null.
  const std::filesystem::path* find_listing(const std::filesystem::path& directory) const;
  /// Whether `file` has the name pattern of the pieces of a summary file in `directory`.
  bool matches_piece_pattern(const std::filesystem::path& file, const std::filesystem::path& directory) const;

 private:
  void claim_pieces(const std::filesystem::path& listing, const Paths& siblings);
  void claim_frames(const RunSource& run);
  /// Returns the runs of the .pvd or .series files in `listings` that add frames, and skips the others.
  std::vector<RunSource> read_listed_runs(RunDirectory& directory, const Paths& listings, const Paths& files) const;

  const std::string& pattern_;
  std::set<std::string> claimed_keys_;
  /// For each canonical directory with listed frames.
  std::map<std::filesystem::path, std::filesystem::path> listing_by_directory_;
  /// Relative to the directory of the summary file.
  std::set<std::pair<std::filesystem::path, std::string>> piece_patterns_;
};

}  // namespace gnnengine::vtk
