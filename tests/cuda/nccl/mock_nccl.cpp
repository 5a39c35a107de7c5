// Compiled against nccl.h, so the signatures match the real library's. It transfers no data.
#include "tests/cuda/nccl/mock_nccl.hpp"

#include <nccl.h>

#include <cstdlib>

using mock_nccl::get_state;

namespace {

/// The real library frees the communicator in ncclCommAbort and ncclCommDestroy.
void require_live_communicator(ncclComm_t comm) {
  if (comm == nullptr || get_state().abort_count + get_state().destroy_count > 0) std::abort();
}

}  // namespace

mock_nccl::State& mock_nccl::get_state() {
  static State state;
  return state;
}

// NOLINTBEGIN(readability-identifier-naming): these are NCCL's names.
const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclRemoteError ? "remote process exited or there was a network error" : "unhandled system error";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* uniqueId) {
  *uniqueId = {"mock id"};
  ++get_state().unique_id_count;
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int nranks, ncclUniqueId commId, int rank) {
  mock_nccl::State& state = get_state();
  if (state.fails_init) return ncclSystemError;
  state.init_id = commId.internal;
  state.init_rank = rank;
  state.init_size = nranks;
  *comm = reinterpret_cast<ncclComm_t>(&state);
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
  require_live_communicator(comm);
  mock_nccl::State& state = get_state();
  if (op != ncclSum || (datatype != ncclFloat32 && datatype != ncclFloat64)) return ncclInvalidArgument;
  if (state.fails_all_reduce) return ncclSystemError;
  state.all_reduce_calls.push_back({sendbuff, recvbuff, count * (datatype == ncclFloat32 ? 4 : 8), stream});
  state.has_pending_operation = state.polls_until_network_error >= 0;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* asyncError) {
  require_live_communicator(comm);
  mock_nccl::State& state = get_state();
  *asyncError = state.has_pending_operation && state.polls_until_network_error-- <= 0 ? ncclRemoteError : ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  require_live_communicator(comm);
  get_state().has_pending_operation = false;
  ++get_state().abort_count;
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  require_live_communicator(comm);
  ++get_state().destroy_count;
  return ncclSuccess;
}
// NOLINTEND(readability-identifier-naming)
