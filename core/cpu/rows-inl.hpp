// The row-wise operations on a tile between its matrix products: SiLU, LayerNorm and sums.
#if defined(GNNENGINE_CPU_ROWS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef GNNENGINE_CPU_ROWS_INL
#undef GNNENGINE_CPU_ROWS_INL
#else
#define GNNENGINE_CPU_ROWS_INL
#endif

#include "core/cpu/product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace gnnengine::cpu::HWY_NAMESPACE {

/// The shape of a tile. Common widths are compile-time constants, so that their loops are unrolled; kCols = 0 selects a
/// run-time width.
template <int kCols>
struct TileShape {
  int rows;
  int unpadded_cols;

  constexpr int cols() const { return kCols != 0 ? kCols : pad_cols(unpadded_cols); }
};

using RowValues = std::array<float, kTileRows>;

HWY_INLINE float sum_lanes(Vector value) { return hn::GetLane(hn::SumOfLanes(kFloats, value)); }

/// Returns exp(x) for x clamped to [-80, 80], with a relative error below 3e-7. The clamp halves the instructions of
/// hn::Exp. The result for NaN is unspecified.
HWY_INLINE Vector compute_clamped_exp(Vector x) {
  x = hn::Clamp(x, splat(-80.0F), splat(80.0F));
  // Adding 1.5 * 2^23 rounds to an integer n, and the low bits of the sum are the biased exponent of 2^n.
  const Vector rounding_offset = splat(0x1.8p23F + 127);
  const Vector rounded = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), rounding_offset);
  const Vector n = hn::Sub(rounded, rounding_offset);
  // The product of n and the leading bits of ln 2 is exact.
  constexpr float kLn2High = 0x1.62ep-1F;
  const Vector remainder =
      hn::NegMulAdd(n, splat(static_cast<float>(std::numbers::ln2 - kLn2High)), hn::NegMulAdd(n, splat(kLn2High), x));
  Vector series = splat(1.0F / 720);
#pragma GCC unroll 6
  for (const float coefficient : {1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F})
    series = hn::MulAdd(series, remainder, splat(coefficient));
  return hn::Mul(series, hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), rounded))));
}

HWY_INLINE Vector sigmoid(Vector x) {
  return hn::Div(splat(1.0F), hn::Add(splat(1.0F), compute_clamped_exp(hn::Neg(x))));
}

inline void apply_silu(TileShape<0> shape, Rows in, Rows out) {
  for (int row = 0; row < shape.rows; ++row) {
    for (int col = 0; col < shape.cols(); col += kLanes) {
      const Vector x = load(in[row] + col);
      store(hn::Mul(x, sigmoid(x)), out[row] + col);
    }
  }
}

/// Computes SiLU and its derivative from one sigmoid. `derivatives` may alias `in`.
inline void apply_silu(TileShape<0> shape, Rows in, Rows out, Rows derivatives) {
  const Vector one = splat(1.0F);
  for (int row = 0; row < shape.rows; ++row) {
    for (int col = 0; col < shape.cols(); col += kLanes) {
      const Vector x = load(in[row] + col);
      const Vector gate = sigmoid(x);
      store(hn::Mul(x, gate), out[row] + col);
      store(hn::Mul(gate, hn::MulAdd(x, hn::Sub(one, gate), one)), derivatives[row] + col);
    }
  }
}

inline void multiply_entries(TileShape<0> shape, Rows factors, Rows values) {
  for (int row = 0; row < shape.rows; ++row) {
    for (int col = 0; col < shape.cols(); col += kLanes) {
      store(hn::Mul(load(values[row] + col), load(factors[row] + col)), values[row] + col);
    }
  }
}

/// Centres the rows in place and computes their inverse standard deviations. Separate passes give instruction-level
/// parallelism across rows.
template <int kCols>
void centre_rows(TileShape<kCols> shape, Rows values, RowValues& inverse_std) {
  const float inverse_count = 1.0F / static_cast<float>(shape.unpadded_cols);
  RowValues means;
  for (int row = 0; row < shape.rows; ++row) {
    Vector sum = load(values[row]);
    for (int col = kLanes; col < shape.cols(); col += kLanes) sum = hn::Add(sum, load(values[row] + col));
    means[row] = sum_lanes(sum) * inverse_count;
  }
  for (int col = shape.unpadded_cols; col < shape.cols(); ++col) {
    for (int row = 0; row < shape.rows; ++row) values[row][col] = means[row];
  }
  for (int row = 0; row < shape.rows; ++row) {
    const Vector mean = splat(means[row]);
    Vector squares = hn::Zero(kFloats);
    for (int col = 0; col < shape.cols(); col += kLanes) {
      const Vector centred = hn::Sub(load(values[row] + col), mean);
      store(centred, values[row] + col);
      squares = hn::MulAdd(centred, centred, squares);
    }
    inverse_std[row] = sum_lanes(squares);
  }
  std::fill(inverse_std.begin() + shape.rows, inverse_std.end(), 0.0F);
  for (int row = 0; row < shape.rows; row += kLanes) {
    const Vector variance = hn::MulAdd(load(&inverse_std[row]), splat(inverse_count), splat(kNormEpsilon));
    store(hn::Div(splat(1.0F), hn::Sqrt(variance)), &inverse_std[row]);
  }
}

/// The operands of the last layer's epilogue. Any of the destinations may be absent.
struct Epilogue {
  const float* inverse_std = nullptr;  ///< Null without LayerNorm.
  const float* gain = nullptr;
  const float* shift = nullptr;
  Rows normalised = {};
  Rows update = {};
  Rows residual = {};
  Rows output = {};
};

/// The number of columns that are held in registers at a time.
template <int kCols>
inline constexpr int kRegisterCols = kCols != 0 ? std::min(kCols, 8 * kLanes) : kColumnMultiple;

template <int kCols>
void apply_epilogue(TileShape<kCols> shape, Rows values, const Epilogue epilogue) {
  constexpr int kVectors = kRegisterCols<kCols> / kLanes;
  for (int row = 0; row < shape.rows; ++row) {
    const Vector scale = splat(epilogue.inverse_std != nullptr ? epilogue.inverse_std[row] : 1.0F);
    for (int col = 0; col < shape.cols(); col += kRegisterCols<kCols>) {
      Vector registers[kVectors];
      // Each stage branches once for all vectors in `registers`.
      const auto run_stage = [&](bool is_enabled, auto operation) __attribute__((always_inline)) {
        if (!is_enabled) return;
#pragma GCC unroll 16
        for (int v = 0; v < kVectors; ++v) operation(registers[v], col + v * kLanes);
      };
      run_stage(true, [&](Vector& x, int vector_col) { x = hn::Mul(load(values[row] + vector_col), scale); });
      run_stage(epilogue.normalised.data != nullptr,
                [&](Vector& x, int vector_col) { store(x, epilogue.normalised[row] + vector_col); });
      run_stage(epilogue.gain != nullptr, [&](Vector& x, int vector_col) {
        x = hn::MulAdd(x, load(epilogue.gain + vector_col), load(epilogue.shift + vector_col));
      });
      run_stage(epilogue.update.data != nullptr,
                [&](Vector& x, int vector_col) { store(x, epilogue.update[row] + vector_col); });
      run_stage(epilogue.residual.data != nullptr,
                [&](Vector& x, int vector_col) { x = hn::Add(x, load(epilogue.residual[row] + vector_col)); });
      run_stage(epilogue.output.data != nullptr,
                [&](Vector& x, int vector_col) { store(x, epilogue.output[row] + vector_col); });
    }
  }
}

/// out = (initial + the sum of the rows at positions [begin, end) of `order`) * scale. `initial` and `order` may be
/// null.
template <int kCols>
HWY_INLINE void sum_rows(int cols, Rows rows, const int* order, int begin, int end, const float* initial, float scale,
                         float* out) {
  constexpr int kVectors = kRegisterCols<kCols> / kLanes;
  for (int col = 0; col < cols; col += kRegisterCols<kCols>) {
    Vector sums[kVectors];
    for (int v = 0; v < kVectors; ++v)
      sums[v] = initial != nullptr ? load(initial + col + v * kLanes) : hn::Zero(kFloats);
    for (int position = begin; position < end; ++position) {
      const float* source = rows[order != nullptr ? order[position] : position] + col;
      for (int v = 0; v < kVectors; ++v) sums[v] = hn::Add(sums[v], load(source + v * kLanes));
    }
    for (int v = 0; v < kVectors; ++v) store(hn::Mul(sums[v], splat(scale)), out + col + v * kLanes);
  }
}

/// Accumulates the tile that starts at `first_row` into its segments, starting at `segment`. Returns the first
/// incomplete segment, whose partial sum stays in `pass.summed` for the next tile.
template <int kCols>
int sum_segments(TileShape<kCols> shape, Rows values, int first_row, const MlpForward& pass, int segment,
                 int end_segment) {
  const Segments segments = pass.op.segments;
  const Rows summed(pass.summed, 0);
  for (; segment < end_segment; ++segment) {
    const int begin = segments.offsets[segment] - first_row;
    const int end = segments.offsets[segment + 1] - first_row;
    const bool is_complete = end <= shape.rows;
    sum_rows<kCols>(shape.cols(), values, nullptr, std::max(begin, 0), std::min(end, shape.rows),
                    begin < 0 ? summed[segment] : nullptr,
                    is_complete ? compute_reduction_scale(pass.op.reduction, segments, segment) : 1.0F,
                    summed[segment]);
    if (!is_complete) break;
  }
  return segment;
}

template <int kCols>
void add_column_sums(TileShape<kCols> shape, Rows values, float* sums) {
  sum_rows<kCols>(shape.cols(), values, nullptr, 0, shape.rows, sums, 1.0F, sums);
}

/// Computes the gradient of the update: the output gradient plus the gradient of the row's segment.
template <int kCols>
void collect_gradient(TileShape<kCols> shape, const MlpBackward& pass, int first_row, Rows out) {
  const Rows output_gradient(pass.output_gradient, first_row);
  const Rows summed(pass.summed_gradient, 0);
  const Segments segments = pass.op.segments;
  const Reduction reduction = pass.op.reduction;
  for (int row = 0; row < shape.rows; ++row) {
    const int segment = summed ? segments.row_to_segment[first_row + row] : 0;
    const Vector scale = splat(summed ? compute_reduction_scale(reduction, segments, segment) : 0.0F);
    for (int col = 0; col < shape.cols(); col += kLanes) {
      Vector value = output_gradient ? load(output_gradient[row] + col) : hn::Zero(kFloats);
      if (summed) value = hn::MulAdd(load(summed[segment] + col), scale, value);
      store(value, out[row] + col);
    }
  }
}

template <int kCols>
void norm_backward(TileShape<kCols> shape, const FusedMlp& op, Rows gradient, Rows normalised, const float* inverse_std,
                   Rows delta) {
  const float* gain = op.gain.values;
  const float inverse_count = 1.0F / static_cast<float>(shape.unpadded_cols);
  RowValues means;
  RowValues dot_means;
  for (int row = 0; row < shape.rows; ++row) {
    Vector sum = hn::Zero(kFloats);
    Vector dot = hn::Zero(kFloats);
    for (int col = 0; col < shape.cols(); col += kLanes) {
      const Vector scaled = hn::Mul(load(gradient[row] + col), load(gain + col));
      sum = hn::Add(sum, scaled);
      dot = hn::MulAdd(scaled, load(normalised[row] + col), dot);
    }
    means[row] = sum_lanes(sum) * inverse_count;
    dot_means[row] = sum_lanes(dot) * inverse_count;
  }
  constexpr int kVectors = std::min(kRegisterCols<kCols> / kLanes, 4);
  for (int first_col = 0; first_col < shape.cols(); first_col += kVectors * kLanes) {
    Vector gain_sums[kVectors];
    Vector shift_sums[kVectors];
    for (int v = 0; v < kVectors; ++v) {
      gain_sums[v] = load(op.gain.gradient + first_col + v * kLanes);
      shift_sums[v] = load(op.shift.gradient + first_col + v * kLanes);
    }
    for (int row = 0; row < shape.rows; ++row) {
      const Vector mean = splat(means[row]);
      const Vector dot_mean = splat(dot_means[row]);
      const Vector scale = splat(inverse_std[row]);
      for (int v = 0; v < kVectors; ++v) {
        const int col = first_col + v * kLanes;
        const Vector output_gradient = load(gradient[row] + col);
        const Vector x = load(normalised[row] + col);
        gain_sums[v] = hn::MulAdd(output_gradient, x, gain_sums[v]);
        shift_sums[v] = hn::Add(output_gradient, shift_sums[v]);
        store(hn::Mul(hn::NegMulAdd(x, dot_mean, hn::MulSub(output_gradient, load(gain + col), mean)), scale),
              delta[row] + col);
      }
    }
    for (int v = 0; v < kVectors; ++v) {
      store(gain_sums[v], op.gain.gradient + first_col + v * kLanes);
      store(shift_sums[v], op.shift.gradient + first_col + v * kLanes);
    }
  }
}

}  // namespace gnnengine::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
