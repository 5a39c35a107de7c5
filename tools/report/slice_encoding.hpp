// Compresses slices into base64 strings of Exp-Golomb codes. report.js decodes them synchronously, so that a page is
// complete when it has loaded; browsers offer only asynchronous decoders for standard formats.
#pragma once

#include <string>

#include "tools/report/slice.hpp"

namespace gnnengine {

/// Encodes triples: the number of pixels that repeat the row above; the number that then show one sample, minus 1; and
/// the number of samples so far minus that sample's index, which is 0 for a new sample.
std::string encode_pixel_map(const PixelMap& map);

/// Quantises `values` with a step of at most `max_step`, or to float precision if that is coarser. Returns the JSON
/// array [log2 of the step, codes]. The codes are the value count, and then alternately the number of unchanged values
/// and a change in steps, in the order 1, -1, 2, -2 and so on.
std::string encode_sample_values(std::span<const float> values, double max_step);

}  // namespace gnnengine
