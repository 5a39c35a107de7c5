// Correctness checks of a backend. `gnnengine-bench --verify` and the tests apply the same error bounds.
#pragma once

#include "bench/verify/cases.hpp"
#include "bench/verify/parity.hpp"

namespace gnnengine::verify {

struct CheckResult {
  std::string description;
  double error;
  double bound;

  bool passes() const { return error <= bound; }
  std::string to_string() const;
};

bool uses_bf16(const Backend& backend, int width);

/// Compares `op` on `backend` with the unfused CPU reference and, for bf16, also with a reference that rounds where the
/// kernels do.
std::vector<CheckResult> check_case(Backend& backend, const OpCase& op, const NamedGraph& graph, uint64_t seed);

std::vector<CheckResult> check_parity(Backend& backend, const ParityFile& file);

/// Compares Muon's updates of small and large matrices with a double-precision Newton-Schulz iteration.
std::vector<CheckResult> check_muon(Backend& backend);

/// Checks that two training runs with the same seed give bitwise identical weights.
CheckResult check_repeatability(Backend& backend, int node_count, int width);

}  // namespace gnnengine::verify
