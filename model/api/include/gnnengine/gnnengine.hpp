// RAII wrappers of gnnengine's C interface for C++11 and later. Failed calls throw Failure.
#pragma once

#include <gnnengine/gnnengine.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace gnnengine {
/// The inline namespace prevents symbol collisions with the library's internal classes of the same names.
inline namespace api {

class Failure : public std::runtime_error {
 public:
  explicit Failure(int status) : std::runtime_error(gnnengine_last_error()), status_(status) {}

  int status() const { return status_; }

 private:
  int status_;
};

/// Throws Failure unless `status`, the result of a C API call, is GNNENGINE_OK.
inline void check(int status) {
  if (status != GNNENGINE_OK) throw Failure(status);
}

class Model {
 public:
  explicit Model(const std::string& path) {
    gnnengine_model* loaded = nullptr;
    check(gnnengine_model_load(path.c_str(), &loaded));
    handle_.reset(loaded);
  }

  gnnengine_model* get() const { return handle_.get(); }

  double time_step() const {
    double step = 0;
    check(gnnengine_model_info(get(), nullptr, &step, nullptr, nullptr));
    return step;
  }

 private:
  std::unique_ptr<gnnengine_model, void (*)(gnnengine_model*)> handle_{nullptr, gnnengine_model_free};
};

class Stepper {
 public:
  explicit Stepper(const Model& model, const std::string& device = "auto", int threads = 0) {
    gnnengine_stepper* created = nullptr;
    check(gnnengine_stepper_create(model.get(), device.c_str(), threads, &created));
    handle_.reset(created);
  }

  gnnengine_stepper* get() const { return handle_.get(); }

  std::string get_device_description() const {
    const char* description = nullptr;
    check(gnnengine_get_device(get(), &description, nullptr));
    return description;
  }
  /// Empty unless a GPU failed its self-check and runs at a slower fallback level.
  std::string get_device_warning() const {
    const char* warning = nullptr;
    check(gnnengine_get_device(get(), nullptr, &warning));
    return warning;
  }

  void set_parameter(const char* name, double value) { check(gnnengine_set_parameter(get(), name, value)); }
  void bind_design() { check(gnnengine_bind_design(get())); }
  void bind_cells(size_t cells, const double* centres, const double* sizes, const double* fluid_fractions = nullptr,
                  const int* markers = nullptr) {
    check(gnnengine_bind_cells(get(), cells, centres, sizes, fluid_fractions, markers));
  }
  void bind_mesh(size_t points, const double* coordinates, size_t cells, const int* offsets, const int* corners,
                 size_t nodes = 0, const double* fluid_fractions = nullptr, const int* markers = nullptr) {
    check(gnnengine_bind_mesh(get(), points, coordinates, cells, offsets, corners, nodes, fluid_fractions, markers));
  }
  void bind_graph(size_t nodes, size_t edges, const int* senders, const int* receivers) {
    check(gnnengine_bind_graph(get(), nodes, edges, senders, receivers));
  }

  size_t node_count() const {
    size_t count = 0;
    check(gnnengine_node_count(get(), &count));
    return count;
  }

  template <class Real>
  void set_field(const char* name, const std::vector<Real>& values) {
    check(gnnengine_set_field(get(), name, values.data(), get_value_type(values.data()), values.size()));
  }
  /// `values` must have the field's size.
  template <class Real>
  void get_field(const char* name, std::vector<Real>& values) {
    check(gnnengine_get_field(get(), name, values.data(), get_value_type(values.data()), values.size()));
  }

  void set_time(double time) { check(gnnengine_set_time(get(), time)); }
  double time() const {
    double current_time = 0;
    check(gnnengine_get_time(get(), &current_time));
    return current_time;
  }
  void step(int steps = 1) { check(gnnengine_step(get(), steps)); }

 private:
  static int get_value_type(const float* /*values*/) { return GNNENGINE_FLOAT; }
  static int get_value_type(const double* /*values*/) { return GNNENGINE_DOUBLE; }

  std::unique_ptr<gnnengine_stepper, void (*)(gnnengine_stepper*)> handle_{nullptr, gnnengine_stepper_free};
};

}  // namespace api
}  // namespace gnnengine
