#include "io/util/staging_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "core/base/error.hpp"
#include "io/util/files.hpp"

namespace gnnengine {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStagingPrefix = ".gnnengine-";
/// Contains the owner's host name once the owner holds the lock.
constexpr const char* kLockFileName = ".lock";

std::string get_host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

/// The kernel releases a lock when its process dies. NFS with `nolock` and Lustre with `localflock` hide the locks of
/// other hosts, so a directory of another host must also be older than any batch job.
bool is_abandoned(const fs::path& directory) {
  constexpr std::chrono::days kMaxJobDuration{30};
  const fs::path lock_file = directory / kLockFileName;
  std::error_code error;
  const fs::file_time_type creation_time = fs::last_write_time(lock_file, error);
  if (error) return false;
  if (read_file_prefix(lock_file, sizeof(utsname)) != get_host_name() &&
      fs::file_time_type::clock::now() - creation_time < kMaxJobDuration) {
    return false;
  }
  const int descriptor = open(lock_file.c_str(), O_RDWR | O_CLOEXEC);
  if (descriptor < 0) return false;
  const bool is_unlocked = flock(descriptor, LOCK_EX | LOCK_NB) == 0;
  close(descriptor);
  return is_unlocked;
}

void remove_abandoned_directories(const fs::path& parent) {
  std::error_code ignored;
  for (const fs::path& entry : fs::directory_iterator(parent, ignored)) {
    if (entry.filename().string().starts_with(kStagingPrefix) && is_abandoned(entry)) fs::remove_all(entry, ignored);
  }
}

}  // namespace

std::shared_ptr<StagingDirectory> StagingDirectory::open_shared(const fs::path& parent) {
  static std::map<fs::path, std::weak_ptr<StagingDirectory>> directories;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<StagingDirectory> directory = directories[parent].lock();
  if (directory) return directory;
  remove_abandoned_directories(parent);
  directory = std::make_shared<StagingDirectory>();
  directory->create(parent);
  directories[parent] = directory;
  return directory;
}

void StagingDirectory::create(const fs::path& parent) {
  created_parents_.create(parent);
  std::string pattern = parent / fmt::format("{}XXXXXX", kStagingPrefix);
  if (mkdtemp(pattern.data()) == nullptr) throw Error("cannot be written ({})", get_errno_message());
  path_ = pattern;
  lock_descriptor_ = open((path_ / kLockFileName).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (lock_descriptor_ < 0) throw Error("cannot be written ({})", get_errno_message());
  // On a file system without locks, the lock file stays empty, and is_abandoned cannot acquire the lock either.
  if (flock(lock_descriptor_, LOCK_EX) == 0) dprintf(lock_descriptor_, "%s", get_host_name().c_str());
}

StagingDirectory::~StagingDirectory() {
  std::error_code ignored;
  if (lock_descriptor_ >= 0) {
    // Unlink before closing, so that no other process finds the lock file unlocked.
    fs::remove(path_ / kLockFileName, ignored);
    close(lock_descriptor_);
  }
  fs::remove(path_, ignored);
}

}  // namespace gnnengine
