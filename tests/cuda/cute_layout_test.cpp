// Compares the emulator's fragment layouts with CuTe's, as a reference independent of both kernels and emulator.
#include <gtest/gtest.h>

#include "cuda/arch/operand_layout.hpp"
#include "tests/emulator/fragments.hpp"

#ifdef GNNENGINE_HAS_CUTE
#include <cute/tensor.hpp>
// These depend on cute/tensor.hpp.
#include <cute/atom/copy_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm80.hpp>
#include <cute/atom/mma_traits_sm90_gmma.hpp>

namespace {

using Mma = cute::MMA_Traits<cute::SM80_16x8x16_F32BF16BF16F32_TN>;

// CuTe indexes A (m, k), B (n, k) and C (m, n) in column-major order.
TEST(CuteLayouts, MmaFragmentsMatchEmulator) {
  for (int lane = 0; lane < 32; ++lane) {
    for (int value = 0; value < 8; ++value) {
      const auto [m, k] = emulator::get_a_coordinate(lane, value);
      EXPECT_EQ(Mma::ALayout{}(lane, value), m + 16 * k);
    }
    for (int value = 0; value < 4; ++value) {
      const emulator::MatrixCoordinate b = emulator::get_b_coordinate(lane, value);
      EXPECT_EQ(Mma::BLayout{}(lane, value), b.col + 8 * b.row);
      const emulator::MatrixCoordinate c = emulator::get_c_coordinate(lane, value);
      EXPECT_EQ(Mma::CLayout{}(lane, value), c.row + 16 * c.col);
    }
  }
}

// The emulator models wgmma as one mma per warp, with operand B in K-major or MN-major 8 x 8 core matrices.
TEST(CuteLayouts, WgmmaFragmentsMatchEmulator) {
  namespace gmma = cute::SM90::GMMA;
  for (int thread = 0; thread < 128; ++thread) {
    const int first_row = thread / 32 * 16;
    for (int value = 0; value < 8; ++value) {
      const auto [m, k] = emulator::get_a_coordinate(thread % 32, value);
      EXPECT_EQ(gmma::ALayout_64x16{}(thread, value), first_row + m + 64 * k);
    }
    for (int value = 0; value < 32; ++value) {
      const auto [m, n] = emulator::get_c_coordinate(thread % 32, value % 4);
      EXPECT_EQ(gmma::CLayout_64x64{}(thread, value), first_row + m + 64 * (value / 4 * 8 + n));
    }
  }
  EXPECT_EQ(gmma::Layout_MN_INTER_Atom<cute::bfloat16_t>{}.layout_b()(3, 5), 8 * 5 + 3);
  EXPECT_EQ(gmma::Layout_K_INTER_Atom<cute::bfloat16_t>{}.layout_b()(3, 5), 8 * 3 + 5);
}

/// Compares the descriptor of `Layout`, as the emulator decodes it, with 128 x 32 elements of a CuTe layout.
template <class Layout, class Atom, class TileOrder>
void expect_same_operand(Atom atom, TileOrder order) {
  const auto layout = cute::as_position_independent_swizzle_layout(
      cute::tile_to_shape(atom, cute::Shape<cute::_128, cute::_32>{}, order));
  for (int depth = 0; depth < 32; ++depth) {
    const uint64_t descriptor =
        (uint64_t{Layout::kDescriptorHigh} << 32 | Layout::kDescriptorLow) + depth / 16 * Layout::kStepBytes / 16;
    for (int outer = 0; outer < 128; ++outer) {
      ASSERT_EQ(emulator::get_operand_offset(descriptor, Layout::kMnMajor, outer, depth % 16),
                2 * layout(outer, depth));
    }
  }
}

TEST(CuteLayouts, SharedMemoryOperandsMatchEmulator) {
  namespace gmma = cute::SM90::GMMA;
  namespace gpu = gnnengine::gpu;
  using Entry = cute::bfloat16_t;
  expect_same_operand<gpu::OperandLayout<false, 2048, 128>>(gmma::Layout_K_INTER_Atom<Entry>{}, cute::LayoutLeft{});
  expect_same_operand<gpu::OperandLayout<true, 2048, 128>>(gmma::Layout_MN_INTER_Atom<Entry>{}, cute::LayoutLeft{});
  expect_same_operand<gpu::SwizzledLayout<4096>>(gmma::Layout_MN_SW128_Atom<Entry>{}, cute::Step<cute::_2, cute::_1>{});
}

template <class Instruction>
void expect_same_copy_layout(bool transposed) {
  using Copy = cute::Copy_Traits<Instruction>;
  for (int lane = 0; lane < 32; ++lane) {
    for (int value = 0; value < 8; ++value) {
      const auto [source_lane, entry] = emulator::get_ldmatrix_source(transposed, lane, value);
      EXPECT_EQ(typename Copy::DstLayout{}(lane, 16 * value), typename Copy::SrcLayout{}(source_lane, 16 * entry));
    }
  }
}

TEST(CuteLayouts, LdmatrixFragmentsMatchEmulator) {
  expect_same_copy_layout<cute::SM75_U32x4_LDSM_N>(false);
  expect_same_copy_layout<cute::SM75_U16x8_LDSM_T>(true);
}

}  // namespace
#else
TEST(CuteLayouts, MatchEmulator) { GTEST_SKIP() << "needs CUTLASS's headers; set GNNENGINE_CUTLASS_INCLUDE"; }
#endif
