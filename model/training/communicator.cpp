#include "model/training/communicator.hpp"

#include <array>

#include "core/base/error.hpp"

namespace gnnengine {

double Communicator::compute_global_max(double value) const {
  all_reduce_max({&value, 1});
  return value;
}

void Communicator::require_same_on_all_ranks(const std::string& text, std::string_view description) const {
  // A double represents the 52 remaining bits exactly.
  const auto hash = static_cast<double>(std::hash<std::string>()(text) >> 12);
  std::array hash_bounds{hash, -hash};
  all_reduce_max(hash_bounds);
  require(hash_bounds[0] == -hash_bounds[1], "the ranks do not all have the same {}", description);
}

}  // namespace gnnengine
