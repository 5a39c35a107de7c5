// Warp-collective instructions. Each lane supplies one struct of operands.
#pragma once

#include <array>
#include <cstdint>

#include "tests/emulator/grid.hpp"

namespace emulator {

struct Shuffle {
  uint32_t sent;
  int source_lane;
  uint32_t received = 0;

  static void run(const LaneOperands& lanes);
};

struct Ballot {
  bool predicate;
  unsigned result = 0;

  static void run(const LaneOperands& lanes);
};

struct MatrixStore {
  void* row;
  std::array<uint16_t, 8> values;

  static void run(const LaneOperands& lanes);
};

struct MatrixLoad {
  const void* row;
  bool transposed;
  std::array<uint16_t, 8> received = {};

  static void run(const LaneOperands& lanes);
};

struct MatrixMultiply {
  std::array<uint16_t, 8> a;
  std::array<uint16_t, 4> b;
  std::array<float, 4> c;

  static void run(const LaneOperands& lanes);
};

/// One warp's part of a sequence of wgmma instructions with A in registers. The fragment layouts are those of mma.
struct RegisterWgmma {
  int step_count;
  int output_matrix_count;
  const void* a;  ///< Eight elements for each step.
  const std::byte* b;
  bool is_mn_major;
  int depth_stride;
  int out_stride;
  std::array<float*, 2> sums;  ///< The lane's upper and lower row.

  static void run(const LaneOperands& lanes);
};

template <class Instruction>
Instruction execute(Instruction operands, std::source_location site) {
  run_warp_instruction(Instruction::run, &operands, site);
  return operands;
}

void require_aligned16(const void* memory);

}  // namespace emulator
