// Counter-based random numbers: a value depends only on its key, not on the thread count or the evaluation order.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <utility>

#include "core/base/matrix.hpp"

namespace gnnengine {

/// Returns the key of element `index` in the random stream `key`, using the SplitMix64 generator.
GNN_PORTABLE uint64_t derive_key(uint64_t key, uint64_t index) {
  uint64_t bits = key + (index + 1) * 0x9e3779b97f4a7c15ULL;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
  return bits ^ bits >> 31;
}

/// Returns a uniform sample in the open interval (0, 1).
GNN_PORTABLE float sample_uniform(uint64_t key) { return (static_cast<float>(key & 0x7fffffU) + 0.5F) * 0x1p-23F; }

/// Returns a standard normal sample, using the Box-Muller transform.
GNN_PORTABLE float sample_normal(uint64_t key) {
  constexpr float kTwoPi = 6.2831853F;
  return sqrtf(-2.0F * logf(sample_uniform(key))) * cosf(kTwoPi * sample_uniform(key >> 32));
}

template <class T>
void shuffle(std::span<T> items, uint64_t key) {
  for (size_t index = 1; index < items.size(); ++index)
    std::swap(items[index], items[derive_key(key, index) % (index + 1)]);
}

}  // namespace gnnengine
