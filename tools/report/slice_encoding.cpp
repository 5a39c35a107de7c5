#include "tools/report/slice_encoding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

namespace gnnengine {
namespace {

/// The multiple of the step that stands for NaN and infinity, as in report.js. Finite values stay below half of it.
constexpr int64_t kNonFiniteMultiple = int64_t{1} << 27;

class CodeWriter {
 public:
  /// Appends the order-0 Exp-Golomb code of `value`, which must be below 2^29.
  void write_code(uint64_t value) {
    const auto bit_count = static_cast<int>(2 * std::bit_width(value + 1) - 1);
    write_bits(value + 1, bit_count);
  }
  std::string finish_text() {
    if (pending_bit_count_ > 0) write_bits(0, kBitsPerDigit - pending_bit_count_);
    return std::move(text_);
  }

 private:
  static constexpr int kBitsPerDigit = 6;
  static constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

  void write_bits(uint64_t bits, int bit_count) {
    pending_bits_ = pending_bits_ << bit_count | bits;
    for (pending_bit_count_ += bit_count; pending_bit_count_ >= kBitsPerDigit; pending_bit_count_ -= kBitsPerDigit)
      text_ += kDigits[(pending_bits_ >> (pending_bit_count_ - kBitsPerDigit)) % kDigits.size()];
  }

  std::string text_;
  uint64_t pending_bits_ = 0;
  int pending_bit_count_ = 0;
};

}  // namespace

std::string encode_pixel_map(const PixelMap& map) {
  const std::vector<int>& samples = map.pixel_samples;
  const auto width = static_cast<size_t>(map.width);
  CodeWriter writer;
  int last_new_sample = PixelMap::kNoSample;
  for (size_t pixel = 0; pixel < samples.size();) {
    const size_t copy_begin = pixel;
    while (pixel >= width && pixel < samples.size() && samples[pixel] == samples[pixel - width]) ++pixel;
    writer.write_code(pixel - copy_begin);
    if (pixel == samples.size()) break;
    const size_t fill_begin = pixel;
    const int sample = samples[pixel];
    while (pixel < samples.size() && samples[pixel] == sample) ++pixel;
    writer.write_code(pixel - fill_begin - 1);
    writer.write_code(last_new_sample + 1 - sample);
    last_new_sample = std::max(last_new_sample, sample);
  }
  return writer.finish_text();
}

std::string encode_sample_values(std::span<const float> values, double max_step) {
  double step = std::max<double>(max_step, std::numeric_limits<float>::min());
  for (const float value : values) {
    if (std::isfinite(value)) step = std::max(step, std::abs(value) * 0x1p-24);
  }
  // With a power of two, values such as 0.5 and 1 are exact.
  const int exponent = std::ilogb(step);
  step = std::ldexp(1.0, exponent);
  CodeWriter writer;
  writer.write_code(values.size());
  int64_t previous_multiple = 0;
  uint64_t unchanged_count = 0;
  for (const float value : values) {
    const int64_t multiple = std::isfinite(value) ? std::llround(value / step) : kNonFiniteMultiple;
    const int64_t change = multiple - std::exchange(previous_multiple, multiple);
    if (change == 0) {
      ++unchanged_count;
      continue;
    }
    writer.write_code(std::exchange(unchanged_count, 0));
    writer.write_code(change > 0 ? 2 * change - 2 : -2 * change - 1);
  }
  writer.write_code(unchanged_count);
  return fmt::format(R"([{},"{}"])", exponent, writer.finish_text());
}

}  // namespace gnnengine
