// The interactive pictures of one rollout: solver, prediction and error, with selectors for field, slice and time.
#pragma once

#include "model/geometry/parametric_geometry.hpp"
#include "tools/report/slice.hpp"

namespace gnnengine {

class FieldViewer {
 public:
  /// Frames are subsampled, from the last one backwards, to at most kMaxFrameCount frames and kMaxByteCount bytes.
  static constexpr size_t kMaxFrameCount = 40;
  static constexpr size_t kMaxByteCount = 3'000'000;

  FieldViewer(const Model& model, const Design& design, const ModelMesh& mesh, size_t frame_count);

  /// `predicted` is on the constructor's mesh. `solver` is null if there is no ground truth; frame 0 is then the
  /// initial state, whose output fields are not shown. Different frames may be added concurrently.
  void add_frame(size_t frame_index, double time, const FieldView& predicted, const FieldView* solver);
  /// Returns an empty string if no frame is shown.
  std::string to_html() const;

 private:
  struct Channel {
    size_t index;  ///< In the model's state.
    double offset;
    bool is_output;
  };
  struct ModelSlice {
    Slice slice;
    PixelMap map;
  };
  struct EncodedFrame {
    std::string json;  ///< Empty if the frame is not shown.
    bool has_solver = false;
  };

  float get_fluid_threshold() const { return solids_.empty() ? 0.5F : 0; }
  std::string encode_slice(const ModelSlice& model_slice, const FieldView& predicted, const FieldView* solver,
                           bool has_outputs) const;
  std::vector<std::string_view> select_frames() const;
  std::string format_field_options() const;
  std::string format_controls(size_t frame_count) const;
  std::string format_figure(std::string_view source) const;
  std::string format_json(std::span<const std::string_view> frames) const;

  std::vector<FieldSpec> fields_;
  std::vector<Channel> channels_;  ///< Of the predicted fields.
  Domain domain_;
  bool is_surface_;
  std::array<std::string, 3> axis_names_;
  std::vector<Polyline> solids_;  ///< Exact outlines of a parametric geometry; otherwise empty.
  std::vector<ModelSlice> slices_;
  std::vector<EncodedFrame> frames_;
};

}  // namespace gnnengine
