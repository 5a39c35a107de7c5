#include "io/util/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <utility>

#include "core/base/error.hpp"
#include "io/util/staging_directory.hpp"
#include "io/util/strings.hpp"

namespace gnnengine {
namespace fs = std::filesystem;

namespace {

std::optional<fs::file_time_type> get_write_time(const fs::path& path) {
  std::error_code error;
  const fs::file_time_type time = fs::last_write_time(path, error);
  return error ? std::nullopt : std::optional(time);
}

}  // namespace

std::string get_errno_message() { return std::generic_category().message(errno); }

void sync_file(const fs::path& file) {
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  const bool is_synced = descriptor >= 0 && fsync(descriptor) == 0;
  const std::string cause = get_errno_message();
  close(descriptor);
  require(is_synced, "cannot be written ({})", cause);
}

void write_text(const fs::path& file, std::string_view text) {
  std::ofstream out(file, std::ios::binary);
  out << text;
  out.close();
  require(out.good(), "cannot be written ({})", get_errno_message());
}

void require_file(const fs::path& file) {
  if (access(file.c_str(), R_OK) != 0) throw Error("cannot be read ({})", get_errno_message());
  require(fs::is_regular_file(file), "expected a regular file, got {}",
          fs::is_directory(file) ? "a directory" : "a stream");
  require(fs::file_size(file) > 0, "the file is empty");
}

std::string read_text(const fs::path& file) {
  constexpr size_t kMaxTextFileSize = size_t{64} << 20;
  require_file(file);
  require(fs::file_size(file) <= kMaxTextFileSize, "larger than the limit of {} MiB for a text file",
          kMaxTextFileSize >> 20);
  std::ostringstream contents;
  contents << std::ifstream(file, std::ios::binary).rdbuf();
  std::string text = std::move(contents).str();
  require(text.find('\0') == std::string::npos, "binary or UTF-16 data, expected UTF-8 text");
  return text;
}

std::string read_file_prefix(const fs::path& file, size_t max_size) {
  std::string prefix(max_size, '\0');
  prefix.resize(
      std::ifstream(file, std::ios::binary).read(prefix.data(), static_cast<std::streamsize>(max_size)).gcount());
  return prefix;
}

CreatedDirectories::~CreatedDirectories() {
  std::error_code ignored;
  // fs::remove deletes only empty directories.
  for (const fs::path& path : paths_) fs::remove(path, ignored);
}

void CreatedDirectories::create(const fs::path& directory) {
  std::error_code error;
  for (fs::path path = fs::absolute(directory); fs::symlink_status(path, error).type() == fs::file_type::not_found;
       path = path.parent_path()) {
    // A path such as "new/../old" exists as soon as "new" is created.
    if (!fs::exists(fs::symlink_status(path.lexically_normal(), error))) paths_.push_back(path);
  }
  fs::create_directories(directory, error);
  require(!error, "cannot be written ({})", error.message());
}

void copy_to_new_file(const fs::path& source, const fs::path& destination) {
  std::error_code error;
  fs::copy_file(source, destination, error);
  require(!error, "cannot be written ({})", error.message());
}

bool is_valid_file_name(std::string_view name) {
  constexpr size_t kMaxNameLength = 200;
  const auto is_forbidden = [](unsigned char character) {
    return character < ' ' || character == '/' || character == '\\';
  };
  return !name.empty() && name.size() <= kMaxNameLength && name[0] != '.' && std::ranges::none_of(name, is_forbidden);
}

std::string get_base_name(const fs::path& path) {
  const fs::path absolute_path = fs::absolute(path).lexically_normal();
  return (absolute_path.has_filename() ? absolute_path : absolute_path.parent_path()).filename();
}

std::string get_extension(const fs::path& file) { return to_lower_case(file.extension().string()); }

StagedOutput::StagedOutput(fs::path target, Kind kind, bool overwrite)
    : target_(std::move(target)), kind_(kind), target_write_time_(get_write_time(target_)) {
  with_error_context(target_.string(), [&] {
    std::error_code error;
    if (fs::exists(fs::symlink_status(target_, error))) {
      require(kind == Kind::file ? fs::is_regular_file(target_) : fs::is_directory(target_), "exists, and is not a {}",
              kind == Kind::file ? "file" : "directory");
      if (!overwrite) throw OutputExists();
    }
    staging_directory_ = StagingDirectory::open_shared(fs::absolute(target_).parent_path());
    staged_ = staging_directory_->allocate_path();
    if (kind == Kind::directory) fs::create_directory(staged_);
  });
}

StagedOutput::StagedOutput(fs::path target, fs::path staging_path)
    : target_(std::move(target)),
      kind_(Kind::file),
      target_write_time_(get_write_time(target_)),
      staged_(std::move(staging_path)) {}

StagedOutput::~StagedOutput() { discard(); }

void StagedOutput::discard() noexcept {
  if (!std::exchange(owns_staged_path_, false)) return;
  std::error_code ignored;
  fs::remove_all(staged_, ignored);
  staging_directory_.reset();
}

void StagedOutput::commit(const fs::path& backup_path) {
  with_error_context(target_.string(), [&] {
    if (kind_ == Kind::file) sync_file(staged_);
    const std::optional<fs::file_time_type> write_time = get_write_time(target_);
    if (write_time && write_time != target_write_time_) {
      owns_staged_path_ = false;
      staging_directory_.reset();
      throw Error("{} while this command ran; its result is kept as {}",
                  target_write_time_ ? "was modified" : "was created", staged_.string());
    }
    fs::path replaced_path = backup_path;
    // rename cannot replace a non-empty directory.
    if (backup_path.empty() && kind_ == Kind::directory) replaced_path = staging_directory_->allocate_path();
    if (write_time && !replaced_path.empty()) fs::rename(target_, replaced_path);
    fs::rename(staged_, target_);
    std::error_code ignored;
    if (replaced_path != backup_path) fs::remove_all(replaced_path, ignored);
  });
  discard();
}

}  // namespace gnnengine
