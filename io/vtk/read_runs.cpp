#include "io/vtk/read_runs.hpp"

#include <algorithm>

#include "io/dataset/face_matching.hpp"

namespace gnnengine::vtk {
namespace {

/// The properties that must be equal for all frames of a run.
struct FrameSignature {
  Mesh mesh;  ///< Without the cells, if it is a tree.
  std::vector<Patch> patches;
  std::vector<FieldSpec> fields;
  bool has_time;
  bool ends_with_digit;
};

FrameSignature make_frame_signature(const RunSource& run, const FileFrame& file_frame) {
  const Frame& frame = file_frame.frame;
  std::vector<FieldSpec> fields = get_field_specs(frame.fields);
  std::erase_if(fields, [](const FieldSpec& field) { return field.role == Role::none; });
  std::ranges::sort(fields, {}, [](const FieldSpec& field) { return std::tie(field.role, field.name); });
  return {{frame.domain, {}, frame.unstructured},
          frame.patches,
          std::move(fields),
          run.times_are_listed || file_frame.has_time,
          file_frame.ends_with_digit};
}

std::string describe_roles(std::span<const FieldSpec> fields) {
  std::vector<std::string> descriptions;
  for (const FieldSpec& field : fields)
    descriptions.push_back(fmt::format("{} ({})", field.name, get_role_name(field.role)));
  return fmt::format("{}", fmt::join(descriptions, ", "));
}

/// Returns an empty string if `actual` is compatible with `expected`, the signature of the file `reference_name`.
std::string describe_mismatch(const FrameSignature& actual, const FrameSignature& expected,
                              const std::string& reference_name, bool is_first_frame) {
  if (is_first_frame ? !are_initial_fields(actual.fields, expected.fields) : actual.fields != expected.fields) {
    return fmt::format("the frame has the fields {} but {} has {}; the file may be truncated",
                       describe_roles(actual.fields), reference_name, describe_roles(expected.fields));
  }
  if (actual.mesh.node_kind() != expected.mesh.node_kind()) {
    return fmt::format("the frame has values on {}, but {} has values on {}",
                       describe_node_kind(actual.mesh.node_kind()), reference_name,
                       describe_node_kind(expected.mesh.node_kind()));
  }
  if (!actual.mesh.domain.matches(expected.mesh.domain)) {
    return fmt::format("the frame covers {}, but {} covers {}", actual.mesh.domain.to_string(), reference_name,
                       expected.mesh.domain.to_string());
  }
  if (!actual.mesh.has_same_nodes(expected.mesh)) {
    return fmt::format("the mesh differs from that of {}; only a quadtree or an octree may change in time",
                       reference_name);
  }
  if (!have_same_faces(actual.patches, expected.patches))
    return fmt::format("the patches differ from those of {}", reference_name);
  if (actual.has_time != expected.has_time) {
    return fmt::format("the frame has {} TimeValue, unlike {}", actual.has_time ? "a" : "no", reference_name);
  }
  if (actual.ends_with_digit && !expected.ends_with_digit) {
    return fmt::format("truncated: the file lacks the final line break that {} has", reference_name);
  }
  return {};
}

/// Either file may be the correct one, so this error is fatal even if damaged files are skipped.
[[noreturn]] void throw_duplicate_time(const std::filesystem::path& file, const std::filesystem::path& other_file,
                                       double time) {
  throw Error(
      "{}: the frame has the same time as {}, {:g}; choose one series with import.frames, or list the frames in a .pvd",
      file.string(), other_file.filename().string(), time);
}

class RunValidator {
 public:
  RunValidator(const RunSource& run, const ImportOptions& import_options)
      : run_(run), import_options_(import_options) {}

  void add_frame(const std::filesystem::path& file, const FileFrame& file_frame) {
    FrameSignature signature = make_frame_signature(run_, file_frame);
    const auto group = std::ranges::find_if(groups_, [&](const FrameGroup& candidate) {
      return candidate.signature.ends_with_digit == signature.ends_with_digit &&
             describe_mismatch(signature, candidate.signature, "", false).empty();
    });
    const size_t group_index = group - groups_.begin();
    if (group == groups_.end())
      groups_.push_back({std::move(signature), file.filename(), describe_missing_field(file_frame.frame)});
    ++groups_[group_index].frame_count;
    frames_.push_back({file, file_frame.frame.time, group_index, frames_.size()});
  }

  /// Returns the indices, sorted by time, of the frames that match the most frequent signature, and reports the others.
  /// The first frame may lack fields. Ties are broken by field count, and then in favour of files that do not end with
  /// a digit.
  std::vector<size_t> select_valid_frames(const RunSink& sink) {
    if (frames_.empty()) return {};
    std::ranges::stable_sort(frames_, {}, &FrameRecord::time);
    const auto duplicate = std::ranges::adjacent_find(frames_, {}, &FrameRecord::time);
    if (duplicate != frames_.end()) throw_duplicate_time(duplicate[1].file, duplicate->file, duplicate->time);
    const size_t first_group_index = frames_[0].group_index;
    const FrameGroup& majority = *std::ranges::max_element(groups_, {}, [&](const FrameGroup& group) {
      const bool gains_first_frame =
          &group != &groups_[first_group_index] &&
          describe_mismatch(groups_[first_group_index].signature, group.signature, "", true).empty();
      return std::tuple(group.error_message.empty(), group.frame_count + (gains_first_frame ? 1 : 0),
                        group.signature.fields.size(), !group.signature.ends_with_digit);
    });
    std::vector<size_t> kept_indices;
    for (const FrameRecord& frame : frames_) {
      const FrameGroup& group = groups_[frame.group_index];
      const bool is_first_frame = &frame == frames_.data() && majority.error_message.empty();
      const std::string mismatch =
          !is_first_frame && !group.error_message.empty()
              ? group.error_message
              : describe_mismatch(group.signature, majority.signature, majority.first_file_name, is_first_frame);
      if (!mismatch.empty()) {
        sink.on_error(fmt::format("{}: {}", frame.file.string(), mismatch));
        continue;
      }
      kept_indices.push_back(frame.frame_index);
    }
    return kept_indices;
  }

 private:
  struct FrameGroup {
    FrameSignature signature;
    std::string first_file_name;
    std::string error_message;  ///< Not empty if the frames lack a field that the import options name.
    int frame_count = 0;
  };
  struct FrameRecord {
    std::filesystem::path file;
    double time;
    size_t group_index;
    size_t frame_index;
  };

  std::string describe_missing_field(const Frame& frame) const {
    try {
      require_named_fields(frame.fields, import_options_);
    } catch (const Error& error) {
      return error.what();
    }
    return {};
  }

  const RunSource& run_;
  const ImportOptions& import_options_;
  std::vector<FrameGroup> groups_;
  std::vector<FrameRecord> frames_;
};

/// Throws if the frame could not be read or has no time. Otherwise applies the time of `entry` where it has priority.
FileFrame resolve_frame_time(FileFrame file_frame, const RunSource& run, const RunSource::Entry& entry) {
  require(file_frame.error_message.empty(), "{}", file_frame.error_message);
  require(file_frame.has_time || entry.time || run.entries.size() == 1,
          "{}: the frame has no time: it has no TimeValue, no .pvd or .series lists it, and its name has no number, or "
          "one that could be both a decimal time and a step count after a dot",
          entry.files[0].string());
  if (run.times_are_listed || !file_frame.has_time) file_frame.frame.time = entry.time.value_or(0);
  return file_frame;
}

std::vector<FrameFiles> list_frame_files(std::span<const RunSource> runs) {
  std::vector<FrameFiles> files;
  for (const RunSource& run : runs) {
    files.insert(files.end(), run.entries.begin(), run.entries.end());
  }
  return files;
}

}  // namespace

void read_runs(std::span<const RunSource> runs, FrameWorkers& workers, const RunSink& sink) {
  workers.request_frames(list_frame_files(runs));
  for (const RunSource& run : runs) {
    if (!run.error_message.empty()) sink.on_error(run.error_message);
    RunValidator validator(run, workers.import_options());
    for (const RunSource::Entry& entry : run.entries) {
      FileFrame file_frame = workers.receive_next_frame();
      try {
        file_frame = resolve_frame_time(std::move(file_frame), run, entry);
        const Frame& frame = file_frame.frame;
        if (sink.requires_predictable_field && std::ranges::none_of(frame.fields, is_predicted, &Field::role)) {
          with_error_context(entry.files[0].string(), [&] {
            require_named_fields(frame.fields, workers.import_options());
            frame.require_predictable_field();
          });
        }
      } catch (const Error& error) {
        sink.on_error(error.what());
        continue;
      }
      validator.add_frame(entry.files[0], file_frame);
      sink.on_frame(run, file_frame.frame);
    }
    sink.on_run_end(run, validator.select_valid_frames(sink));
  }
}

FirstFrame read_first_frame(const RunSource& run, FrameWorkers& workers) {
  require(run.error_message.empty(), "{}", run.error_message);
  workers.request_frames({run.entries[0]});
  FileFrame first = resolve_frame_time(workers.receive_next_frame(), run, run.entries[0]);
  const bool uses_stored_times = first.has_time && !run.times_are_listed;
  if (uses_stored_times) workers.request_frames({run.entries.begin() + 1, run.entries.end()});
  std::vector<std::pair<double, size_t>> times{{first.frame.time, 0}};
  for (size_t index = 1; index < run.entries.size(); ++index) {
    if (!uses_stored_times) {
      times.emplace_back(run.entries[index].time.value_or(0), index);
      continue;
    }
    FileFrame later = resolve_frame_time(workers.receive_next_frame(), run, run.entries[index]);
    times.emplace_back(later.frame.time, index);
    if (later.frame.time < first.frame.time) first = std::move(later);
  }
  std::ranges::sort(times);
  const auto duplicate = std::ranges::adjacent_find(times, {}, &std::pair<double, size_t>::first);
  if (duplicate != times.end()) {
    throw_duplicate_time(run.entries[duplicate[1].second].files[0], run.entries[duplicate->second].files[0],
                         duplicate->first);
  }
  return {std::move(first.frame), !run.times_are_listed && !first.has_time};
}

}  // namespace gnnengine::vtk
