// A static sequence of device steps whose temporaries share one memory arena, planned by liveness.
#pragma once

#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "core/runtime/buffer.hpp"

namespace gnnengine {

/// A row count that may change between runs of a program. Memory is planned for the capacity.
struct Extent {
  explicit Extent(int size = 0) : rows(size), capacity(size) {}

  int rows;
  int capacity;
};

/// A handle to a matrix of a program. A default-constructed tensor is absent, and is ignored in the lists of a Step.
struct Tensor {
  int id = -1;

  explicit operator bool() const { return id >= 0; }
  friend bool operator==(Tensor, Tensor) = default;
};

struct Step {
  std::vector<Tensor> reads;
  std::vector<Tensor> writes;
  std::function<void()> run;
  /// Outputs that are allocated only if a later step reads them, and are absent otherwise.
  std::vector<Tensor> optional_writes = {};
  /// {output, input}: the output may reuse the memory of the input if no later step reads the input.
  std::pair<Tensor, Tensor> in_place = {};
};

/// Not movable, because steps hold references to their program.
class Program {
 public:
  explicit Program(Backend& backend) : backend_(backend) {}
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  Backend& backend() const { return backend_; }

  Tensor create_temporary(const Extent& extent, int cols, Layout layout = {});
  Tensor create_temporary_like(Tensor other);
  /// Returns a tensor for the dense f32 matrix at `data`, which the caller owns.
  Tensor wrap_external(float* data, const Extent& extent, int cols);
  const Extent& get_fixed_extent(int rows);

  void add(Step step) { steps_.push_back(std::move(step)); }
  size_t step_count() const { return steps_.size(); }
  void add_write(size_t step, Tensor tensor) { steps_[step].writes.push_back(tensor); }
  /// Adds a step that is excluded from graph capture. The steps before and after it form separate graphs.
  void add_uncaptured_step(std::function<void()> work);
  /// Sets the profiler range name of the steps that are added after this call.
  void begin_phase(const char* name) { phases_.emplace_back(steps_.size(), name); }

  const Extent& extent(Tensor tensor) const { return *slots_[tensor.id].extent; }
  /// The data is valid only while a step that lists the tensor runs.
  Matrix operator[](Tensor tensor) const;

  /// Assigns arena offsets to the temporaries and returns the arena size in bytes. Call after all steps are added.
  size_t plan();
  /// Plans and allocates the arena, unless it is already allocated.
  void prepare();
  /// The first run calls prepare(). Later runs allocate no device memory, and replay captured graphs if the backend
  /// supports them.
  void run();

 private:
  struct Slot {
    const Extent* extent;
    Matrix matrix;
    bool is_external = false;
    std::optional<size_t> offset = {};

    size_t get_byte_count() const;
  };

  Tensor add_slot(const Slot& slot);
  void run_steps(size_t begin, size_t end) const;
  std::vector<std::function<void()>> capture_graphs() const;

  Backend& backend_;
  std::vector<Slot> slots_;
  std::vector<Step> steps_;
  std::vector<size_t> uncaptured_steps_;
  std::vector<std::pair<size_t, const char*>> phases_{{0, "program"}};
  std::vector<const Extent*> extents_;
  std::map<int, Extent> fixed_extents_;
  Buffer<std::byte> arena_;
  std::vector<int> current_row_counts_;
  std::map<std::vector<int>, std::vector<std::function<void()>>> captured_graphs_;
};

}  // namespace gnnengine
