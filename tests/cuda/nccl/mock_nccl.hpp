// The state of a mock libnccl.so.2. In a program that links the mock, dlopen of that name resolves to it.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace mock_nccl {

struct AllReduceCall {
  const void* input;
  void* output;
  size_t byte_count;
  void* stream;

  friend bool operator==(const AllReduceCall&, const AllReduceCall&) = default;
};

struct State {
  bool fails_init = false;
  bool fails_all_reduce = false;
  /// The next all-reduce never completes, and its error appears after this many polls. Negative for no fault.
  int polls_until_network_error = -1;

  bool has_pending_operation = false;
  int unique_id_count = 0;
  std::string init_id;
  int init_rank = -1;
  int init_size = -1;
  std::vector<AllReduceCall> all_reduce_calls;
  int abort_count = 0;
  int destroy_count = 0;
};

State& get_state();

}  // namespace mock_nccl
