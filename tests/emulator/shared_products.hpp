// Asynchronous wgmma with both operands in shared memory. The accumulators are NaN until the wait, and modifying an
// operand between a warp's issue and its wait is a Violation.
#pragma once

#include <array>
#include <cstdint>
#include <source_location>

namespace emulator {

struct SharedOperand {
  uint64_t descriptor;  ///< Its address is relative to the block's shared memory.
  int step_bytes;
  bool is_mn_major;

  friend bool operator==(const SharedOperand&, const SharedOperand&) = default;
};

struct SharedProduct {
  SharedOperand a;
  SharedOperand b;
  int step_count;
  int column_count;
  bool accumulate;

  friend bool operator==(const SharedProduct&, const SharedProduct&) = default;
};

/// `sums` points to the running thread's accumulators for its upper and lower row.
void start_shared_product(const SharedProduct& product, std::array<float*, 2> sums);
void wait_for_shared_products(int pending_count, std::source_location site);

void require_no_shared_products();
/// Called at the start of a block, since a Violation may have aborted the previous one.
void discard_shared_products();

}  // namespace emulator
