#include "tools/report/report.hpp"

#include <algorithm>

#include "io/dataset/designs.hpp"
#include "report_assets.hpp"

namespace gnnengine {
namespace {

/// Subsamples each long curve, keeping its end points.
Chart subsample_curves(Chart chart) {
  constexpr size_t kMaxPointCount = 200;
  for (Chart::Series& series : chart.series) {
    const size_t point_count = series.points.size();
    if (series.style == Chart::Style::dots || point_count <= kMaxPointCount) continue;
    for (size_t index = 0; index < kMaxPointCount; ++index)
      series.points[index] = series.points[index * (point_count - 1) / (kMaxPointCount - 1)];
    series.points.resize(kMaxPointCount);
  }
  return chart;
}

std::string format_chart_row(std::span<const Chart> charts) {
  std::string html = "<div class=row>";
  for (const Chart& chart : charts) html += chart.has_points() ? subsample_curves(chart).to_svg() : "";
  return html + "</div>\n";
}

}  // namespace

RolloutAnimation::RolloutAnimation(const Model& model, std::string name, const Design& design, const ModelMesh& mesh,
                                   size_t frame_count, int member)
    : name_(std::move(name)),
      title_(model.config.network.is_stochastic() ? fmt::format("{}, member {}", name_, member) : name_),
      design_(design),
      viewer_(model, design, mesh, frame_count),
      metrics_(make_metric_sets(model)),
      measurer_(metrics_, model, design, mesh),
      frames_(frame_count) {}

void RolloutAnimation::render_frame(size_t frame_index, double time, const FieldView& predicted,
                                    const FieldView* solver) {
  RenderedFrame& frame = frames_.at(frame_index);
  frame.time = time;
  for (size_t source_index = 0; source_index < (solver != nullptr ? 2 : 1); ++source_index) {
    const FieldView& state = source_index == 0 ? predicted : *solver;
    frame.metrics.push_back(measurer_.measure(state));
    frame.exceeded_limits[source_index] = measurer_.find_exceeded_limit(state);
  }
  viewer_.add_frame(frame_index, time, predicted, solver);
}

std::pair<double, ValidityLimit> RolloutAnimation::find_validity_end(Source source) const {
  for (const RenderedFrame& frame : frames_) {
    if (const std::optional<ValidityLimit>& limit = frame.exceeded_limits[static_cast<size_t>(source)])
      return {frame.time, *limit};
  }
  return {HUGE_VAL, ValidityLimit{}};
}

size_t RolloutAnimation::count_valid_frames(Source source) const {
  return std::ranges::count_if(frames_, [end_time = find_validity_end(source).first](const RenderedFrame& frame) {
    return !frame.metrics.empty() && frame.time < end_time;
  });
}

std::string RolloutAnimation::format_validity_notes() const {
  std::string html;
  for (const auto& [source, name] : {std::pair{Source::model, "predicted"}, {Source::solver, "solver's"}}) {
    const auto [time, limit] = find_validity_end(source);
    if (std::isinf(time)) continue;
    html += fmt::format("<p>The {} {} {} at t = {:g}, so its curves end before then.</p>\n", name,
                        escape_html(limit.subject), escape_html(limit.predicate), time);
  }
  return html;
}

std::vector<Chart> RolloutAnimation::make_metric_charts() const {
  const std::array end_times{find_validity_end(Source::model).first, find_validity_end(Source::solver).first};
  std::vector<Chart> charts;
  for (size_t metric = 0; metric < metrics_.get_metrics().size() && frames_.size() > 1; ++metric) {
    if (!metrics_.is_charted(metric)) continue;
    charts.push_back(
        {"time", metrics_.get_metrics()[metric].label, {{"model", {}}, {"solver", {}, Chart::Style::dashed}}});
    for (const RenderedFrame& frame : frames_) {
      for (size_t source_index = 0; source_index < frame.metrics.size(); ++source_index) {
        if (frame.time < end_times[source_index])
          charts.back().series[source_index].points.push_back({frame.time, frame.metrics[source_index][metric]});
      }
    }
  }
  return charts;
}

std::string RolloutAnimation::to_html(std::string_view caption) const {
  const std::string viewer = viewer_.to_html();
  if (viewer.empty()) return {};
  return fmt::format("<section class=animation><h2>{}</h2><p>{}</p><p>{}</p>\n{}{}{}</section>\n", escape_html(title_),
                     escape_html(format_design(design_)), escape_html(caption), viewer,
                     format_chart_row(make_metric_charts()), format_validity_notes());
}

Report::Report(const std::string& path, bool overwrite, std::string title)
    : output_(path, StagedOutput::Kind::file, overwrite), title_(std::move(title)) {}

void Report::add_heading(std::string_view text) { body_ += "<h2>" + escape_html(text) + "</h2>\n"; }

void Report::add_paragraph(std::string_view text) { body_ += "<p>" + escape_html(text) + "</p>\n"; }

void Report::add_table(const std::vector<std::vector<std::string>>& rows) {
  body_ += "<div class=table><table>";
  for (const std::vector<std::string>& row : rows) {
    body_ += "<tr>";
    for (const std::string& cell : row) body_ += (&row == rows.data() ? "<th>" : "<td>") + escape_html(cell);
  }
  body_ += "</table></div>\n";
}

void Report::add_charts(std::span<const Chart> charts) { body_ += format_chart_row(charts); }

void Report::save() {
  with_error_context(output_.target().string(), [&] {
    write_text(
        output_.path(),
        fmt::format(
            "<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'>"
            "<title>{0}</title><style>{1}</style>\n<h1>{0}</h1>\n{2}<script>{3}</script></html>\n",
            escape_html(title_), kReportStyle, body_, kReportScript));
  });
  output_.commit();
}

}  // namespace gnnengine
