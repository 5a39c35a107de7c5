// The allocation and transfer of device memory.
#pragma once

#include <cstddef>
#include <memory>

namespace gnnengine {

/// Uploads a sequence of host arrays asynchronously, overlapping with earlier device work.
class Prefetcher {
 public:
  virtual ~Prefetcher() = default;

  /// Returns the host staging buffer for the next array. All work that reads the previous device array must already be
  /// queued.
  virtual void* stage() = 0;
  /// Uploads the first `bytes` of the staging buffer. Returns their device address, valid for work queued after this
  /// call.
  virtual const void* send(size_t bytes) = 0;
};

class MemoryManager {
 public:
  virtual ~MemoryManager() = default;

  /// Returns memory aligned to at least 256 bytes. Throws an Error if the device is out of memory.
  virtual void* allocate(size_t bytes) = 0;
  virtual void release(void* memory) noexcept = 0;
  virtual size_t get_available_bytes() const = 0;
  virtual void upload(void* device, const void* host, size_t bytes) = 0;
  virtual void download(void* host, const void* device, size_t bytes) = 0;
  virtual void zero(void* device, size_t bytes) = 0;
  virtual void copy(void* destination, const void* source, size_t bytes) = 0;
  /// Returns whether kernels can access `memory`, which the caller allocated.
  virtual bool is_device_accessible(const void* /*memory*/) const { return true; }
  /// Creates a prefetcher for arrays of up to `bytes`. Returns null if kernels read host memory directly.
  virtual std::unique_ptr<Prefetcher> make_prefetcher(size_t /*bytes*/) { return nullptr; }
};

}  // namespace gnnengine
