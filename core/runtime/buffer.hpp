#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/base/error.hpp"
#include "core/runtime/backend.hpp"

namespace gnnengine {

/// An array in device memory. It must not outlive its backend.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  /// The contents are undefined.
  Buffer(MemoryManager& backend, size_t size)
      : data_(static_cast<T*>(backend.allocate(std::max<size_t>(size, 1) * sizeof(T))), {&backend}), size_(size) {}
  Buffer(MemoryManager& backend, std::span<const T> values) : Buffer(backend, values.size()) { upload(values); }

  static Buffer zeros(MemoryManager& backend, size_t size) {
    Buffer buffer(backend, size);
    backend.zero(buffer.data(), size * sizeof(T));
    return buffer;
  }

  T* data() const { return data_.get(); }
  size_t size() const { return size_; }

  void upload(std::span<const T> values, size_t offset = 0) {
    check_range(offset, values.size());
    backend().upload(static_cast<void*>(data() + offset), static_cast<const void*>(values.data()), values.size_bytes());
  }
  void download(std::span<T> values, size_t offset = 0) const {
    check_range(offset, values.size());
    backend().download(values.data(), data() + offset, values.size_bytes());
  }
  std::vector<T> to_vector() const {
    std::vector<T> values(size_);
    download(values);
    return values;
  }

 private:
  struct Deleter {
    MemoryManager* backend;
    void operator()(T* memory) const { backend->release(static_cast<void*>(memory)); }
  };

  MemoryManager& backend() const { return *data_.get_deleter().backend; }
  void check_range(size_t offset, size_t count) const {
    require(offset + count <= size_, "copy of {} values at offset {} exceeds the buffer size {}", count, offset, size_);
  }

  std::unique_ptr<T, Deleter> data_{nullptr, Deleter{nullptr}};
  size_t size_ = 0;
};

}  // namespace gnnengine
