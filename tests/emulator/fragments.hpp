// The fragment layouts of the tensor-core instructions, from the PTX manual. cute_layout_test.cpp checks them.
#pragma once

#include <cstdint>

namespace emulator {

struct MatrixCoordinate {
  int row;
  int col;
};

// For mma.m16n8k16. `value` indexes a lane's elements in register order, low half first.
constexpr MatrixCoordinate get_a_coordinate(int lane, int value) {
  return {lane / 4 + value / 2 % 2 * 8, lane % 4 * 2 + value % 2 + value / 4 * 8};
}
constexpr MatrixCoordinate get_b_coordinate(int lane, int value) {
  return {lane % 4 * 2 + value % 2 + value / 2 * 8, lane / 4};
}
constexpr MatrixCoordinate get_c_coordinate(int lane, int value) {
  return {lane / 4 + value / 2 * 8, lane % 4 * 2 + value % 2};
}

/// For ldmatrix.x4: `row` is the lane that supplied the address, and `col` is the element offset from that address.
constexpr MatrixCoordinate get_ldmatrix_source(bool transposed, int lane, int value) {
  const int element = lane % 4 * 2 + value % 2;
  return transposed ? MatrixCoordinate{value / 2 * 8 + element, lane / 4}
                    : MatrixCoordinate{value / 2 * 8 + lane / 4, element};
}

/// Returns the shared-memory byte offset of an element of a wgmma operand, for `depth` < 16. `outer` is its row in A or
/// its column in B. Supports unswizzled layouts, and the 128-byte swizzle with `is_mn_major`.
constexpr int get_operand_offset(uint64_t descriptor, bool is_mn_major, int outer, int depth) {
  const auto get_field = [&](int bit) { return 16 * static_cast<int>(descriptor >> bit & 0x3fffU); };
  const int start = get_field(0);
  const int leading = get_field(16);
  const int stride = get_field(32);
  if (descriptor >> 62 == 0) {
    const int inner_offset = is_mn_major ? depth % 8 * 16 + outer % 8 * 2 : outer % 8 * 16 + depth % 8 * 2;
    return start + depth / 8 * leading + outer / 8 * stride + inner_offset;
  }
  const int linear = start + outer / 64 * leading + depth / 8 * stride + depth % 8 * 128 + outer % 64 * 2;
  return linear ^ (linear >> 7 & 7) << 4;
}

}  // namespace emulator
