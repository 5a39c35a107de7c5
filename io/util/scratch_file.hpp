#pragma once

#include <filesystem>
#include <functional>

#include "io/util/byte_stream.hpp"

namespace gnnengine {

/// A temporary file for data that does not fit in memory. Several processes may share it: all append the same data, and
/// only the one with `is_writer` writes. The file exists from the first append until the writer is destroyed. Error
/// messages include the path.
class ScratchFile {
 public:
  /// `barrier` returns once all processes have called it.
  explicit ScratchFile(std::filesystem::path path, bool is_writer = true, std::function<void()> barrier = [] {});
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  size_t size() const { return size_; }
  void append(const void* bytes, size_t byte_count);
  /// Makes the appended data visible to read(). All processes must call it.
  void flush_for_reading();
  /// Thread-safe.
  void read(size_t offset, void* bytes, size_t byte_count) const;

  /// These return functions that append bytes, or read consecutive bytes from `offset`.
  ByteWriter make_appender();
  ByteReader make_reader(size_t offset) const;

 private:
  std::filesystem::path path_;
  bool is_writer_;
  std::function<void()> barrier_;
  int write_descriptor_ = -1;
  int read_descriptor_ = -1;
  size_t size_ = 0;
};

}  // namespace gnnengine
