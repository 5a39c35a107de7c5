// A device's work queue: synchronisation, CUDA graph capture and profiling.
#pragma once

#include <functional>

namespace gnnengine {

class ExecutionStream {
 public:
  virtual ~ExecutionStream() = default;

  virtual void wait() = 0;
  /// `monitor` is called repeatedly while a call blocks on the device, to detect work that can never complete.
  // NOLINTNEXTLINE(performance-unnecessary-value-param): overrides store it.
  virtual void set_wait_monitor(std::function<void()> /*monitor*/) {}
  /// The cudaStream_t on which work is queued; null if the backend is synchronous.
  virtual void* stream() const { return nullptr; }
  /// Makes later backend work wait for the work queued on the caller's `stream`.
  virtual void wait_for_stream(void* /*stream*/) {}
  /// Makes later work on the caller's `stream` wait for the backend's queued work.
  virtual void signal_stream(void* /*stream*/) {}

  /// Captures the operations that `work` queues, and returns a function that replays them. `work` must neither allocate
  /// nor block.
  virtual std::function<void()> capture_graph(const std::function<void()>& work) { return work; }

  /// Returns the device time of the operations that `work` queues. Blocks until they complete.
  virtual double measure_seconds(const std::function<void()>& work) = 0;

  /// Named ranges for profilers.
  virtual void begin_range(const char* /*name*/) {}
  virtual void end_range() noexcept {}
};

class ProfilerRange {
 public:
  ProfilerRange(ExecutionStream& stream, const char* name) : stream_(stream) { stream.begin_range(name); }
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange() { stream_.end_range(); }

 private:
  ExecutionStream& stream_;
};

}  // namespace gnnengine
