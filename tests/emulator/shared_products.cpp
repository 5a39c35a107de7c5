#include "tests/emulator/shared_products.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "core/base/matrix.hpp"
#include "tests/emulator/emulator.hpp"
#include "tests/emulator/fragments.hpp"
#include "tests/emulator/grid.hpp"

namespace emulator {
namespace {

constexpr int kWarpGroupRows = 64;

/// Returns the operand's elements in [depth][outer] order.
std::vector<uint16_t> read_operand(const SharedOperand& operand, int step_count, int outer_count) {
  std::vector<uint16_t> entries(size_t{16} * step_count * outer_count);
  const std::byte* shared = get_block_shared_memory();
  // Eight elements along one of the dimensions are contiguous.
  const int outer_step = operand.is_mn_major ? 8 : 1;
  const int depth_step = operand.is_mn_major ? 1 : 8;
  for (int depth = 0; depth < 16 * step_count; depth += depth_step) {
    const uint64_t descriptor = operand.descriptor + depth / 16 * operand.step_bytes / 16;
    for (int outer = 0; outer < outer_count; outer += outer_step) {
      const std::byte* address = shared + get_operand_offset(descriptor, operand.is_mn_major, outer, depth % 16);
      std::array<uint16_t, 8> run;
      require_shared_memory(address, sizeof run);
      std::memcpy(run.data(), address, sizeof run);
      const int entry_step = operand.is_mn_major ? 1 : outer_count;
      for (int index = 0; index < 8; ++index) entries[depth * outer_count + outer + index * entry_step] = run[index];
    }
  }
  return entries;
}

/// One warp's part of an in-flight wgmma.
struct PendingProduct {
  SharedProduct product;
  std::vector<uint16_t> a;
  std::vector<uint16_t> b;
  std::array<std::array<float*, 2>, 32> lane_sums{};
  /// [16][column_count]. Empty if an earlier pending product uses the same accumulators.
  std::vector<float> initial_sums;

  float& get_sum(int row, int col) const {
    return lane_sums[row % 8 * 4 + col % 8 / 2][row / 8][col / 8 * 2 + col % 2];
  }
};

/// Keyed by warp index.
std::map<unsigned, std::deque<PendingProduct>>& get_pending_products() {
  static std::map<unsigned, std::deque<PendingProduct>> products;
  return products;
}

struct LaneArguments {
  SharedProduct product;
  std::array<float*, 2> sums;
};

void start_warp_product(const LaneOperands& lanes) {
  const SharedProduct& product = static_cast<const LaneArguments*>(lanes[0])->product;
  PendingProduct pending{product, read_operand(product.a, product.step_count, kWarpGroupRows),
                         read_operand(product.b, product.step_count, product.column_count)};
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    const auto& arguments = *static_cast<const LaneArguments*>(lanes[lane]);
    if (arguments.product != product) throw Violation("lanes of a warp pass different operands to wgmma");
    pending.lane_sums[lane] = arguments.sums;
  }
  auto& queue = get_pending_products()[current_thread.x / 32];
  if (std::ranges::count(queue, pending.lane_sums, &PendingProduct::lane_sums) == 0) {
    for (int row = 0; row < 16; ++row) {
      for (int col = 0; col < product.column_count; ++col) {
        pending.initial_sums.push_back(std::exchange(pending.get_sum(row, col), NAN));
      }
    }
  }
  queue.push_back(std::move(pending));
}

/// Throws a Violation if `row_count` rows of A from `first_row`, or any of B, changed since the product started.
void require_unchanged_operands(const PendingProduct& pending, int first_row, int row_count) {
  const SharedProduct& product = pending.product;
  const std::vector<uint16_t> a = read_operand(product.a, product.step_count, kWarpGroupRows);
  bool is_unchanged = pending.b == read_operand(product.b, product.step_count, product.column_count);
  for (size_t first = first_row; first < a.size(); first += kWarpGroupRows) {
    is_unchanged = is_unchanged && std::equal(&a[first], &a[first] + row_count, &pending.a[first]);
  }
  if (!is_unchanged) throw Violation("an operand of wgmma changed while the product was in flight");
}

void check_warp_products(const LaneOperands& /*lanes*/) {
  for (const PendingProduct& pending : get_pending_products()[current_thread.x / 32]) {
    require_unchanged_operands(pending, 0, kWarpGroupRows);
  }
}

void finish_warp_product(const PendingProduct& pending, int first_row) {
  const SharedProduct& product = pending.product;
  const int column_count = product.column_count;
  require_unchanged_operands(pending, first_row, 16);
  std::vector<float> b(pending.b.size());
  std::ranges::transform(pending.b, b.begin(), gnnengine::bf16_to_float);
  for (int row = 0; row < 16; ++row) {
    std::array<float, 128> sums{};
    for (int depth = 0; depth < 16 * product.step_count; ++depth) {
      const float factor = gnnengine::bf16_to_float(pending.a[depth * kWarpGroupRows + first_row + row]);
      for (int col = 0; col < column_count; ++col) sums[col] += factor * b[depth * column_count + col];
    }
    for (int col = 0; col < column_count; ++col) {
      float& sum = pending.get_sum(row, col);
      if (!pending.initial_sums.empty()) sum = pending.initial_sums[row * column_count + col];
      sum = sums[col] + (product.accumulate ? sum : 0);
    }
  }
}

void finish_warp_products(const LaneOperands& lanes) {
  const unsigned warp = current_thread.x / 32;
  for (auto& queue = get_pending_products()[warp]; std::ssize(queue) > *static_cast<const int*>(lanes[0]);) {
    finish_warp_product(queue.front(), static_cast<int>(16 * (warp % 4)));
    queue.pop_front();
  }
}

}  // namespace

void start_shared_product(const SharedProduct& product, std::array<float*, 2> sums) {
  require_fenced_stores();
  LaneArguments arguments{product, sums};
  run_warp_instruction(start_warp_product, &arguments, std::source_location::current());
}

void wait_for_shared_products(int pending_count, std::source_location site) {
  if (is_skipped(site)) return;
  // A wgmma completes only after all four warps have issued it. Each warp's part then completes independently.
  vote_in_warp_group(false, site);
  run_warp_instruction(check_warp_products, nullptr, site);
  vote_in_warp_group(false, site);
  run_warp_instruction(finish_warp_products, &pending_count, site);
}

void require_no_shared_products() {
  for (const auto& [warp, queue] : get_pending_products()) {
    if (!queue.empty()) throw Violation("a block exited with wgmma in flight");
  }
}

void discard_shared_products() { get_pending_products().clear(); }

}  // namespace emulator
