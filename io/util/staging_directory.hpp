#pragma once

#include <atomic>
#include <filesystem>
#include <memory>

#include "io/util/files.hpp"

namespace gnnengine {

/// A hidden directory for uncommitted outputs. The owning process holds a lock file in it to mark it as in use.
class StagingDirectory {
 public:
  /// Returns this process's staging directory in `parent`. All outputs share it, so that thousands of them need one
  /// file descriptor. The first call creates it and `parent`, and removes the staging directories of killed processes.
  /// Thread-safe. Error messages do not include the path.
  static std::shared_ptr<StagingDirectory> open_shared(const std::filesystem::path& parent);

  StagingDirectory() = default;
  StagingDirectory(const StagingDirectory&) = delete;
  StagingDirectory& operator=(const StagingDirectory&) = delete;
  /// Removes the directory and the parents that it created, if they are empty. No process deletes any remaining
  /// contents.
  ~StagingDirectory();

  /// Returns an unused path in the directory.
  std::filesystem::path allocate_path() { return path_ / std::to_string(path_count_++); }

 private:
  void create(const std::filesystem::path& parent);

  std::filesystem::path path_;
  CreatedDirectories created_parents_;
  int lock_descriptor_ = -1;
  std::atomic<size_t> path_count_ = 0;
};

}  // namespace gnnengine
