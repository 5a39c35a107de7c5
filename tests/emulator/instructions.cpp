#include "tests/emulator/instructions.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/base/matrix.hpp"
#include "tests/emulator/emulator.hpp"
#include "tests/emulator/fragments.hpp"

namespace emulator {
namespace {

template <class Instruction>
Instruction& get_operands(const LaneOperands& lanes, int lane) {
  return *static_cast<Instruction*>(lanes.at(lane));
}

template <class Instruction>
void check_matrix_rows(const LaneOperands& lanes) {
  // Each matrix is one access, which is conflict-free if its eight rows cover each of the 32 four-byte banks once.
  for (int matrix = 0; matrix < 4; ++matrix) {
    unsigned bank_groups = 0;
    for (int lane = 8 * matrix; lane < 8 * matrix + 8; ++lane) {
      const void* row = get_operands<Instruction>(lanes, lane).row;
      require_aligned16(row);
      require_shared_memory(row, 16);
      bank_groups |= 1U << reinterpret_cast<uintptr_t>(row) / 16 % 8;
    }
    counters().bank_conflict_count += 8 - std::popcount(bank_groups);
  }
}

}  // namespace

void require_aligned16(const void* memory) {
  if (reinterpret_cast<uintptr_t>(memory) % 16 != 0) throw Violation("a 16-byte access that is not aligned");
}

void Shuffle::run(const LaneOperands& lanes) {
  for (int lane = 0; lane < 32; ++lane)
    get_operands<Shuffle>(lanes, lane).received =
        get_operands<Shuffle>(lanes, get_operands<Shuffle>(lanes, lane).source_lane).sent;
}

void Ballot::run(const LaneOperands& lanes) {
  unsigned result = 0;
  for (int lane = 0; lane < 32; ++lane) result |= get_operands<Ballot>(lanes, lane).predicate ? 1U << lane : 0;
  for (int lane = 0; lane < 32; ++lane) get_operands<Ballot>(lanes, lane).result = result;
}

void MatrixStore::run(const LaneOperands& lanes) {
  check_matrix_rows<MatrixStore>(lanes);
  for (int lane = 0; lane < 32; ++lane) {
    for (int value = 0; value < 8; ++value) {
      const auto [address_lane, entry] = get_ldmatrix_source(false, lane, value);
      static_cast<uint16_t*>(get_operands<MatrixStore>(lanes, address_lane).row)[entry] =
          get_operands<MatrixStore>(lanes, lane).values[value];
    }
  }
}

void MatrixLoad::run(const LaneOperands& lanes) {
  check_matrix_rows<MatrixLoad>(lanes);
  ++counters().ldmatrix_count;
  for (int lane = 0; lane < 32; ++lane) {
    auto& load = get_operands<MatrixLoad>(lanes, lane);
    for (int value = 0; value < 8; ++value) {
      const MatrixCoordinate coordinate = get_ldmatrix_source(load.transposed, lane, value);
      load.received[value] =
          static_cast<const uint16_t*>(get_operands<MatrixLoad>(lanes, coordinate.row).row)[coordinate.col];
    }
  }
}

void MatrixMultiply::run(const LaneOperands& lanes) {
  float a[16][16];
  float b[16][8];
  for (int lane = 0; lane < 32; ++lane) {
    auto& lane_operands = get_operands<MatrixMultiply>(lanes, lane);
    if (settings().swaps_fragments) std::swap_ranges(&lane_operands.a[2], &lane_operands.a[4], &lane_operands.a[4]);
    for (int value = 0; value < 8; ++value)
      a[get_a_coordinate(lane, value).row][get_a_coordinate(lane, value).col] =
          gnnengine::bf16_to_float(lane_operands.a[value]);
    for (int value = 0; value < 4; ++value)
      b[get_b_coordinate(lane, value).row][get_b_coordinate(lane, value).col] =
          gnnengine::bf16_to_float(lane_operands.b[value]);
  }
  float product[16][8] = {};
  for (int row = 0; row < 16; ++row) {
    for (int depth = 0; depth < 16; ++depth) {
      for (int col = 0; col < 8; ++col) product[row][col] += a[row][depth] * b[depth][col];
    }
  }
  for (int lane = 0; lane < 32; ++lane) {
    for (int value = 0; value < 4; ++value)
      get_operands<MatrixMultiply>(lanes, lane).c[value] +=
          product[get_c_coordinate(lane, value).row][get_c_coordinate(lane, value).col];
  }
}

void RegisterWgmma::run(const LaneOperands& lanes) {
  const auto& shape = get_operands<RegisterWgmma>(lanes, 0);
  for (int step = 0; step < shape.step_count; ++step) {
    for (int out = 0; out < shape.output_matrix_count; ++out) {
      std::array<std::array<std::array<uint16_t, 8>, 8>, 2> b{};
      for (int half = 0; half < 2; ++half) {
        const std::byte* matrix = shape.b + (2 * step + half) * shape.depth_stride + out * shape.out_stride;
        require_shared_memory(matrix, sizeof b[half]);
        std::memcpy(&b[half], matrix, sizeof b[half]);
      }
      std::array<MatrixMultiply, 32> lane_mma_operands{};
      LaneOperands operands{};
      for (int lane = 0; lane < 32; ++lane) {
        const auto& lane_operands = get_operands<RegisterWgmma>(lanes, lane);
        MatrixMultiply& mma_operands = lane_mma_operands[lane];
        std::memcpy(&mma_operands.a, static_cast<const std::byte*>(lane_operands.a) + step * sizeof mma_operands.a,
                    sizeof mma_operands.a);
        for (int value = 0; value < 4; ++value) {
          const auto [depth, col] = get_b_coordinate(lane, value);
          mma_operands.b[value] = shape.is_mn_major ? b[depth / 8][depth % 8][col] : b[depth / 8][col][depth % 8];
        }
        operands[lane] = &mma_operands;
      }
      MatrixMultiply::run(operands);
      for (int lane = 0; lane < 32; ++lane) {
        for (int value = 0; value < 4; ++value)
          get_operands<RegisterWgmma>(lanes, lane).sums[value / 2][2 * out + value % 2] +=
              lane_mma_operands[lane].c[value];
      }
    }
  }
}

}  // namespace emulator
