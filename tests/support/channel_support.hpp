// A plug flow through a channel with patches, whose solution is known exactly.
#pragma once

#include "io/dataset/data_set_writer.hpp"
#include "model/data/model_factory.hpp"
#include "model/data/normalisation.hpp"
#include "model/data/trajectory_loading.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {

inline constexpr double kChannelTimeStep = 0.1;
inline constexpr double kChannelFrontStart = 0.3;

/// Returns `x_count` by `y_count` equal quads on [0, 2] x [0, 1].
inline Mesh make_channel_mesh(int x_count, int y_count) {
  Elements elements;
  for (int row = 0; row <= y_count; ++row) {
    for (int col = 0; col <= x_count; ++col) {
      const int point = row * (x_count + 1) + col;
      elements.points.push_back({2.0 * col / x_count, 1.0 * row / y_count, 0});
      if (row > 0 && col > 0)
        elements.corners.add(std::array{point - x_count - 2, point - x_count - 1, point, point - 1});
    }
  }
  return make_sorted_unstructured(std::move(elements), NodeKind::cells, false).mesh;
}

/// Liquid enters on the left at `speed`. At time 0 the cells are at rest, so only the inlet patch has the speed.
inline Frame make_channel_frame(const Mesh& mesh, double speed, double time) {
  Frame frame{mesh, time, {{{"U", Role::velocity, 2}, {}}, {{"alpha", Role::volume_fraction, 1}, {}}}};
  const double cell_length = 2 * mesh.centre(0)[0];
  for (size_t node = 0; node < mesh.size(); ++node) {
    frame.fields[0].values.insert(frame.fields[0].values.end(), {time > 0 ? speed : 0, 0});
    frame.fields[1].values.push_back(
        std::clamp((kChannelFrontStart + speed * time - mesh.centre(node)[0]) / cell_length + 0.5, 0.0, 1.0));
  }
  Patch inlet{"inlet",
              PatchType::generic,
              "",
              find_side_faces(mesh, 0),
              {{"U", ConditionType::dirichlet}, {"alpha", ConditionType::dirichlet}}};
  for (size_t face = 0; face < inlet.faces.size(); ++face) {
    inlet.conditions[0].values.insert(inlet.conditions[0].values.end(), {speed, 0});
    inlet.conditions[1].values.push_back(1);
  }
  frame.patches = {inlet,
                   {"outlet",
                    PatchType::generic,
                    "",
                    find_side_faces(mesh, 1),
                    {{"U", ConditionType::neumann}, {"alpha", ConditionType::neumann}}},
                   {"bottom",
                    PatchType::wall,
                    "",
                    find_side_faces(mesh, 2),
                    {{"U", ConditionType::slip}, {"alpha", ConditionType::neumann}}},
                   {"top",
                    PatchType::symmetry,
                    "",
                    find_side_faces(mesh, 3),
                    {{"U", ConditionType::slip}, {"alpha", ConditionType::slip}}}};
  return frame;
}

using FrameModifier = std::function<void(Frame&)>;

/// Writes five frames for each of the speeds 0.5, 1, 1.5, 2 and 2.5, as the runs run0 to run4.
inline std::filesystem::path write_channel_data_set(const std::filesystem::path& file, const Mesh& mesh,
                                                    const FrameModifier& modify_frame = {}) {
  DataSetWriter writer(file);
  for (int run = 0; run < 5; ++run) {
    for (int step = 0; step < 5; ++step) {
      Frame frame = make_channel_frame(mesh, 0.5 * (run + 1), step * kChannelTimeStep);
      if (modify_frame) modify_frame(frame);
      writer.add(frame);
    }
    writer.end_run({fmt::format("run{}", run)});
  }
  return file;
}

/// Adds a pressure of `speed`^2 * (2 - x) + y to the frames after the first.
inline void add_channel_pressure(Frame& frame) {
  Field& pressure = frame.fields.emplace_back(Field{{"p", Role::pressure, 1}, {}});
  const double speed = frame.fields[0].values[0];
  for (size_t node = 0; node < frame.size(); ++node)
    pressure.values.push_back(speed > 0 ? speed * speed * (2 - frame.centre(node)[0]) + frame.centre(node)[1] : 0);
}

/// A model of the channel's runs with uninitialised weights, and the automatic preset unless `overrides` change it.
struct ChannelProblem {
  explicit ChannelProblem(const std::vector<std::string>& overrides = {}, const FrameModifier& modify_frame = {},
                          Mesh channel_mesh = make_channel_mesh(16, 4))
      : mesh(std::move(channel_mesh)),
        model(create_model(load_config({}, overrides),
                           DataSet(write_channel_data_set(directory / "channel.h5", mesh, modify_frame)))),
        data(open_model_data(model, directory / "channel.h5")),
        trajectories(load_trajectories(model, data)) {
    fit_normalisation(model, trajectories);
  }

  TemporaryDirectory directory;
  Mesh mesh;
  Model model;
  DataSet data;
  TrajectoryCache trajectories;
};

}  // namespace gnnengine::test
