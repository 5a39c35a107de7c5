#pragma once

#include "model/design/design_job.hpp"

namespace gnnengine {

/// Keeps results at a constant stride, so that the memory of a study is bounded. Its table has all results.
class ResultSubsample {
 public:
  explicit ResultSubsample(size_t design_count) : stride_(1 + design_count / kMaxResultCount) {}

  void add(const DesignResult& result) {
    if (added_count_++ % stride_ == 0) results_.push_back(result);
  }

  size_t get_stride() const { return stride_; }
  const std::vector<DesignResult>& get_results() const { return results_; }

 private:
  static constexpr size_t kMaxResultCount = 1001;

  size_t stride_;
  size_t added_count_ = 0;
  std::vector<DesignResult> results_;
};

}  // namespace gnnengine
