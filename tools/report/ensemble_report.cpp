#include "tools/report/ensemble_report.hpp"

namespace gnnengine {

std::vector<Chart> make_histogram_charts(const EvaluationSummary& summary,
                                         std::span<const SampleHistogram> histograms) {
  std::vector<Chart> charts;
  for (size_t set_index = 0; set_index < histograms.size(); ++set_index) {
    const std::optional<DistributionInfo>& info = summary.metric_sets[set_index].distribution;
    const auto& bins = histograms[set_index].bins;
    if (!info || bins.empty()) continue;
    Chart& chart = charts.emplace_back(Chart{info->value_label,
                                             info->frequency_label,
                                             {{"model", {}},
                                              {"solver", {}},
                                              {"5th and 95th percentile", {}, Chart::Style::dashed, 0},
                                              {"", {}, Chart::Style::dashed, 0}}});
    for (int index = bins.begin()->first; index <= bins.rbegin()->first; ++index) {
      const SampleHistogram::Bin bin = bins.contains(index) ? bins.at(index) : SampleHistogram::Bin{0, {0}};
      const MemberStatistics members(bin.members);
      const std::array counts{members.mean, bin.solver, members.get_percentile(kIntervalPercentiles[0]),
                              members.get_percentile(kIntervalPercentiles[1])};
      for (size_t series = 0; series < counts.size(); ++series) {
        for (const int edge : {index, index + 1})
          chart.series[series].points.push_back({SampleHistogram::get_lower_edge(edge), counts[series]});
      }
    }
  }
  return charts;
}

void add_ensemble_section(Report& report, const EvaluationSummary& summary) {
  if (summary.member_count == 1) return;
  report.add_heading("Ensemble");
  report.add_paragraph(fmt::format(
      "The errors of the fields are those of the mean of {} members. If the ensemble is calibrated, its spread equals "
      "that error, and the solver's value lies between the members in {} of the volume.",
      summary.member_count, format_percentage(get_nominal_coverage(summary.member_count))));
  std::vector<std::vector<std::string>> rows{{"field", "CRPS", "spread / error", "coverage"}};
  for (const FieldErrors& field : summary.errors.fields) {
    const EnsembleSums& sums = field.ensemble_sums;
    rows.push_back({field.name, fmt::format("{:.3g}", sums.get_crps()),
                    fmt::format("{:.2f}", sums.get_spread_over_error()), format_percentage(sums.get_coverage())});
  }
  report.add_table(rows);
  report.add_charts(make_histogram_charts(summary, summary.histograms));
}

}  // namespace gnnengine
