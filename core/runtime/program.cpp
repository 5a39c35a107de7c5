#include "core/runtime/program.hpp"

#include <algorithm>
#include <numeric>

namespace gnnengine {
namespace {

constexpr size_t kBufferAlignment = 256;

/// A range of the arena that is live from `first_step` to `last_step`, inclusive.
struct Block {
  size_t bytes = 0;
  int first_step = 0;
  int last_step = 0;
  size_t offset = 0;
};

/// Assigns to each block, largest first, the lowest offset that is free throughout its lifetime. Returns the arena
/// size.
size_t assign_offsets(std::vector<Block>& blocks) {
  std::vector<Block*> sorted_blocks;
  sorted_blocks.reserve(blocks.size());
  for (Block& block : blocks) sorted_blocks.push_back(&block);
  std::ranges::stable_sort(sorted_blocks, std::greater{}, &Block::bytes);
  std::vector<Block*> assigned_blocks;
  size_t arena_bytes = 0;
  for (Block* block : sorted_blocks) {
    for (const Block* other : assigned_blocks) {
      if (other->last_step < block->first_step || other->first_step > block->last_step) continue;
      if (block->offset + block->bytes <= other->offset) break;
      block->offset = std::max(block->offset, other->offset + other->bytes);
    }
    assigned_blocks.insert(std::ranges::upper_bound(assigned_blocks, block->offset, {}, &Block::offset), block);
    arena_bytes = std::max(arena_bytes, block->offset + block->bytes);
  }
  return arena_bytes;
}

}  // namespace

size_t Program::Slot::get_byte_count() const {
  const size_t element_count = static_cast<size_t>(std::max(extent->capacity, 1)) * matrix.stride;
  return round_up(element_count * get_type_size(matrix.type), kBufferAlignment);
}

Tensor Program::add_slot(const Slot& slot) {
  if (std::ranges::find(extents_, slot.extent) == extents_.end()) extents_.push_back(slot.extent);
  slots_.push_back(slot);
  return {static_cast<int>(slots_.size()) - 1};
}

Tensor Program::create_temporary(const Extent& extent, int cols, Layout layout) {
  return add_slot({&extent, {nullptr, 0, cols, round_up(cols, layout.column_multiple), layout.type}});
}

Tensor Program::create_temporary_like(Tensor other) {
  Slot slot{slots_[other.id].extent, slots_[other.id].matrix};
  slot.matrix.data = nullptr;
  return add_slot(slot);
}

Tensor Program::wrap_external(float* data, const Extent& extent, int cols) {
  return add_slot({&extent, dense(data, 0, cols), true});
}

const Extent& Program::get_fixed_extent(int rows) { return fixed_extents_.try_emplace(rows, rows).first->second; }

Matrix Program::operator[](Tensor tensor) const {
  if (!tensor) return {};
  const Slot& slot = slots_[tensor.id];
  Matrix matrix = slot.matrix;
  matrix.rows = slot.extent->rows;
  return matrix;
}

size_t Program::plan() {
  const auto is_temporary = [&](Tensor tensor) { return tensor && !slots_[tensor.id].is_external; };
  const int step_count = static_cast<int>(steps_.size());
  std::vector<int> last_use(slots_.size(), -1);
  for (int step_index = 0; step_index < step_count; ++step_index) {
    for (const auto* tensors : {&steps_[step_index].reads, &steps_[step_index].writes}) {
      for (const Tensor tensor : *tensors) {
        if (tensor) last_use[tensor.id] = step_index;
      }
    }
  }

  std::vector<Block> blocks;
  std::vector<int> block_indices(slots_.size(), -1);
  for (int step_index = 0; step_index < step_count; ++step_index) {
    const Step& step = steps_[step_index];
    const auto [in_place_output, in_place_input] = step.in_place;
    for (const auto* tensors : {&step.writes, &step.optional_writes}) {
      for (const Tensor tensor : *tensors) {
        if (!is_temporary(tensor) || block_indices[tensor.id] >= 0 || last_use[tensor.id] < 0) continue;
        const size_t bytes = slots_[tensor.id].get_byte_count();
        if (tensor == in_place_output && is_temporary(in_place_input) && last_use[in_place_input.id] == step_index &&
            slots_[in_place_input.id].get_byte_count() == bytes) {
          block_indices[tensor.id] = block_indices[in_place_input.id];
          blocks[block_indices[in_place_input.id]].last_step = last_use[tensor.id];
        } else {
          block_indices[tensor.id] = static_cast<int>(blocks.size());
          blocks.push_back({bytes, step_index, last_use[tensor.id]});
        }
      }
    }
    for (const Tensor tensor : step.reads) {
      require(!is_temporary(tensor) || block_indices[tensor.id] >= 0,
              "step {} reads a tensor that no earlier step writes", step_index);
    }
  }

  const size_t arena_bytes = assign_offsets(blocks);
  for (size_t id = 0; id < slots_.size(); ++id) {
    if (block_indices[id] >= 0) slots_[id].offset = blocks[block_indices[id]].offset;
  }
  return arena_bytes;
}

void Program::add_uncaptured_step(std::function<void()> work) {
  uncaptured_steps_.push_back(steps_.size());
  add({{}, {}, std::move(work)});
}

void Program::run_steps(size_t begin, size_t end) const {
  for (size_t phase = 0; phase < phases_.size(); ++phase) {
    const size_t phase_begin = std::max(begin, phases_[phase].first);
    const size_t phase_end = std::min(end, phase + 1 < phases_.size() ? phases_[phase + 1].first : end);
    if (phase_begin >= phase_end) continue;
    const ProfilerRange range(backend_, phases_[phase].second);
    for (size_t step_index = phase_begin; step_index < phase_end; ++step_index) steps_[step_index].run();
  }
}

std::vector<std::function<void()>> Program::capture_graphs() const {
  std::vector<std::function<void()>> launchers;
  size_t first = 0;
  const auto capture_until = [&](size_t end) {
    if (first < end) launchers.push_back(backend_.capture_graph([this, first, end] { run_steps(first, end); }));
    first = end + 1;
  };
  for (const size_t step : uncaptured_steps_) {
    capture_until(step);
    launchers.push_back(steps_[step].run);
  }
  capture_until(steps_.size());
  return launchers;
}

void Program::prepare() {
  if (arena_.data() != nullptr) return;
  arena_ = Buffer<std::byte>(backend_, plan());
  for (Slot& slot : slots_) {
    if (slot.offset) slot.matrix.data = arena_.data() + *slot.offset;
  }
}

void Program::run() {
  prepare();
  if (!backend_.get_properties().supports_graph_capture) return run_steps(0, steps_.size());
  current_row_counts_.resize(extents_.size());
  std::ranges::transform(extents_, current_row_counts_.begin(), &Extent::rows);
  const auto [entry, is_new] = captured_graphs_.try_emplace(current_row_counts_);
  // Libraries select and load kernels on the first use of each size, which is unsafe during graph capture.
  if (is_new) return run_steps(0, steps_.size());
  if (entry->second.empty()) entry->second = capture_graphs();
  for (const std::function<void()>& launch : entry->second) launch();
}

}  // namespace gnnengine
