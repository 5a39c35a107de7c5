#include "io/util/scratch_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include "core/base/error.hpp"
#include "io/util/files.hpp"

namespace gnnengine {

ScratchFile::ScratchFile(std::filesystem::path path, bool is_writer, std::function<void()> barrier)
    : path_(std::move(path)), is_writer_(is_writer), barrier_(std::move(barrier)) {
  // Remove a stale file from a killed process.
  if (is_writer_) unlink(path_.c_str());
}

ScratchFile::~ScratchFile() {
  if (read_descriptor_ >= 0) close(read_descriptor_);
  if (write_descriptor_ < 0) return;
  close(write_descriptor_);
  unlink(path_.c_str());
}

void ScratchFile::append(const void* bytes, size_t byte_count) {
  size_ += byte_count;
  if (!is_writer_) return;
  if (write_descriptor_ < 0) write_descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  for (size_t transferred_count = 0; transferred_count < byte_count;) {
    const ssize_t written_count = write_descriptor_ < 0
                                      ? -1
                                      : write(write_descriptor_, static_cast<const char*>(bytes) + transferred_count,
                                              byte_count - transferred_count);
    if (written_count <= 0) throw Error("{}: cannot be written ({})", path_.string(), get_errno_message());
    transferred_count += written_count;
  }
}

// Network file systems have close-to-open consistency: readers must open the file after the data has been flushed.
void ScratchFile::flush_for_reading() {
  if (write_descriptor_ >= 0 && fsync(write_descriptor_) != 0)
    throw Error("{}: cannot be written ({})", path_.string(), get_errno_message());
  barrier_();
  if (size_ == 0) return;
  if (read_descriptor_ >= 0) close(read_descriptor_);
  read_descriptor_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (read_descriptor_ < 0) throw Error("{}: cannot be read ({})", path_.string(), get_errno_message());
}

void ScratchFile::read(size_t offset, void* bytes, size_t byte_count) const {
  for (size_t transferred_count = 0; transferred_count < byte_count;) {
    const ssize_t read_count = pread(read_descriptor_, static_cast<char*>(bytes) + transferred_count,
                                     byte_count - transferred_count, static_cast<off_t>(offset + transferred_count));
    if (read_count <= 0)
      throw Error("{}: cannot be read ({})", path_.string(),
                  read_count < 0 ? get_errno_message() : "unexpected end of file");
    transferred_count += read_count;
  }
}

ByteWriter ScratchFile::make_appender() {
  return [this](const void* bytes, size_t byte_count) { append(bytes, byte_count); };
}

ByteReader ScratchFile::make_reader(size_t offset) const {
  return [this, offset](void* bytes, size_t byte_count) mutable {
    read(std::exchange(offset, offset + byte_count), bytes, byte_count);
  };
}

}  // namespace gnnengine
