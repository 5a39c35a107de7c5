#include "io/vtk/series_run.hpp"

#include <algorithm>
#include <ranges>

namespace gnnengine::vtk {
namespace {

/// A series, and the outline of one of its files.
struct ProbedSeries {
  FilesByNumber files;
  FileFrame outline = {};

  int get_dimensions() const { return outline.frame.domain.dimensions; }
};

/// Returns the series of `groups` with the outlines of their files at one number. Returns nothing if there is only one
/// series, if they share no number, or if the files are unreadable.
std::vector<ProbedSeries> probe_series(std::span<const Paths> groups, FrameWorkers& workers) {
  constexpr int kMaxAttemptCount = 3;
  std::vector<ProbedSeries> all_series;
  for (const Paths& group : groups) {
    std::map<std::string, FilesByNumber> series_by_label = split_by_label(group);
    if (series_by_label.empty()) return {};
    for (auto& [label, files] : series_by_label) all_series.push_back({std::move(files)});
  }
  if (all_series.size() < 2) return {};
  int attempt_count = 0;
  // The last frames come first, because the first one may lack fields or facets.
  for (const FileNumber& number : all_series[0].files | std::views::keys | std::views::reverse) {
    std::vector<FrameFiles> requests;
    for (const ProbedSeries& series : all_series) {
      if (series.files.contains(number))
        requests.push_back({.files = {series.files.at(number)}, .is_outline_only = true});
    }
    if (requests.size() < all_series.size()) continue;
    workers.request_frames(std::move(requests));
    bool is_readable = true;
    for (size_t index = 0; index < all_series.size() && is_readable; ++index) {
      all_series[index].outline = workers.receive_next_frame();
      is_readable = all_series[index].outline.error_message.empty();
    }
    if (is_readable) return all_series;
    if (++attempt_count == kMaxAttemptCount) break;
  }
  return {};
}

/// Whether all series have the same time, and each has a field that no other has.
bool is_one_series_per_field(std::span<const ProbedSeries> all_series) {
  const auto is_unique_field = [&](const Field& field) {
    return 1 == std::ranges::count_if(all_series, [&](const ProbedSeries& series) {
             return std::ranges::count(series.outline.frame.fields, field.name, &Field::name) > 0;
           });
  };
  return std::ranges::all_of(all_series, [&](const ProbedSeries& series) {
    return series.outline.frame.time == all_series[0].outline.frame.time &&
           std::ranges::any_of(series.outline.frame.fields, is_unique_field);
  });
}

/// Adds the frames of `all_series` to `run`, and returns the files of the series of lower dimension.
Paths add_probed_series(RunSource& run, std::vector<ProbedSeries> all_series) {
  const int dimensions = std::ranges::max_element(all_series, {}, &ProbedSeries::get_dimensions)->get_dimensions();
  const auto is_surface = [&](const ProbedSeries& series) { return series.get_dimensions() < dimensions; };
  Paths surface_files;
  for (const ProbedSeries& series : all_series) {
    if (is_surface(series)) std::ranges::copy(series.files | std::views::values, std::back_inserter(surface_files));
  }
  std::erase_if(all_series, is_surface);
  const bool merges_fields = is_one_series_per_field(all_series);
  std::map<FileNumber, size_t> entry_indices;
  for (const ProbedSeries& series : all_series) {
    for (const auto& [number, file] : series.files) {
      const auto [entry, is_new] = entry_indices.emplace(number, run.entries.size());
      if (is_new || !merges_fields) {
        run.entries.push_back({FrameFiles{Paths{file}}, number});
      } else {
        run.entries[entry->second].field_files.push_back(file);
      }
    }
  }
  return surface_files;
}

}  // namespace

Paths add_series_run(RunDirectory& directory, const Paths& files, FrameWorkers& workers) {
  std::vector<Paths> groups = group_into_series(files);
  const auto skip_series = [&](const auto& should_skip, const char* reason) {
    if (std::ranges::all_of(groups, should_skip)) return;
    for (const Paths& series : groups) {
      if (should_skip(series)) directory.skipped.push_back({series, reason});
    }
    std::erase_if(groups, should_skip);
  };
  skip_series([](const Paths& series) { return !has_number(series[0]); }, "no number in the name, unlike the frames");
  skip_series([](const Paths& series) { return series.size() == 1; }, "not named like the frames");
  RunSource run{.path = directory.path};
  Paths surface_files;
  if (std::vector<ProbedSeries> all_series = probe_series(groups, workers); !all_series.empty()) {
    surface_files = add_probed_series(run, std::move(all_series));
    groups.clear();
  }
  for (const Paths& series : groups) {
    const std::vector<FileNumber> times = parse_times(series);
    for (size_t index = 0; index < series.size(); ++index)
      run.entries.push_back({FrameFiles{Paths{series[index]}}, times[index]});
  }
  std::ranges::stable_sort(run.entries, {}, &RunSource::Entry::time);
  if (!run.entries.empty()) directory.run = std::move(run);
  return surface_files;
}

}  // namespace gnnengine::vtk
