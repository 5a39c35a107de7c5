#include "model/training/output_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace gnnengine {
namespace {

namespace fs = std::filesystem;

const char* const kTemporaryFileName = ".unfinished";
const char* const kLockFileName = ".lock";

}  // namespace

OutputDirectory::OutputDirectory(fs::path path, bool is_writer, const Callbacks& callbacks)
    : path_(std::move(path)), is_writer_(is_writer), callbacks_(callbacks) {
  if (is_writer_) with_error_context(path_.string(), [&] { acquire_lock(); });
}

// The kernel releases the lock when its process exits, so a killed training run never blocks the next one.
void OutputDirectory::acquire_lock() {
  created_directories_.create(path_);
  // Retry if the previous lock holder unlinked the file between open and flock.
  for (struct stat file_status{}; file_status.st_nlink == 0; fstat(lock_descriptor_, &file_status)) {
    if (lock_descriptor_ >= 0) close(lock_descriptor_);
    lock_descriptor_ = open((path_ / kLockFileName).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (lock_descriptor_ < 0) throw Error("cannot be written ({})", get_errno_message());
    if (flock(lock_descriptor_, LOCK_EX | LOCK_NB) == 0) continue;
    if (errno != EWOULDBLOCK)
      return callbacks_.log_line("warning: {}: cannot be locked ({}); start no other training in it", path_.string(),
                                 get_errno_message());
    close(std::exchange(lock_descriptor_, -1));
    throw Error("another training is using this directory");
  }
  std::error_code ignored_error;
  for (const char* name : {kTemporaryFileName, kTrainingScratchFileName, kValidationScratchFileName})
    fs::remove(path_ / name, ignored_error);
}

OutputDirectory::~OutputDirectory() {
  if (lock_descriptor_ < 0) return;
  std::error_code ignored_error;
  // A non-empty lock file belongs to another program.
  if (fs::is_empty(path_ / kLockFileName, ignored_error)) fs::remove(path_ / kLockFileName, ignored_error);
  close(lock_descriptor_);
}

std::optional<Checkpoint> OutputDirectory::find_checkpoint() {
  std::string error_message;
  if (fs::exists(path_ / kCheckpointFileName)) {
    try {
      return load_checkpoint(path_ / kCheckpointFileName);
    } catch (const Error& error) {
      error_message = error.what();
      is_latest_checkpoint_corrupt_ = true;
    }
  }
  if (!fs::exists(path_ / kPreviousCheckpointFileName)) {
    require(error_message.empty(), "{}; there is no earlier checkpoint", error_message);
    return std::nullopt;
  }
  callbacks_.log_line("warning: {}; falling back to {}",
                      error_message.empty() ? (path_ / kCheckpointFileName).string() + " is missing" : error_message,
                      kPreviousCheckpointFileName);
  return load_checkpoint(path_ / kPreviousCheckpointFileName);
}

void OutputDirectory::remove_checkpoints() const {
  if (!is_writer_) return;
  for (const char* name : {kPreviousCheckpointFileName, kCheckpointFileName}) fs::remove(path_ / name);
}

void OutputDirectory::replace_file(const char* name, const std::function<void(const fs::path&)>& write_file,
                                   const fs::path& backup_path) const {
  if (!is_writer_) return;
  StagedOutput output(path_ / name, path_ / kTemporaryFileName);
  with_error_context(output.target().string(), [&] { write_file(output.path()); });
  output.commit(backup_path);
  with_error_context(output.target().string(), [&] { sync_file(path_); });
}

void OutputDirectory::save(const Checkpoint& checkpoint) {
  // A corrupt checkpoint must not replace the previous one.
  replace_file(
      kCheckpointFileName, [&](const fs::path& file) { save_checkpoint(checkpoint, file); },
      is_latest_checkpoint_corrupt_ ? fs::path() : path_ / kPreviousCheckpointFileName);
  is_latest_checkpoint_corrupt_ = false;
}

void OutputDirectory::save(const Model& model) const {
  replace_file(kModelFileName, [&](const fs::path& file) { save_model(model, file); });
}

void OutputDirectory::save_text(const char* name, std::string_view text) const {
  replace_file(name, [&](const fs::path& file) { write_text(file, text); });
}

}  // namespace gnnengine
