// The output directory of a training run. Its files are written atomically.
#pragma once

#include <filesystem>
#include <functional>

#include "core/base/callbacks.hpp"
#include "io/util/files.hpp"
#include "model/spec/checkpoint.hpp"

namespace gnnengine {

inline constexpr const char* kModelFileName = "model.h5";
inline constexpr const char* kCheckpointFileName = "checkpoint.h5";
inline constexpr const char* kPreviousCheckpointFileName = "checkpoint-previous.h5";
inline constexpr const char* kMetricsFileName = "metrics.csv";
inline constexpr const char* kLossPlotFileName = "loss.svg";
inline constexpr const char* kTrainingScratchFileName = ".streamed";
inline constexpr const char* kValidationScratchFileName = ".streamed-valid";

/// All ranks share the directory, and only the one with `is_writer` modifies it.
class OutputDirectory {
 public:
  /// Throws if `path` is not writable or is locked by another training run. `callbacks` must outlive this object.
  OutputDirectory(std::filesystem::path path, bool is_writer, const Callbacks& callbacks);
  OutputDirectory(const OutputDirectory&) = delete;
  OutputDirectory& operator=(const OutputDirectory&) = delete;
  ~OutputDirectory();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path get_model_path() const { return path_ / kModelFileName; }

  /// Loads the latest valid checkpoint. Returns std::nullopt if none was saved.
  std::optional<Checkpoint> find_checkpoint();
  void remove_checkpoints() const;

  void save(const Checkpoint& checkpoint);
  void save(const Model& model) const;
  void save_text(const char* name, std::string_view text) const;

 private:
  void acquire_lock();
  /// Replaces the file `name` atomically and durably. The old file is moved to `backup_path`, unless that is empty.
  void replace_file(const char* name, const std::function<void(const std::filesystem::path&)>& write_file,
                    const std::filesystem::path& backup_path = {}) const;

  std::filesystem::path path_;
  bool is_writer_;
  const Callbacks& callbacks_;
  CreatedDirectories created_directories_;
  int lock_descriptor_ = -1;
  bool is_latest_checkpoint_corrupt_ = false;
};

}  // namespace gnnengine
