// Groups files whose names differ only in their numbers into series, and parses times from those numbers.
#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gnnengine::vtk {

using Paths = std::vector<std::filesystem::path>;
/// The number in a file's name that identifies its frame, if there is one.
using FileNumber = std::optional<double>;
using FilesByNumber = std::map<FileNumber, std::filesystem::path>;

/// Moves the files that satisfy `predicate` out of `files`, and returns them.
template <class Predicate>
Paths extract_files(Paths& files, const Predicate& predicate) {
  const auto matching_files = std::ranges::stable_partition(files, std::not_fn(predicate));
  Paths extracted(matching_files.begin(), matching_files.end());
  files.erase(matching_files.begin(), matching_files.end());
  return extracted;
}

/// Returns `file` in lower case, with a placeholder for each number before its extension.
std::string get_name_pattern(const std::filesystem::path& file);

/// Groups files of one directory by their name pattern.
std::vector<Paths> group_into_series(const Paths& files);

/// Whether the name of `file` has a number before its extension.
bool has_number(const std::filesystem::path& file);

/// Returns the time of each file of `series`: the last number that differs between the names. Returns no times if the
/// names have no number, or if the order of the files depends on whether a dot is a decimal point.
std::vector<FileNumber> parse_times(const Paths& series);

/// Splits `series` by label: the stem of a name without its time, such as "wall2" for wall2_10.vtp. Returns nothing if
/// two files have the same label and time.
std::map<std::string, FilesByNumber> split_by_label(const Paths& series);

/// Returns the stem of `file` without its numbers, or "surface" if nothing remains.
std::string make_surface_name(const std::filesystem::path& file);

}  // namespace gnnengine::vtk
