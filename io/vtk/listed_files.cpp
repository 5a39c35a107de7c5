#include "io/vtk/listed_files.hpp"

#include <fnmatch.h>

#include "io/util/files.hpp"
#include "io/vtk/read_file.hpp"

namespace gnnengine::vtk {
namespace {

namespace fs = std::filesystem;

/// Returns the same value for all paths to one directory entry.
fs::path get_file_key(const fs::path& file) {
  std::error_code error;
  return fs::weakly_canonical(fs::absolute(file).parent_path(), error) / file.filename();
}

Paths get_listed_files(const RunSource& run) {
  Paths files;
  for (const RunSource::Entry& entry : run.entries) {
    files.insert(files.end(), entry.files.begin(), entry.files.end());
    files.insert(files.end(), entry.earlier_files.begin(), entry.earlier_files.end());
  }
  return files;
}

/// Each call of `foamToVTK -legacy` in OpenFOAM v1912 replaces the .series by one with only its own frames. That
/// version is recognised by its names, which have only the counter. All its frames have a TimeValue.
bool is_partial_foam_series(const fs::path& listing, const Paths& listed_files, const Paths& files) {
  constexpr size_t kPrefixSize = 100;
  if (listed_files.empty() || read_file_prefix(listing, kPrefixSize).find(R"("name" : "_)") == std::string::npos)
    return false;
  const std::string pattern = get_name_pattern(listed_files[0].filename());
  const auto is_frame = [&](const fs::path& file) { return get_name_pattern(file.filename()) == pattern; };
  return std::ranges::count_if(files, is_frame) > std::ssize(listed_files);
}

}  // namespace

bool is_frame_file(const fs::path& file) { return is_mesh_file(file) || is_piece_list(file) || is_multi_block(file); }

bool matches_pattern(const fs::path& file, const std::string& pattern) {
  return pattern.empty() || fnmatch(pattern.c_str(), file.filename().c_str(), 0) == 0;
}

RunSource read_listed_run(const fs::path& listing, const std::string& pattern) {
  RunSource run{.path = listing, .times_are_listed = true};
  try {
    for (auto& [time, frame] : read_time_list(listing)) {
      if (!matches_pattern(listing, pattern)) {
        const auto is_excluded = [&](const fs::path& file) { return !matches_pattern(file, pattern); };
        std::erase_if(frame.files, is_excluded);
        std::erase_if(frame.earlier_files, is_excluded);
        if (frame.files.empty() && frame.earlier_files.empty()) continue;
        if (frame.files.empty()) {
          frame.files.push_back(frame.earlier_files.back());
          frame.earlier_files.pop_back();
        }
      }
      run.entries.push_back({std::move(frame), time});
    }
  } catch (const Error& error) {
    run.error_message = fmt::format("{}: {}", listing.string(), error.what());
  }
  return run;
}

bool ListedFiles::is_claimed(const fs::path& file) const { return claimed_keys_.contains(get_file_key(file)); }

void ListedFiles::claim_pieces(const fs::path& listing, const Paths& siblings) {
  Paths pieces;
  try {
    std::vector<fs::path> listed_pieces = read_pieces(listing);
    // This throws on a cycle of nested files, which would otherwise claim each other and never be reported.
    if (std::ranges::any_of(listed_pieces, is_multi_block)) read_blocks(listing);
    pieces = std::move(listed_pieces);
  } catch (const Error&) {
    // The listing is reported when its frame is read. Its pieces usually extend its name.
    std::ranges::copy_if(siblings, std::back_inserter(pieces), [&](const fs::path& file) {
      return !is_piece_list(file) && is_mesh_file(file) && file.stem().string().starts_with(listing.stem().string());
    });
  }
  for (const fs::path& piece : pieces) claimed_keys_.insert(get_file_key(piece));
  // foamToVTK lists the patches of a frame a second time.
  if (is_multi_block(listing))
    claimed_keys_.insert(get_file_key(listing.parent_path() / listing.stem() / "boundary.vtm"));
  if (pieces.empty()) return;
  piece_patterns_.emplace(listing.parent_path(), get_name_pattern(pieces[0].lexically_relative(listing.parent_path())));
}

/// A restart may list the first frames of a sibling run. Those remain frames of that run too.
void ListedFiles::claim_frames(const RunSource& run) {
  if (run.entries.empty()) return;
  const fs::path listing_directory = get_file_key(run.path).parent_path();
  const fs::path last_directory = get_file_key(run.entries.back().files[0]).parent_path();
  for (const fs::path& file : get_listed_files(run)) {
    const fs::path key = get_file_key(file);
    const bool is_inside = std::ranges::mismatch(listing_directory, key).in1 == listing_directory.end();
    if (!is_inside && key.parent_path() != last_directory) continue;
    claimed_keys_.insert(key);
    listing_by_directory_.emplace(key.parent_path(), run.path);
  }
}

std::vector<RunSource> ListedFiles::read_listed_runs(RunDirectory& directory, const Paths& listings,
                                                     const Paths& files) const {
  std::vector<RunSource> runs;
  for (const fs::path& listing : listings) {
    RunSource run = read_listed_run(listing, pattern_);
    const Paths listed_files = get_listed_files(run);
    const char* reason = nullptr;
    if (!matches_pattern(listing, pattern_)) {
      // The pattern selects frames, and the listing gives their times only if it has all of them.
      if (listed_files.empty()) continue;
      std::set<std::string> keys;
      std::ranges::transform(listed_files, std::inserter(keys, keys.end()), get_file_key);
      const auto is_unlisted = [&](const fs::path& file) {
        return is_frame_file(file) && !is_xml_surface(file) && !is_claimed(file) && !keys.contains(get_file_key(file));
      };
      if (std::ranges::any_of(files, is_unlisted)) reason = "the listing lacks frames that import.frames selects";
    }
    if (is_partial_foam_series(listing, listed_files, files))
      reason = "it lacks the frames of an earlier foamToVTK call";
    if (run.error_message.empty() &&
        std::ranges::all_of(listed_files, [&](const fs::path& file) { return is_claimed(file); })) {
      reason = listed_files.empty() ? "the file lists no frames in a supported format"
                                    : "another listing has the same frames";
    }
    if (reason != nullptr) directory.skipped.push_back({Paths{listing}, reason});
    if (reason == nullptr) runs.push_back(std::move(run));
  }
  return runs;
}

std::vector<RunSource> ListedFiles::claim_listed_files(RunDirectory& directory, Paths& files) {
  Paths listings = extract_files(files, is_time_list);
  const auto is_excluded = [&](const fs::path& file) { return !matches_pattern(file, pattern_); };
  if (!std::ranges::all_of(listings, is_excluded)) std::erase_if(listings, is_excluded);
  directory.unmatched_files = extract_files(files, is_excluded);
  for (const fs::path& file : files) {
    if (is_piece_list(file) || is_block_list(file)) claim_pieces(file, files);
  }
  std::vector<RunSource> runs = read_listed_runs(directory, listings, files);
  const auto surface_runs = std::ranges::stable_partition(
      runs, [](const RunSource& run) { return run.entries.empty() || !is_xml_surface(run.entries[0].files[0]); });
  std::vector<RunSource> surface_listings(surface_runs.begin(), surface_runs.end());
  runs.erase(surface_runs.begin(), surface_runs.end());
  select_listed_run(directory, std::move(runs));
  return surface_listings;
}

void ListedFiles::select_listed_run(RunDirectory& directory, std::vector<RunSource> runs) {
  const auto is_pvd = [](const RunSource& run) { return get_extension(run.path) == ".pvd"; };
  const bool has_pvd = std::ranges::any_of(runs, is_pvd);
  for (const RunSource& run : runs) {
    if (has_pvd && !is_pvd(run)) {
      directory.skipped.push_back({{run.path}, "a .pvd takes precedence"});
      continue;
    }
    claim_frames(run);
    claim_surfaces(run);
  }
  if (has_pvd) std::erase_if(runs, std::not_fn(is_pvd));
  if (runs.size() == 1) directory.run = std::move(runs[0]);
  if (runs.size() > 1) {
    directory.run =
        RunSource{.path = directory.path,
                  .error_message = fmt::format("{}: the directory contains {} {} files; pass the one to read",
                                               directory.path.string(), runs.size(), get_extension(runs[0].path))};
  }
}

void ListedFiles::claim_surfaces(const RunSource& run) {
  for (const RunSource::Entry& entry : run.entries) {
    for (const SurfaceFile& surface : entry.surfaces) claimed_keys_.insert(get_file_key(surface.path));
  }
}

const fs::path* ListedFiles::find_listing(const fs::path& directory) const {
  const auto found = listing_by_directory_.find(fs::canonical(directory));
  return found != listing_by_directory_.end() ? &found->second : nullptr;
}

bool ListedFiles::matches_piece_pattern(const fs::path& file, const fs::path& directory) const {
  const fs::path base_directory = (directory / "file").parent_path();
  return !piece_patterns_.empty() &&
         piece_patterns_.contains({base_directory, get_name_pattern(file.lexically_relative(base_directory))});
}

}  // namespace gnnengine::vtk
