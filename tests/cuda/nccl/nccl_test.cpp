// The NCCL ProcessGroup, on the emulated GPU and a mock library.
#include "cuda/runtime/nccl.hpp"

#include "tests/cuda/nccl/mock_nccl.hpp"
#include "tests/support/emulated_devices.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

class NcclCollective : public testing::Test {
 protected:
  NcclCollective() { mock = {}; }

  std::unique_ptr<ProcessGroup> connect_root() {
    return open_nccl(*backend, 0, 2, [](std::span<char> /*id*/) {});
  }

  mock_nccl::State& mock = mock_nccl::get_state();
  std::unique_ptr<Backend> backend =
      open_emulated_backend({.is_stream_stalled = [] { return mock_nccl::get_state().has_pending_operation; }});
  Buffer<float> values = Buffer<float>::zeros(*backend, 6);
};

TEST_F(NcclCollective, OnlyRankZeroCreatesUniqueId) {
  std::vector<char> root_id;
  open_nccl(*backend, 0, 3, [&](std::span<char> id) { root_id.assign(id.begin(), id.end()); });
  EXPECT_EQ(mock.unique_id_count, 1);
  mock = {};
  open_nccl(*backend, 2, 3, [&](std::span<char> id) { std::ranges::copy(root_id, id.begin()); });
  EXPECT_EQ(std::tie(mock.unique_id_count, mock.init_id, mock.init_rank, mock.init_size),
            std::tuple(0, std::string("mock id"), 2, 3));
}

TEST_F(NcclCollective, AllReduceIsInPlaceOnBackendStream) {
  const Buffer<double> totals(*backend, 2);
  {
    const auto process_group = connect_root();
    process_group->all_reduce_sum(values.data(), 6);
    process_group->all_reduce_sum(totals.data(), 2);
  }
  const std::vector<mock_nccl::AllReduceCall> expected{{values.data(), values.data(), 24, backend->stream()},
                                                       {totals.data(), totals.data(), 16, backend->stream()}};
  EXPECT_EQ(mock.all_reduce_calls, expected);
  EXPECT_EQ(std::pair(mock.destroy_count, mock.abort_count), std::pair(1, 0));
}

TEST_F(NcclCollective, NetworkErrorDuringAllReduceAbortsAndThrows) {
  auto process_group = connect_root();
  mock.polls_until_network_error = 100;
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT(capture_error_message([&] { process_group->all_reduce_sum(values.data(), 6); }),
                testing::HasSubstr("a network error"));
  }
  // Buffers are released before the process group, and releasing one synchronises the stream.
  values = {};
  process_group.reset();
  EXPECT_EQ(std::pair(mock.destroy_count, mock.abort_count), std::pair(0, 1));
}

TEST_F(NcclCollective, ErrorMessagesIncludeFailedOperation) {
  mock.fails_init = true;
  EXPECT_THAT(capture_error_message([&] { connect_root(); }),
              testing::HasSubstr("failed to initialise the communicator: unhandled system"));
  mock = {.fails_all_reduce = true};
  EXPECT_THAT(capture_error_message([&] { connect_root()->all_reduce_sum(values.data(), 6); }),
              testing::HasSubstr("failed to run an all-reduce"));
  EXPECT_EQ(std::pair(mock.destroy_count, mock.abort_count), std::pair(0, 1));
}

TEST_F(NcclCollective, UnrelatedExceptionAbortsTheCommunicator) {
  capture_error_message([&] {
    const auto process_group = connect_root();
    throw Error("disk full");
  });
  EXPECT_EQ(std::pair(mock.destroy_count, mock.abort_count), std::pair(0, 1));
}

}  // namespace
}  // namespace gnnengine::test
