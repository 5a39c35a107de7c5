#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstring>
#include <new>

namespace emulator {

/// Memory between two guard pages, initialised to NaN in every float format. It ends as close to the second guard page
/// as its alignment allows.
class GuardedMemory {
 public:
  GuardedMemory(size_t bytes, size_t alignment)
      : bytes_(bytes), accessible_bytes_((bytes + get_page_size() - 1) / get_page_size() * get_page_size()) {
    void* mapping =
        mmap(nullptr, accessible_bytes_ + 2 * get_page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) throw std::bad_alloc();
    accessible_begin_ = static_cast<std::byte*>(mapping) + get_page_size();
    data_ = accessible_begin_ + (accessible_bytes_ - bytes) / alignment * alignment;
    set_accessible(true);
    poison();
  }
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory() { munmap(accessible_begin_ - get_page_size(), accessible_bytes_ + 2 * get_page_size()); }

  std::byte* data() const { return data_; }
  size_t size() const { return bytes_; }
  bool contains(const void* memory, size_t bytes) const {
    const auto* start = static_cast<const std::byte*>(memory);
    return start >= data_ && start + bytes <= data_ + bytes_;
  }

  void set_accessible(bool accessible) const {
    mprotect(accessible_begin_, accessible_bytes_, accessible ? PROT_READ | PROT_WRITE : PROT_NONE);
  }
  void poison() const { std::memset(accessible_begin_, 0xff, accessible_bytes_); }

  /// Returns whether the padding between the data and both guard pages is still poisoned.
  bool is_padding_intact() const {
    const auto is_poisoned = [](const std::byte* begin, const std::byte* end) {
      return begin == end || (*begin == std::byte{0xff} && std::memcmp(begin, begin + 1, end - begin - 1) == 0);
    };
    return is_poisoned(accessible_begin_, data_) && is_poisoned(data_ + bytes_, accessible_begin_ + accessible_bytes_);
  }

 private:
  static size_t get_page_size() { return static_cast<size_t>(getpagesize()); }

  size_t bytes_;
  size_t accessible_bytes_;
  std::byte* accessible_begin_;
  std::byte* data_;
};

}  // namespace emulator
