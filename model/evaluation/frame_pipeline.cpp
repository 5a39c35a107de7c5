#include "model/evaluation/frame_pipeline.hpp"

#include "model/data/setting_checks.hpp"
#include "model/data/state_packing.hpp"
#include "model/data/trajectory_loading.hpp"

namespace gnnengine {

FrameReader::FrameReader(const Model& model, const DataSet& data, Filter filter)
    : model_(model), data_(data), filter_(std::move(filter)) {
  require_import_matches_model(model, data);
}

std::optional<SolverFrame> FrameReader::read_frame() {
  for (; run_index_ < data_.runs().size(); ++run_index_, frame_index_ = 0) {
    const RunInfo& run = data_.runs()[run_index_];
    if (frame_index_ == 0) frame_steps_ = count_steps_to_frames(model_, data_, run);
    if (frame_index_ == frame_steps_.size()) continue;
    Frame frame = data_.read_frame(run, frame_index_, model_.fields);
    with_error_context(format_run_location(data_, run), [&] {
      check_domain(model_, frame);
      if (frame_index_ > 0) require_output_fields(model_, frame);
    });
    if (filter_ && !filter_(frame)) continue;
    const size_t frame_index = frame_index_++;
    return SolverFrame{run_index_, frame_index, frame_steps_[frame_index], frame_index_ == frame_steps_.size(),
                       std::make_shared<GroundTruth>(GroundTruth{std::move(frame)})};
  }
  return std::nullopt;
}

std::vector<SolverFrame> FrameReader::read_frames(size_t max_frame_count) {
  constexpr size_t kMaxCellCount = size_t{1} << 20;
  std::vector<SolverFrame> frames;
  for (size_t cell_count = 0; frames.size() < max_frame_count && cell_count < kMaxCellCount;) {
    std::optional<SolverFrame> frame = read_frame();
    if (!frame) break;
    cell_count += frame->ground_truth->frame.size();
    frames.push_back(std::move(*frame));
  }
  return frames;
}

void FrameReader::extract_state(SolverFrame& frame) const {
  GroundTruth& ground_truth = *frame.ground_truth;
  with_error_context(format_run_location(data_, data_.runs()[frame.run_index]), [&] {
    ground_truth.fluid = ground_truth.frame.compute_fluid_fractions();
    ground_truth.values = pack_state(ground_truth.frame, model_.fields);
  });
}

}  // namespace gnnengine
