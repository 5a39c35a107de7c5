#include "model/data/trajectory_loading.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cmath>

#include "model/data/mirror_parity.hpp"
#include "model/data/setting_checks.hpp"
#include "model/data/step_constraint.hpp"

namespace gnnengine {
namespace {

/// A hash of the contents only, so it is unchanged by re-importing, copying or renaming the data set.
class Fingerprint {
 public:
  void add(const Design& design) {
    for (const auto& [name, value] : design) {
      add_values(std::span(name));
      add_values(std::span(&value, 1));
    }
  }
  void add(const Frame& frame) {
    std::vector<uint64_t> cells(frame.size());
    std::ranges::transform(frame.cells, cells.begin(), [](Cell cell) { return 31 * cell.key + cell.level; });
    add_values(std::span(cells));
    add_values(std::span(&frame.time, 1));
    for (const Field& field : frame.fields) {
      // Checkpoints store the hash, so float32 values are hashed as float32.
      const std::vector<float> rounded(field.values.begin(), field.values.end());
      const auto is_exact = [](float rounded_value, double value) {
        return rounded_value == value || std::isnan(value);
      };
      std::ranges::equal(rounded, field.values, is_exact) ? add_values(std::span(rounded))
                                                          : add_values(std::span(field.values));
    }
    for (const Patch& patch : frame.patches) {
      for (const PatchCondition& condition : patch.conditions) add_values(std::span(condition.values));
    }
  }
  std::string to_string() const { return fmt::format("{:016x}", hash_); }

 private:
  template <class T>
  void add_values(std::span<T> values) {
    hash_ = XXH64(values.data(), values.size_bytes(), hash_);
  }

  uint64_t hash_ = 0;
};

void check_time_step(const Model& model, const DataSet& data, const RunInfo& run) {
  const double time_step = estimate_time_step(run.times);
  require(time_step == 0 || is_same_time_step(time_step, model.time_step),
          "{} has a time step of {:g}, but the model's is {:g}", format_run_location(data, run), time_step,
          model.time_step);
}

void count_consecutive_steps(std::vector<Sample>& samples) {
  const auto follows_previous = [&](size_t index) {
    return samples[index].run == samples[index - 1].run && samples[index].frame == samples[index - 1].frame + 1;
  };
  for (size_t index = 1; index < samples.size(); ++index) {
    if (follows_previous(index)) samples[index].steps_before = samples[index - 1].steps_before + 1;
    const size_t reverse_index = samples.size() - index;
    if (follows_previous(reverse_index))
      samples[reverse_index - 1].steps_after = samples[reverse_index].steps_after + 1;
  }
}

/// `rows` has one column per element of `signs`, and `order` is the permutation that Mirror::reflect returned.
std::vector<float> reflect_rows(std::span<const float> rows, std::span<const float> signs, std::span<const int> order) {
  std::vector<float> reflected = permute_rows(rows, static_cast<int>(signs.size()), order);
  for (size_t entry = 0; entry < reflected.size(); ++entry) reflected[entry] *= signs[entry % signs.size()];
  return reflected;
}

}  // namespace

std::string format_run_location(const DataSet& data, const RunInfo& run) {
  return fmt::format("{}: run {}", data.path(), run.name);
}

SimulationCase make_run_case(const Model& model, const DataSet& data, const RunInfo& run, const Frame& first_frame) {
  const bool needs_graph = model.mesh_template.base.empty() && run.has_graph && !first_frame.unstructured;
  const Graph graph = needs_graph ? data.read_fixed_graph(run) : Graph{};
  return with_error_context(format_run_location(data, run), [&] {
    return make_case_from_frame(model, first_frame, run.design, needs_graph ? &graph : nullptr);
  });
}

void require_output_fields(const Model& model, const Frame& frame) {
  for (const FieldSpec& spec : model.fields) {
    require(spec.role != Role::output || frame.find(spec) != nullptr,
            "the frame at time {:g} has no field '{}', which the model predicts", frame.time, spec.name);
  }
}

std::vector<double> count_steps_to_frames(const Model& model, const DataSet& data, const RunInfo& run) {
  check_time_step(model, data, run);
  const auto round_if_near = [](double value, double lower_limit) {
    const double rounded = std::round(value);
    return rounded > lower_limit && is_same_time_step(value - rounded + 1, 1) ? rounded : value;
  };
  std::vector<double> steps{0};
  for (size_t index = 1; index < run.times.size(); ++index) {
    const double interval = round_if_near((run.times[index] - run.times[index - 1]) / model.time_step, 0);
    if (interval > kMaxGapSteps) break;
    steps.push_back(round_if_near(steps.back() + interval, steps.back()));
  }
  return steps;
}

TrajectoryCache load_trajectories(const Model& model, const DataSet& data, MemoryBudget budget,
                                  const std::function<void()>& after_each_frame, std::span<const RunInfo> runs) {
  if (runs.empty()) runs = data.runs();
  require_import_matches_model(model, data);
  TrajectoryCache trajectories(std::move(budget));
  Fingerprint fingerprint;
  size_t remaining_run_count = runs.size() * (model.config.training.mirror != MirrorAxis::none ? 2 : 1);
  for (const RunInfo& run : runs) {
    check_time_step(model, data, run);
    fingerprint.add(run.design);
    const Frame first_frame = data.read_frame(run, 0, model.fields);
    const SimulationCase simulation_case = make_run_case(model, data, run, first_frame);
    std::vector<float> state = simulation_case.initial;
    trajectories.add_run(run.name, run.times, simulation_case, --remaining_run_count, [&](size_t frame_index) {
      const Frame frame = frame_index > 0 ? data.read_frame(run, frame_index, model.fields) : first_frame;
      if (frame_index > 0) {
        with_error_context(format_run_location(data, run), [&] {
          require_output_fields(model, frame);
          state = remap_frame_state(model, simulation_case.mesh, frame);
          require_static_geometry(first_frame, frame);
        });
        if (is_same_time_step(run.times[frame_index] - run.times[frame_index - 1], model.time_step)) {
          trajectories.samples.push_back(
              {static_cast<int>(trajectories.runs.size()), static_cast<int>(frame_index) - 1});
        }
      }
      fingerprint.add(frame);
      after_each_frame();
      return state;
    });
    trajectories.runs.back().design = run.design;
    with_error_context(format_run_location(data, run), [&] {
      for (const auto& constraint : make_step_constraints(model)) constraint->check_trajectory(simulation_case, state);
    });
  }
  count_consecutive_steps(trajectories.samples);
  require(!trajectories.samples.empty(), "{}: no run has two frames that are {:g} apart", data.path(), model.time_step);
  trajectories.fingerprint = fingerprint.to_string();
  trajectories.flush_for_reading();
  return trajectories;
}

void add_mirror_images(const Model& model, TrajectoryCache& trajectories) {
  const std::optional<Mirror> mirror = model.config.make_mirror(model.mesh_template.domain);
  if (!mirror) return;
  const MirrorSigns signs = get_mirror_signs(model);
  for (size_t channel = 0; const FieldSpec& field : model.fields) {
    for (int component = 0; component < field.components; ++component, ++channel) {
      require(signs.channels[channel] > 0 || field.get_offset(component) == 0,
              "training.mirror would negate '{}', which has a non-zero offset because all its training values were far "
              "from zero",
              field.name);
    }
  }
  const auto run_count = static_cast<int>(trajectories.runs.size());
  for (int run = 0; run < run_count; ++run) {
    SimulationCase reflected = *trajectories.get_case(run);
    const std::vector<int> order = mirror->reflect(reflected.mesh);
    join_periodic_boundaries(model, reflected);
    for (auto* rows : {&reflected.dirichlet_values, &reflected.initial})
      *rows = reflect_rows(*rows, signs.channels, order);
    const std::vector<float> prescribed(reflected.prescribed.begin(), reflected.prescribed.end());
    std::ranges::transform(reflect_rows(prescribed, signs.channels, order), reflected.prescribed.begin(),
                           [](float value) { return value != 0; });
    Design design = trajectories.runs[run].design;
    for (size_t index = 0; index < reflected.run_values.size(); ++index) {
      reflected.run_values[index] *= signs.run_values[index];
      design[model.config.features.run_values[index]] *= signs.run_values[index];
    }
    for (InletFace& face : reflected.inlet_faces) {
      face.node = static_cast<int>(std::ranges::find(order, face.node) - order.begin());
      if (face.axis == mirror->axis()) face.area = -face.area;
    }
    trajectories.add_run(trajectories.runs[run].name + " (mirrored)", trajectories.runs[run].times,
                         std::move(reflected), run_count - 1 - run, [&](size_t frame) {
                           return reflect_rows(trajectories.read_states(run, frame), signs.channels, order);
                         });
    trajectories.runs.back().design = std::move(design);
    trajectories.runs.back().is_held_out = trajectories.runs[run].is_held_out;
  }
  for (Sample sample : std::vector(trajectories.samples)) {
    sample.run += run_count;
    trajectories.samples.push_back(sample);
  }
  trajectories.flush_for_reading();
}

}  // namespace gnnengine
