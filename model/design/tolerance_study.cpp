#include "model/design/tolerance_study.hpp"

#include "core/base/random.hpp"

namespace gnnengine {
namespace {

NamedDesign sample_design(const ToleranceOptions& options, size_t sample_index) {
  NamedDesign design{fmt::format("sample-{}", sample_index + 1), options.nominal, {}};
  uint64_t parameter_index = 0;
  for (const auto& [name, standard_deviation] : options.standard_deviations)
    design.values[name] +=
        standard_deviation * sample_normal(derive_key(derive_key(options.seed, sample_index), parameter_index++));
  return design;
}

}  // namespace

double MetricDistribution::compute_percentile(double percent) const {
  return gnnengine::compute_percentile(sorted_values, percent);
}

void check_standard_deviation(double standard_deviation) {
  require(standard_deviation >= 0, "the standard deviation cannot be negative");
}

ToleranceResult run_tolerance_study(Study& study, const ToleranceOptions& options) {
  study.make_case({"nominal", options.nominal, {}});
  for (const auto& entry : options.standard_deviations) {
    require(options.nominal.contains(entry.first), "{} has a standard deviation but no nominal value", entry.first);
    with_error_context(entry.first, [&] { check_standard_deviation(entry.second); });
  }
  const std::vector<MetricInfo>& metrics = study.get_metrics().get_metrics();
  ToleranceResult result{{}, ResultSubsample(options.sample_count)};
  std::vector<std::vector<double>> metric_values;
  const auto add_sample = [&](const DesignResult& sample) {
    result.samples.add(sample);
    for (const Measurement& member : sample.members) {
      for (size_t index = 0; index < member.values.size(); ++index) {
        if (!std::isnan(member.values[index])) metric_values[index].push_back(member.values[index]);
      }
    }
  };
  study.run_with_restarts(options.sample_count + 1, Study::InvalidDesignPolicy::reject, [&] {
    metric_values.assign(metrics.size(), {});
    result.samples = ResultSubsample(options.sample_count);
    study.predict_designs(
        1, [&](size_t /*index*/) { return NamedDesign{"nominal", options.nominal, {}}; },
        [&](const DesignResult& nominal) { result.nominal = nominal; });
    study.predict_designs(
        options.sample_count, [&](size_t index) { return sample_design(options, index); }, add_sample,
        DesignSeeds::distinct);
  });
  const size_t value_count = options.sample_count * study.get_ensemble_options().member_count;
  for (size_t index = 0; index < metrics.size(); ++index) {
    std::vector<double>& values = metric_values[index];
    if (values.empty()) continue;
    if (values.size() < value_count) {
      study.add_note(fmt::format("warning: the percentiles of {} use only the {} of {} samples for which it is defined",
                                 metrics[index].name, values.size(), value_count));
    }
    std::ranges::sort(values);
    result.distributions.push_back({index, std::move(values)});
  }
  return result;
}

}  // namespace gnnengine
