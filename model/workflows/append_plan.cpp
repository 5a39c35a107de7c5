#include "model/workflows/append_plan.hpp"

#include <algorithm>

#include "io/dataset/face_matching.hpp"
#include "model/workflows/workflow_error.hpp"

namespace gnnengine {
namespace {

template <class Value>
size_t hash_values(const std::vector<Value>& values) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value)});
}

size_t hash_patch_faces(std::span<const Patch> patches) {
  std::vector<size_t> hashes;
  for (const Patch& patch : patches) {
    hashes.insert(hashes.end(), {std::hash<std::string>()(patch.name + '/' + patch.neighbour),
                                 static_cast<size_t>(patch.type), hash_values(list_face_centres({&patch, 1}))});
  }
  return hash_values(hashes);
}

size_t hash_conditions(std::span<const Patch> patches, const std::string& field) {
  std::vector<size_t> hashes;
  for (const Patch& patch : patches) {
    if (const PatchCondition* condition = patch.find_condition(field))
      hashes.insert(hashes.end(), {static_cast<size_t>(condition->type), hash_values(condition->values)});
  }
  return hash_values(hashes);
}

/// Returns the index pairs at which the sorted times of `found` and `stored` match. The comparison has a tolerance,
/// because a file name and a .pvd may round a time differently.
std::vector<std::pair<size_t, size_t>> pair_frames(const RunInfo& found, const RunInfo& stored) {
  const double tolerance = 1e-4 * estimate_time_step(stored.times.size() > 1 ? stored.times : found.times);
  std::vector<std::pair<size_t, size_t>> pairs;
  auto candidate = stored.times.begin();
  for (size_t index = 0; index < found.times.size(); ++index) {
    candidate = std::lower_bound(candidate, stored.times.end(), found.times[index] - tolerance);
    if (candidate != stored.times.end() && *candidate <= found.times[index] + tolerance)
      pairs.emplace_back(index, candidate++ - stored.times.begin());
  }
  return pairs;
}

/// A missing design.toml does not change the stored design.
bool changes_design(const RunInfo& found, const RunInfo& stored) {
  return !found.design.empty() && found.design != stored.design;
}

}  // namespace

AppendPlanner::FrameDigest AppendPlanner::compute_digest(const Frame& frame) {
  FrameDigest digest{frame.time, frame.domain, frame.unstructured ? hash_values(frame.unstructured->centres) : 0,
                     hash_patch_faces(frame.patches)};
  for (const Field& field : frame.fields) {
    if (field.role != Role::none) digest.fields_with_roles.push_back(field);
    const std::vector<float> rounded(field.values.begin(), field.values.end());
    digest.field_hashes[field.name] = {hash_values(field.values),
                                       hash_values(std::vector<double>(rounded.begin(), rounded.end())),
                                       hash_conditions(frame.patches, field.name)};
  }
  std::ranges::sort(digest.fields_with_roles, {}, &FieldSpec::name);
  return digest;
}

void AppendPlanner::add_frame(const Frame& frame) { pending_frames_.push_back(compute_digest(frame)); }

void AppendPlanner::end_run(const vtk::RunSource& source, RunInfo info, std::span<const size_t> kept_indices) {
  FoundRun found{source, std::move(info)};
  for (const size_t index : kept_indices) {
    found.info.times.push_back(pending_frames_[index].time);
    found.frames.push_back(std::move(pending_frames_[index]));
  }
  pending_frames_.clear();
  if (!kept_indices.empty()) found_runs_.push_back(std::move(found));
}

const AppendPlanner::FrameDigest& AppendPlanner::get_stored_digest(const RunInfo& stored, size_t frame_index) {
  callbacks_.throw_if_cancelled();
  const std::pair key(stored.name, frame_index);
  if (!stored_digests_.contains(key))
    stored_digests_[key] = compute_digest(data_.read_frame_with_all_fields(stored, frame_index));
  return stored_digests_[key];
}

std::string AppendPlanner::find_difference(const FoundRun& found, const RunInfo& stored, const FramePairs& pairs) {
  const FrameDigest& first_stored = get_stored_digest(stored, 0);
  if (!found.frames[0].domain.matches(first_stored.domain) || found.frames[0].mesh_hash != first_stored.mesh_hash)
    return "its mesh has changed";
  if (found.frames[0].patch_hash != first_stored.patch_hash) return "its patches have changed";
  for (const auto& [found_index, stored_index] : pairs) {
    const FrameDigest& frame = found.frames[found_index];
    size_t common_field_count = 0;
    for (const auto& [name, stored_hash] : get_stored_digest(stored, stored_index).field_hashes) {
      const auto hash = frame.field_hashes.find(name);
      if (hash == frame.field_hashes.end()) continue;
      if (stored_hash.exact != hash->second.exact && stored_hash.exact != hash->second.rounded)
        return fmt::format("its field '{}' at time {:g} has changed", name, frame.time);
      if (stored_hash.conditions != hash->second.conditions)
        return fmt::format("its boundary conditions for field '{}' at time {:g} have changed", name, frame.time);
      ++common_field_count;
    }
    if (common_field_count == 0) return "its fields have changed";
  }
  // If all stored frames match, it is the same simulation. Otherwise it may only share the initial condition.
  if (pairs.size() == stored.times.size()) return {};
  if (changes_design(found.info, stored)) return "its design.toml has changed, and some stored frames are missing";
  if (pairs.size() == found.frames.size()) return {};
  if (pairs.empty() && found.info.times.front() < stored.times.back()) return "its times have changed";
  if (found.frames.size() > 1 && stored.times.size() > 1 &&
      !is_same_time_step(estimate_time_step(found.info.times), estimate_time_step(stored.times))) {
    return "its time step has changed";
  }
  return {};
}

bool AppendPlanner::is_same_run(const FoundRun& found, const RunInfo& stored) {
  const FramePairs pairs = pair_frames(found.info, stored);
  if (found.info.source != stored.source) {
    std::error_code ignored_error;
    const bool source_exists = std::filesystem::exists(stored.source, ignored_error);
    if (source_exists && found.info.design != stored.design) return false;
    // Different runs often share their first frame, and a restart shares one with the run that it starts from.
    const bool one_frame_suffices =
        stored.times.size() == 1 && (found.frames.size() == 1 || !source_exists) && !changes_design(found.info, stored);
    if (pairs.size() < (one_frame_suffices ? 1 : 2)) return false;
  }
  return find_difference(found, stored, pairs).empty();
}

void AppendPlanner::require_same_fields(const FoundRun& found, const RunInfo& stored, const RunImport& import) {
  // The first and last frames that remain of the stored run represent the others.
  std::set<double> kept_times(stored.times.begin(), stored.times.end());
  for (const auto& [found_time, stored_time] : import.superseded_times) kept_times.erase(stored_time);
  if (kept_times.empty()) return;
  std::map<double, const FrameDigest*> frames;
  for (const double time : {*kept_times.begin(), *kept_times.rbegin()})
    frames[time] = &get_stored_digest(stored, std::ranges::find(stored.times, time) - stored.times.begin());
  for (const FrameDigest& frame : found.frames) {
    if (!import.skipped_times.contains(frame.time)) frames[frame.time] = &frame;
  }
  const std::vector<FieldSpec>& last_fields = frames.rbegin()->second->fields_with_roles;
  for (const auto& [time, frame] : frames) {
    const std::vector<FieldSpec>& fields = frame->fields_with_roles;
    require(time == frames.begin()->first ? are_initial_fields(fields, last_fields) : fields == last_fields,
            "{}: run {} of {} would have the fields {} at time {:g}, but {} at time {:g}", found.source.path.string(),
            stored.name, data_.path(), describe_fields(fields), time, describe_fields(last_fields),
            frames.rbegin()->first);
  }
}

std::optional<RunImport> AppendPlanner::plan_update(const FoundRun& found, const RunInfo& stored) {
  RunImport import{found.source, stored};
  for (const auto& [found_index, stored_index] : pair_frames(found.info, stored)) {
    const auto& fields = found.frames[found_index].field_hashes;
    const auto& stored_fields = get_stored_digest(stored, stored_index).field_hashes;
    if (fields.size() > stored_fields.size() &&
        std::ranges::all_of(stored_fields, [&](const auto& field) { return fields.contains(field.first); })) {
      import.superseded_times[found.info.times[found_index]] = stored.times[stored_index];
    } else {
      import.skipped_times.insert(found.info.times[found_index]);
    }
  }
  const std::string path = found.source.path;
  const size_t written_count = found.frames.size() - import.skipped_times.size();
  if (written_count > 0) {
    require_same_fields(found, stored, import);
    callbacks_.log_line("{}: {} frames are added to run {} or extended with new fields", path, written_count,
                        stored.name);
  } else if (found.info.source == stored.source && !changes_design(found.info, stored)) {
    callbacks_.log_line("{}: skipped, because {} already contains it", path, data_.path());
    return std::nullopt;
  } else {
    import.source.entries.clear();
  }
  if (found.info.source != stored.source) callbacks_.log_line("{}: is the new path of run {}", path, stored.name);
  if (changes_design(found.info, stored))
    callbacks_.log_line("{}: its design.toml replaces that of run {}", path, stored.name);
  return import;
}

std::vector<RunImport> AppendPlanner::plan_imports() {
  std::vector<const RunInfo*> matches(found_runs_.size());
  std::set<const RunInfo*> matched_runs;
  // Each stored run matches at most one found run: the one at its source path, or else one that has moved.
  for (const bool same_path : {true, false}) {
    for (size_t index = 0; index < found_runs_.size(); ++index) {
      const FoundRun& found = found_runs_[index];
      for (const RunInfo& stored : data_.runs()) {
        if (matches[index] == nullptr && (found.info.source == stored.source) == same_path &&
            !matched_runs.contains(&stored) && is_same_run(found, stored)) {
          matches[index] = *matched_runs.insert(&stored).first;
        }
      }
    }
  }
  std::vector<RunImport> imports;
  for (size_t index = 0; index < found_runs_.size(); ++index) {
    const FoundRun& found = found_runs_[index];
    if (matches[index] != nullptr) {
      if (std::optional<RunImport> update = plan_update(found, *matches[index])) imports.push_back(std::move(*update));
      continue;
    }
    for (const RunInfo& stored : data_.runs()) {
      if (found.info.source != stored.source || matched_runs.contains(&stored)) continue;
      throw WorkflowError(
          WorkflowError::Cause::changed_run,
          "{}: {} since it was imported into {} as run {}; rename it to add it as another run, or import all runs "
          "again",
          found.source.path.string(), find_difference(found, stored, pair_frames(found.info, stored)), data_.path(),
          stored.name);
    }
    imports.push_back({found.source});
  }
  return imports;
}

RunMerger::RunMerger(const RunImport& import, DataSetWriter& writer) : import_(import), writer_(writer) {
  if (!import.stored) return;
  writer.reopen_run(*import.stored);
  written_times_ = import.stored->times;
}

void RunMerger::add_frame(const Frame& frame) {
  written_indices_.emplace_back();
  if (import_.skipped_times.contains(frame.time)) return;
  writer_.add(frame);
  written_indices_.back() = written_times_.size();
  written_times_.push_back(frame.time);
}

void RunMerger::end_run(RunInfo info, std::span<const size_t> kept_indices) {
  std::map<double, size_t> index_by_time;
  for (size_t index = 0; import_.stored && index < import_.stored->times.size(); ++index)
    index_by_time[written_times_[index]] = index;
  for (const size_t kept_index : kept_indices) {
    const std::optional<size_t> index = written_indices_[kept_index];
    if (!index) continue;
    const double time = written_times_[*index];
    if (import_.superseded_times.contains(time)) index_by_time.erase(import_.superseded_times.at(time));
    index_by_time[time] = *index;
  }
  std::vector<size_t> indices;
  indices.reserve(index_by_time.size());
  for (const auto& [time, index] : index_by_time) indices.push_back(index);
  if (import_.stored && info.design.empty()) info.design = import_.stored->design;
  writer_.end_run(info, indices);
}

}  // namespace gnnengine
