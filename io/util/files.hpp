#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/error.hpp"

namespace gnnengine {

/// Returns the message for the current value of errno.
std::string get_errno_message();

/// Writes `text` to `file`. Error messages do not include the path.
void write_text(const std::filesystem::path& file, std::string_view text);
/// Flushes a file or directory to disk with fsync. Error messages do not include the path.
void sync_file(const std::filesystem::path& file);

/// Throws unless `file` is a readable, non-empty regular file. The message does not include the path.
void require_file(const std::filesystem::path& file);

/// Returns the contents of a UTF-8 text file of at most 64 MiB.
std::string read_text(const std::filesystem::path& file);

/// Returns up to `max_size` bytes from the start of `file`, or an empty string if it cannot be read.
std::string read_file_prefix(const std::filesystem::path& file, size_t max_size);

/// Owns the directories that it created, and removes those that are empty when it is destroyed.
class CreatedDirectories {
 public:
  CreatedDirectories() = default;
  CreatedDirectories(const CreatedDirectories&) = delete;
  CreatedDirectories& operator=(const CreatedDirectories&) = delete;
  ~CreatedDirectories();

  /// Creates `directory` and its parents, if they are missing. Error messages do not include the path.
  void create(const std::filesystem::path& directory);

 private:
  std::vector<std::filesystem::path> paths_;  ///< Innermost first.
};

/// Copies `source` to `destination`, which must not exist. Error messages include neither path.
void copy_to_new_file(const std::filesystem::path& source, const std::filesystem::path& destination);

/// Returns whether `name` is valid as a single, non-hidden path component.
bool is_valid_file_name(std::string_view name);

/// Returns the last component of `path`, also if `path` is "." or has a trailing slash.
std::string get_base_name(const std::filesystem::path& path);

/// Returns the extension in lower case, including the dot.
std::string get_extension(const std::filesystem::path& file);

/// An output exists, and the caller did not allow overwriting it.
struct OutputExists : Error {
  OutputExists() : Error("already exists") {}
};

class StagingDirectory;

/// A file or directory that is written to a staging path and then moved to its target by an atomic rename.
class StagedOutput {
 public:
  enum class Kind : uint8_t { file, directory };

  /// Throws immediately if `target` is not writable, or exists without `overwrite`, so that no computation is wasted.
  StagedOutput(std::filesystem::path target, Kind kind, bool overwrite);
  /// Stages a file at `staging_path`, on the file system of `target`. The caller must have exclusive use of that path,
  /// and must remove what a killed process left there.
  StagedOutput(std::filesystem::path target, std::filesystem::path staging_path);
  StagedOutput(const StagedOutput&) = delete;
  StagedOutput& operator=(const StagedOutput&) = delete;
  ~StagedOutput();

  /// The staging path, to which the caller writes.
  const std::filesystem::path& path() const { return staged_; }
  const std::filesystem::path& target() const { return target_; }
  /// Moves the output to target(). If the target was created or modified since construction, throws and leaves the
  /// output at path(). An existing target is moved to `backup_path`, or removed if that is empty.
  void commit(const std::filesystem::path& backup_path = {});

 private:
  void discard() noexcept;

  std::filesystem::path target_;
  Kind kind_;
  std::optional<std::filesystem::file_time_type> target_write_time_;  ///< Empty if the target did not exist.
  std::shared_ptr<StagingDirectory> staging_directory_;               ///< Null if the caller chose the staging path.
  std::filesystem::path staged_;
  bool owns_staged_path_ = true;
};

}  // namespace gnnengine
