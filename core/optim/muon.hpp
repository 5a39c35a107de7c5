#pragma once

#include "core/autograd/parameters.hpp"
#include "core/kernels/muon.hpp"
#include "core/runtime/process_group.hpp"

namespace gnnengine {

/// Computes the Muon updates of all weight matrices together. Adam applies them.
class Muon {
 public:
  /// The matrices are partitioned among the ranks of `process_group`. Each rank leaves the other ranks' updates at
  /// zero.
  Muon(const Parameters& parameters, const ProcessGroup* process_group);

  /// `momenta` and the updates have the layout of the flat parameter array.
  void compute_updates(const kernels::AdamState* state, Matrix momenta);
  Matrix updates() const { return Parameters::view_as_matrix(updates_); }

  /// Returns the floating-point operation count of one step's matrix products, without padding.
  static double count_operations(const Parameters& parameters);

 private:
  /// Returns the Newton-Schulz iteration for `batch_size` consecutive matrices with the padded shape of `first`.
  ProductSequence plan_iteration(const kernels::MuonMatrix& first, int batch_size) const;
  /// Returns a view of `scratch_[index]` that starts at element `offset`.
  Matrix view_scratch(int index, size_t offset = 0, int rows = 0, int cols = 0) const;

  const Parameters& parameters_;
  int max_stride_ = 0;  ///< The maximum stride in the scratch arrays.
  int max_row_count_ = 0;
  int local_row_count_ = 0;  ///< The row count of this rank's matrices, which come first.
  Buffer<kernels::MuonMatrix> matrices_;
  Buffer<int> row_to_matrix_;
  Buffer<float> squares_;
  Buffer<float> scales_;
  /// Two alternating iterates, the Gram matrix and its polynomial, zero-padded, in the batched products' type.
  std::array<Buffer<std::byte>, 4> scratch_;
  std::vector<ProductSequence> iterations_;
  Buffer<float> updates_;
};

}  // namespace gnnengine
