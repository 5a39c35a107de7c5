// The operands of Backend::multiply_batched.
#pragma once

#include <vector>

#include "core/base/matrix.hpp"

namespace gnnengine {

inline constexpr int kBatchedDimensionMultiple = 32;

/// out = product_scale * a @ b + addend_scale * addend, for each item of a batch, accumulated in fp32.
///
/// Each Matrix describes the first item, and the others follow it without gaps. Strides equal the column counts, all
/// dimensions are multiples of kBatchedDimensionMultiple, and `out` overlaps no other operand.
struct BatchedProduct {
  Matrix a;
  Matrix b;
  Matrix out;
  bool transpose_a = false;
  float product_scale = 1;
  Matrix addend = {};  ///< May be absent.
  float addend_scale = 0;
};

/// Products that run in order for each item. An item may read its own earlier results, but no other item's.
struct ProductSequence {
  int batch_size = 0;
  std::vector<BatchedProduct> products;
};

}  // namespace gnnengine
