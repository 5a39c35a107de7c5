// Shared-memory layouts of wgmma operands, and the constant part of their matrix descriptors.
#pragma once

#include <cstdint>

namespace gnnengine::gpu {

/// A descriptor has the address at bit 0, the leading byte offset at bit 16 and the stride byte offset at bit 32, all
/// in units of 16 bytes, and the swizzle mode at bit 62. A step is 16 elements along the K dimension (depth).
template <bool kIsMnMajor, int kLeadingBytes, int kStrideBytes, int kBytesPerStep, uint32_t kSwizzleMode>
struct DescriptorFields {
  /// True if the outer (M or N) dimension is contiguous in memory; false for a K-major operand.
  static constexpr bool kMnMajor = kIsMnMajor;
  static constexpr int kStepBytes = kBytesPerStep;
  static constexpr uint32_t kDescriptorLow = kLeadingBytes / 16 << 16;
  static constexpr uint32_t kDescriptorHigh = kStrideBytes / 16 | kSwizzleMode << 30;
};

/// An unswizzled grid of 8 x 8 core matrices of 128 contiguous bytes. The strides are in bytes between core matrices.
template <bool kMnMajor, int kDepthStride, int kOuterStride, int kStepBytes = 2 * kDepthStride>
using OperandLayout = DescriptorFields<kMnMajor, kDepthStride, kOuterStride, kStepBytes, 0>;

/// MN-major with the 128-byte swizzle: panels of 64 outer elements, `kPanelBytes` apart, with one 128-byte row per K
/// index. get_swizzled_offset permutes the 16-byte vectors of a row.
template <int kPanelBytes>
using SwizzledLayout = DescriptorFields<true, kPanelBytes, 8 * 128, 16 * 128, 1>;

/// Returns the byte offset of 16-byte vector `vector_index` of `row`, in a panel that is aligned to 1024 bytes.
constexpr int get_swizzled_offset(int row, int vector_index) { return 128 * row + 16 * (vector_index ^ row % 8); }

/// The bf16 value 1.0 in both halves.
inline constexpr uint32_t kBf16x2Ones = 0x3f803f80U;

}  // namespace gnnengine::gpu
