// Morton coding of integer coordinates of up to 20 bits, in two or three dimensions.
#pragma once

#include <array>
#include <cstdint>

namespace gnnengine::morton {

inline constexpr int kCoordinateBits = 20;
inline constexpr int kStageCount = 5;

/// In stage s, a coordinate's bits form groups of 2^s, which start every kDimensions * 2^s bits.
template <int kDimensions>
inline constexpr std::array<uint64_t, kStageCount + 1> kMasks = [] {
  std::array<uint64_t, kStageCount + 1> masks{};
  for (int stage = 0; stage <= kStageCount; ++stage) {
    const int group_size = 1 << stage;
    for (int bit = 0; bit < kCoordinateBits; ++bit)
      masks[stage] |= uint64_t{1} << (bit / group_size * group_size * kDimensions + bit % group_size);
  }
  return masks;
}();

/// Moves bit i of `bits` to bit kDimensions * i.
template <int kDimensions>
constexpr uint64_t spread_bits(uint64_t bits) {
  for (int stage = kStageCount - 1; stage >= 0; --stage)
    bits = (bits | bits << ((kDimensions - 1) << stage)) & kMasks<kDimensions>[stage];
  return bits;
}

/// The inverse of spread_bits. Ignores the bits of the other coordinates.
template <int kDimensions>
constexpr int compact_bits(uint64_t bits) {
  bits &= kMasks<kDimensions>[0];
  for (int stage = 0; stage < kStageCount; ++stage)
    bits = (bits | bits >> ((kDimensions - 1) << stage)) & kMasks<kDimensions>[stage + 1];
  return static_cast<int>(bits);
}

}  // namespace gnnengine::morton
