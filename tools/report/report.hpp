// Self-contained HTML reports, which work offline.
#pragma once

#include "io/util/chart.hpp"
#include "io/util/files.hpp"
#include "model/evaluation/objective_metrics.hpp"
#include "tools/report/field_viewer.hpp"

namespace gnnengine {

/// An animation of one run's predicted fields, with charts of its objective metrics.
class RolloutAnimation {
 public:
  /// Limits the file size of a report.
  static constexpr size_t kMaxCountPerReport = 10;

  enum class Source : uint8_t { model, solver };

  /// The title names `member` if the model is stochastic.
  RolloutAnimation(const Model& model, std::string name, const Design& design, const ModelMesh& mesh,
                   size_t frame_count, int member = 0);

  const std::string& name() const { return name_; }
  /// `solver` is null if there is no ground truth. Different frames may be rendered concurrently.
  void render_frame(size_t frame_index, double time, const FieldView& predicted, const FieldView* solver = nullptr);
  /// `caption` is text to show above the pictures.
  std::string to_html(std::string_view caption) const;
  /// Counts the rendered frames before the metrics become invalid.
  size_t count_valid_frames(Source source) const;

 private:
  struct RenderedFrame {
    double time = 0;
    std::vector<std::vector<double>> metrics;  ///< [Source][metric]; the solver's are optional. Empty until rendered.
    std::array<std::optional<ValidityLimit>, 2> exceeded_limits = {};  ///< Indexed by Source.
  };

  /// Returns the time of the first frame with invalid metrics and the limit that it exceeds, or an infinite time.
  std::pair<double, ValidityLimit> find_validity_end(Source source) const;
  std::vector<Chart> make_metric_charts() const;
  std::string format_validity_notes() const;

  std::string name_;
  std::string title_;
  Design design_;
  FieldViewer viewer_;
  ObjectiveMetrics metrics_;
  ObjectiveMeasurer measurer_;
  std::vector<RenderedFrame> frames_;
};

/// Builds an HTML page. All text arguments are HTML-escaped.
class Report {
 public:
  /// Throws immediately if `path` is not writable.
  Report(const std::string& path, bool overwrite, std::string title);

  void add_heading(std::string_view text);
  void add_paragraph(std::string_view text);
  /// The first row is the header.
  void add_table(const std::vector<std::vector<std::string>>& rows);
  void add_charts(std::span<const Chart> charts);
  void add_animation(const RolloutAnimation& animation, std::string_view caption = {}) {
    body_ += animation.to_html(caption);
  }
  void save();

 private:
  StagedOutput output_;
  std::string title_;
  std::string body_;
};

}  // namespace gnnengine
