#pragma once

#include <algorithm>
#include <numeric>
#include <span>

namespace gnnengine {

/// Stable counting sort of the indices in [0, `count`) by `get_key(index)`, which is in [0, `offsets.size()` - 1).
/// Writes the CSR offsets of the keys to `offsets`, and calls `store(index, sorted_index)` in descending order of
/// index.
template <class GetKey, class Store>
void counting_sort(int count, std::span<int> offsets, GetKey get_key, Store store) {
  std::ranges::fill(offsets, 0);
  for (int index = 0; index < count; ++index) ++offsets[get_key(index)];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  for (int index = count - 1; index >= 0; --index) store(index, --offsets[get_key(index)]);
}

}  // namespace gnnengine
