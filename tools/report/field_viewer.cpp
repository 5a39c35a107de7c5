#include "tools/report/field_viewer.hpp"

#include <algorithm>
#include <cmath>

#include "io/util/chart.hpp"
#include "tools/report/slice_encoding.hpp"

namespace gnnengine {
namespace {

/// Names each axis of `mesh` after the nearest axis of its files.
std::array<std::string, 3> get_axis_names(const Mesh& mesh) {
  std::array<std::string, 3> names;
  for (size_t axis = 0; axis < names.size(); ++axis) {
    const Point& direction = mesh.file_transform.axes[axis];
    const auto largest = std::ranges::max_element(direction, {}, [](double value) { return std::abs(value); });
    names[axis] = fmt::format("{}{}", *largest < 0 ? "-" : "", "xyz"[largest - direction.begin()]);
  }
  if (mesh.domain.axisymmetric) names[1] = "radius";
  return names;
}

/// Lowers the resolution if the visible nodes could have too many values for FieldViewer::kMaxByteCount.
size_t choose_pixel_count(size_t node_count, size_t channel_count) {
  constexpr size_t kMaxPixelCount = size_t{512} * 512;
  constexpr size_t kMaxValueCount = FieldViewer::kMaxByteCount / 10;
  return node_count * channel_count <= kMaxValueCount ? kMaxPixelCount
                                                      : std::max<size_t>(kMaxValueCount / channel_count, 1);
}

std::vector<float> gather_samples(const PixelMap& map, const FieldView& state, size_t channel) {
  const size_t channel_count = state.channel_count();
  std::vector<float> values(map.sample_nodes.size());
  std::ranges::transform(map.sample_nodes, values.begin(),
                         [&](int node) { return state.values[node * channel_count + channel]; });
  return values;
}

/// Returns a quantisation step that resolves the central 98% of `values` in 128 levels or more.
double compute_value_step(std::vector<float> values) {
  std::erase_if(values, [](float value) { return !std::isfinite(value); });
  if (values.empty()) return 0;
  const auto select_value = [&](size_t rank) {
    std::ranges::nth_element(values, values.begin() + static_cast<std::ptrdiff_t>(rank));
    return double{values[rank]};
  };
  const auto compute_range = [&](size_t omitted_count) {
    const double min_value = select_value(omitted_count);
    return select_value(values.size() - 1 - omitted_count) - min_value;
  };
  return std::max(compute_range(values.size() / 100) / 128, compute_range(0) / 4096);
}

/// Returns a quantisation step that resolves the root mean square of the difference, estimated from a subset of pixels.
double compute_error_step(const PixelMap& map, std::span<const float> values, const PixelMap& other_map,
                          std::span<const float> other_values) {
  constexpr size_t kPixelStride = 13;
  DifferenceSums sums;
  for (size_t pixel = 0; pixel < map.pixel_samples.size(); pixel += kPixelStride) {
    const int sample = map.pixel_samples[pixel];
    const int other_sample = other_map.pixel_samples[pixel];
    if (sample == PixelMap::kNoSample || other_sample == PixelMap::kNoSample) continue;
    const double difference = double{values[sample]} - other_values[other_sample];
    if (std::isfinite(difference)) sums += {1, difference * difference, 0};
  }
  return sums.weight > 0 ? std::sqrt(sums.compute_mean_squared_difference()) / 8 : 0;
}

}  // namespace

FieldViewer::FieldViewer(const Model& model, const Design& design, const ModelMesh& mesh, size_t frame_count)
    : domain_(mesh.domain), is_surface_(mesh.is_surface()), axis_names_(get_axis_names(mesh)), frames_(frame_count) {
  size_t channel = 0;
  for (const FieldSpec& field : model.fields) {
    if (is_predicted(field.role)) fields_.push_back(field);
    for (int component = 0; component < field.components; ++component, ++channel) {
      if (is_predicted(field.role))
        channels_.push_back({channel, field.get_offset(component), field.role == Role::output && !model.is_steady()});
    }
  }
  if (const std::optional<ParametricGeometry> geometry = make_parametric_geometry(model, design))
    solids_ = geometry->solids();
  for (const Slice& slice : make_slices(domain_, choose_pixel_count(mesh.size(), channels_.size())))
    slices_.push_back({slice, rasterise_slice(slice, mesh.view({}), get_fluid_threshold())});
}

void FieldViewer::add_frame(size_t frame_index, double time, const FieldView& predicted, const FieldView* solver) {
  if ((frames_.size() - 1 - frame_index) % ceil_div(frames_.size(), kMaxFrameCount) != 0) return;
  std::vector<std::string> slices;
  slices.reserve(slices_.size());
  for (const ModelSlice& slice : slices_)
    slices.push_back(encode_slice(slice, predicted, solver, solver != nullptr || frame_index > 0));
  frames_.at(frame_index) = {fmt::format(R"({{"time":{:.7g},"slices":[{}]}})", time, fmt::join(slices, ",")),
                             solver != nullptr};
}

std::string FieldViewer::encode_slice(const ModelSlice& model_slice, const FieldView& predicted,
                                      const FieldView* solver, bool has_outputs) const {
  // Only a tree may differ from the model's mesh.
  const bool has_solver_map = solver != nullptr && !solver->mesh.unstructured;
  const PixelMap tree_map =
      has_solver_map ? rasterise_slice(model_slice.slice, *solver, get_fluid_threshold()) : PixelMap{};
  const PixelMap& solver_map = has_solver_map ? tree_map : model_slice.map;
  std::vector<std::string> predicted_channels;
  std::vector<std::string> solver_channels;
  for (const Channel& channel : channels_) {
    const std::vector<float> values = gather_samples(model_slice.map, predicted, channel.index);
    if (solver == nullptr) {
      predicted_channels.push_back(
          channel.is_output && !has_outputs ? "null" : encode_sample_values(values, compute_value_step(values)));
      continue;
    }
    const std::vector<float> solver_values = gather_samples(solver_map, *solver, channel.index);
    const auto [smaller_step, larger_step] = std::minmax(
        {compute_value_step(solver_values), compute_error_step(model_slice.map, values, solver_map, solver_values)});
    const double step = smaller_step > 0 ? smaller_step : larger_step;
    predicted_channels.push_back(encode_sample_values(values, step));
    solver_channels.push_back(encode_sample_values(solver_values, step));
  }
  return fmt::format(R"({{"prediction":[{}],"solver":[{}],"solverMap":"{}"}})", fmt::join(predicted_channels, ","),
                     fmt::join(solver_channels, ","), encode_pixel_map(tree_map));
}

std::vector<std::string_view> FieldViewer::select_frames() const {
  std::vector<std::string_view> frames;
  for (const EncodedFrame& frame : frames_) {
    if (!frame.json.empty()) frames.emplace_back(frame.json);
  }
  for (size_t stride = 1; !frames.empty(); ++stride) {
    std::vector<std::string_view> selected_frames;
    size_t byte_count = 0;
    for (size_t index = (frames.size() - 1) % stride; index < frames.size(); index += stride)
      byte_count += selected_frames.emplace_back(frames[index]).size();
    if (byte_count <= kMaxByteCount || selected_frames.size() == 1) return selected_frames;
  }
  return {};
}

std::string FieldViewer::format_field_options() const {
  std::string html;
  int channel = 0;
  for (const FieldSpec& field : fields_) {
    const std::string name = escape_html(field.name);
    html += fmt::format("<option data-channel={0} data-count={1}{2}>{3}{4}{3}</option>", channel, field.components,
                        field.role == Role::volume_fraction ? " data-fraction selected" : "",
                        field.components > 1 ? "|" : "", name);
    for (int component = 0; component < field.components && field.components > 1; ++component) {
      html += fmt::format(
          "<option data-channel={} data-count=1>{}{}</option>", channel + component, name,
          field.components == domain_.dimensions ? "." + axis_names_[component] : fmt::format("[{}]", component));
    }
    channel += field.components;
  }
  return html;
}

std::string FieldViewer::format_controls(size_t frame_count) const {
  std::string slice_options;
  for (const ModelSlice& model_slice : slices_) {
    const int axis = model_slice.slice.get_normal_axis();
    slice_options += is_surface_ ? fmt::format("<option>view along {}</option>", axis_names_[axis])
                                 : fmt::format("<option>{} = {:.4g}</option>", axis_names_[axis],
                                               (domain_.lower[axis] + domain_.upper[axis]) / 2);
  }
  return fmt::format(
      "<div class=controls><label>Field <select class=field>{0}</select></label>"
      "<label{1}>Slice <select class=slice>{2}</select></label>"
      "<label class=time{4}><input type=range max={3} value={3} aria-label=time><output></output></label></div>\n",
      format_field_options(), slices_.size() == 1 ? " hidden" : "", slice_options, frame_count - 1,
      frame_count == 1 ? " hidden" : "");
}

std::string FieldViewer::format_figure(std::string_view source) const {
  std::string solids;
  for (const Polyline& solid : solids_) {
    solids += "<polygon points='";
    for (const auto& [x, y] : solid) {
      solids += fmt::format("{:.4f},{:.4f} ", (x - domain_.lower[0]) / (domain_.upper[0] - domain_.lower[0]),
                            (domain_.upper[1] - y) / (domain_.upper[1] - domain_.lower[1]));
    }
    solids += "'/>";
  }
  return fmt::format(
      "<figure data-source={0}><figcaption>{0}</figcaption><div class=y-axis></div><div class=plot><canvas></canvas>"
      "<svg viewBox='0 0 1 1' preserveAspectRatio=none>{1}</svg></div><div class=x-axis></div>"
      "<div class=scale><div></div><span></span><span></span><span></span></div></figure>\n",
      source, solids);
}

std::string FieldViewer::format_json(std::span<const std::string_view> frames) const {
  std::vector<std::string> slices;
  slices.reserve(slices_.size());
  for (const auto& [slice, map] : slices_) {
    const auto format_axis = [&](int axis) {
      return fmt::format(R"({{"name":"{}","min":{},"max":{}}})", axis_names_[axis], domain_.lower[axis],
                         domain_.upper[axis]);
    };
    slices.push_back(fmt::format(R"({{"width":{},"height":{},"x":{},"y":{},"map":"{}"}})", slice.pixel_counts[0],
                                 slice.pixel_counts[1], format_axis(slice.axes[0]), format_axis(slice.axes[1]),
                                 encode_pixel_map(map)));
  }
  std::vector<double> offsets(channels_.size());
  std::ranges::transform(channels_, offsets.begin(), &Channel::offset);
  return fmt::format(R"({{"offsets":[{}],"slices":[{}],"frames":[{}]}})", fmt::join(offsets, ","),
                     fmt::join(slices, ","), fmt::join(frames, ",\n"));
}

std::string FieldViewer::to_html() const {
  const std::vector<std::string_view> frames = select_frames();
  if (frames.empty()) return {};
  std::string figures = format_figure("prediction");
  if (std::ranges::any_of(frames_, &EncodedFrame::has_solver))
    figures = format_figure("solver") + figures + format_figure("error");
  // The JSON has no user-supplied text, so it needs no escaping.
  return fmt::format("<div class=viewer>{}<div class=figures>{}</div><script type=application/json>{}</script></div>\n",
                     format_controls(frames.size()), figures, format_json(frames));
}

}  // namespace gnnengine
