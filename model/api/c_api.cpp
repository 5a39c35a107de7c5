// Implements the C API: validates arguments and translates exceptions to status codes.
#include <gnnengine/gnnengine.h>
#include <hdf5.h>

#include <algorithm>
#include <mutex>

#include "core/mesh/tree_detection.hpp"
#include "cuda/runtime/cuda_backend.hpp"
#include "model/api/binding/binding.hpp"
#include "model/data/input_ranges.hpp"
#include "model/device/device.hpp"

namespace gnnengine {
namespace {

struct LoadedModel {
  std::optional<PlainNetwork> plain;
  Model model;  ///< Empty for a plain network.
  std::vector<FieldSpec> fields;
  std::vector<std::string> parameter_names;
};

}  // namespace
}  // namespace gnnengine

struct gnnengine_model {
  std::shared_ptr<const gnnengine::LoadedModel> loaded;
};

struct gnnengine_stepper {
  std::shared_ptr<const gnnengine::LoadedModel> loaded;
  gnnengine::Device device;
  std::optional<int> gpu_index;
  std::unique_ptr<gnnengine::Predictor> predictor;
  std::unique_ptr<gnnengine::Network> plain_network;
  std::unique_ptr<gnnengine::Parameters> plain_parameters;
  std::unique_ptr<gnnengine::Binding> binding;
  gnnengine::Design design;
  /// The time is computed from `start_time` and `step_count`, because accumulating time steps would drift from the
  /// times of gnnengine-predict.
  double start_time = 0;
  int64_t step_count = 0;

  double get_time() const { return start_time + static_cast<double>(step_count) * loaded->model.time_step; }
};

namespace gnnengine {
namespace {

thread_local std::array<char, 1024> last_error{};

int set_last_error(int status, const char* message) noexcept {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

/// An invalid argument. Always maps to GNNENGINE_INVALID, regardless of the call's default status.
struct InvalidArgument : Error {
  using Error::Error;
};

/// Runs `function` and returns its status code. A plain Error maps to `default_status`.
template <class Function>
int translate_exceptions(int default_status, const Function& function) noexcept {
  try {
    function();
    return GNNENGINE_OK;
  } catch (const InvalidArgument& error) {
    return set_last_error(GNNENGINE_INVALID, error.what());
  } catch (const NonFinitePrediction& error) {
    return set_last_error(GNNENGINE_NOT_FINITE, error.what());
  } catch (const HostOutOfMemory& error) {
    return set_last_error(GNNENGINE_OUT_OF_MEMORY, error.what());
  } catch (const DeviceFault& error) {
    return set_last_error(default_status == GNNENGINE_NO_DEVICE ? default_status : GNNENGINE_FAILED, error.what());
  } catch (const Error& error) {
    return set_last_error(default_status, error.what());
  } catch (const std::bad_alloc&) {
    return set_last_error(GNNENGINE_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return set_last_error(GNNENGINE_FAILED, error.what());
  } catch (...) {
    return set_last_error(GNNENGINE_FAILED, "unknown exception");
  }
}

template <class T>
T* require_non_null(T* pointer, const char* name) {
  if (pointer == nullptr) throw InvalidArgument("{} is null", name);
  return pointer;
}

template <class T, class Value>
void store_if_non_null(T* result, const Value& value) {
  if (result != nullptr) *result = value;
}

/// Selects a stepper's GPU, if it has one, and restores the host's CUDA context at the end of the scope.
class StepperGpuScope {
 public:
  explicit StepperGpuScope(const gnnengine_stepper& stepper) {
    if (!stepper.gpu_index) return;
    guard_.emplace();
    select_gpu(*stepper.gpu_index);
  }

 private:
  std::optional<GpuContextGuard> guard_;
};

template <class Stepper, class Function>
int with_stepper(Stepper* stepper, const Function& function) noexcept {
  return translate_exceptions(GNNENGINE_INVALID, [&] {
    const StepperGpuScope scope(*require_non_null(stepper, "the stepper"));
    function(*stepper);
  });
}

Binding& get_binding(const gnnengine_stepper& stepper) {
  if (!stepper.binding) throw Error("nothing is bound to the stepper; call a gnnengine_bind_* function first");
  return *stepper.binding;
}

Predictor& get_predictor(const gnnengine_stepper& stepper) {
  if (!stepper.predictor) throw Error("the model is a plain network without mesh metadata; call gnnengine_bind_graph");
  return *stepper.predictor;
}

size_t find_field_index(const gnnengine_stepper& stepper, const char* name) {
  const std::vector<FieldSpec>& fields = stepper.loaded->fields;
  const auto field = std::ranges::find(fields, std::string_view(require_non_null(name, "the name")), &FieldSpec::name);
  if (field == fields.end()) throw Error("unknown field '{}'; the model has: {}", name, describe_fields(fields));
  return field - fields.begin();
}

ExternalArray make_external_array(const void* values, int type, size_t count, bool on_device, void* stream) {
  require(type == GNNENGINE_FLOAT || type == GNNENGINE_DOUBLE,
          "the type must be GNNENGINE_FLOAT or GNNENGINE_DOUBLE, got {}", type);
  return {const_cast<void*>(values), type == GNNENGINE_DOUBLE, count, on_device, stream};
}

void check_count(size_t count, const char* entity_name, size_t max_count = kMaxCells) {
  require(count > 0 && count <= max_count, "the number of {} is {}, but must be from 1 to {}", entity_name, count,
          max_count);
}

void bind_sorted_mesh(gnnengine_stepper& stepper, const SortedMesh& mesh, const double* fluid_fractions,
                      const int* markers) {
  stepper.binding = bind_host_mesh(get_predictor(stepper), stepper.design, mesh,
                                   {fluid_fractions, fluid_fractions != nullptr ? mesh.input_count : 0},
                                   {markers, markers != nullptr ? mesh.input_count : 0});
}

std::shared_ptr<const LoadedModel> load_model_file(const char* path) {
  // Not every HDF5 build is thread-safe.
  static std::mutex hdf5_mutex;
  const std::lock_guard lock(hdf5_mutex);
  // After reading a corrupt file, HDF5 1.10 prints errors during its shutdown unless error printing is disabled. atexit
  // handlers run in reverse order, so this one, registered after HDF5's, runs immediately before it.
  [[maybe_unused]] static const bool kIsExitHandlerRegistered =
      H5open() >= 0 && std::atexit([] { H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); }) == 0;
  auto loaded = std::make_shared<LoadedModel>(LoadedModel{.plain = load_plain_network(path)});
  const auto check_weights = [&](const NetworkConfig& network_config, const NamedArrays& weights) {
    with_error_context(path, [&] { Network(network_config).parameters().check(weights); });
  };
  if (const std::optional<PlainNetwork>& plain = loaded->plain) {
    check_weights(plain->config, plain->weights);
    loaded->fields = get_network_fields(plain->config);
    return loaded;
  }
  loaded->model = load_model(path);
  check_weights(loaded->model.get_network_config(), loaded->model.weights);
  loaded->fields = loaded->model.fields;
  loaded->parameter_names = list_design_parameters(loaded->model.config);
  return loaded;
}

std::unique_ptr<gnnengine_stepper> create_stepper(const std::shared_ptr<const LoadedModel>& loaded,
                                                  const DeviceRequest& request) {
  std::optional<GpuContextGuard> guard;
  if (request.name != "cpu") guard.emplace();
  auto stepper =
      std::make_unique<gnnengine_stepper>(gnnengine_stepper{.loaded = loaded, .device = open_device(request)});
  Backend& backend = *stepper->device.backend;
  if (backend.get_properties().is_gpu()) stepper->gpu_index = get_current_gpu();
  if (const std::optional<PlainNetwork>& plain = loaded->plain) {
    stepper->plain_network = std::make_unique<Network>(plain->config);
    stepper->plain_parameters =
        std::make_unique<Parameters>(backend, stepper->plain_network->parameters(), plain->weights);
  } else {
    stepper->predictor = std::make_unique<Predictor>(backend, loaded->model);
  }
  return stepper;
}

}  // namespace
}  // namespace gnnengine

using namespace gnnengine;

const char* gnnengine_version(void) { return GNNENGINE_VERSION; }

const char* gnnengine_last_error(void) { return last_error.data(); }

int gnnengine_model_load(const char* path, gnnengine_model** out) {
  return translate_exceptions(GNNENGINE_BAD_FILE, [&] {
    *require_non_null(out, "out") = nullptr;
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new)
    *out = new gnnengine_model{load_model_file(require_non_null(path, "the path"))};
  });
}

void gnnengine_model_free(gnnengine_model* model) { delete model; }

int gnnengine_model_info(const gnnengine_model* model, int* dimensions, double* time_step, int* fields,
                         int* parameters) {
  return translate_exceptions(GNNENGINE_INVALID, [&] {
    const LoadedModel& loaded = *require_non_null(model, "the model")->loaded;
    store_if_non_null(dimensions, loaded.plain ? 0 : loaded.model.mesh_template.domain.dimensions);
    store_if_non_null(time_step, loaded.model.time_step);
    store_if_non_null(fields, static_cast<int>(loaded.fields.size()));
    store_if_non_null(parameters, static_cast<int>(loaded.parameter_names.size()));
  });
}

int gnnengine_model_field(const gnnengine_model* model, int index, const char** name, int* components) {
  return translate_exceptions(GNNENGINE_INVALID, [&] {
    const std::vector<FieldSpec>& fields = require_non_null(model, "the model")->loaded->fields;
    require(index >= 0 && index < std::ssize(fields), "field index {} is out of range [0, {})", index, fields.size());
    store_if_non_null(name, fields[index].name.c_str());
    store_if_non_null(components, fields[index].components);
  });
}

int gnnengine_model_parameter(const gnnengine_model* model, int index, const char** name, double* lowest,
                              double* highest) {
  return translate_exceptions(GNNENGINE_INVALID, [&] {
    const LoadedModel& loaded = *require_non_null(model, "the model")->loaded;
    require(index >= 0 && index < std::ssize(loaded.parameter_names), "parameter index {} is out of range [0, {})",
            index, loaded.parameter_names.size());
    const std::string& parameter_name = loaded.parameter_names[index];
    const std::optional<ShapeFamily>& family = loaded.model.config.geometry;
    const Interval training_range = get_run_value_range(loaded.model, parameter_name);
    const auto range = family && family->parameters.contains(parameter_name)
                           ? family->parameters.at(parameter_name)
                           : std::array{training_range.min_value, training_range.max_value};
    store_if_non_null(name, parameter_name.c_str());
    store_if_non_null(lowest, range[0]);
    store_if_non_null(highest, range[1]);
  });
}

int gnnengine_stepper_create(const gnnengine_model* model, const char* device, int threads, gnnengine_stepper** out) {
  return translate_exceptions(GNNENGINE_NO_DEVICE, [&] {
    *require_non_null(out, "out") = nullptr;
    if (threads < 0 || threads > 1024) throw InvalidArgument("threads is {}, but must be from 0 to 1024", threads);
    *out =
        create_stepper(require_non_null(model, "the model")->loaded, {require_non_null(device, "the device"), threads})
            .release();
  });
}

void gnnengine_stepper_free(gnnengine_stepper* stepper) {
  if (stepper == nullptr) return;
  const StepperGpuScope scope(*stepper);
  delete stepper;
}

int gnnengine_get_device(const gnnengine_stepper* stepper, const char** description, const char** warning) {
  return translate_exceptions(GNNENGINE_INVALID, [&] {
    const Device& device = require_non_null(stepper, "the stepper")->device;
    store_if_non_null(description, device.description.c_str());
    store_if_non_null(warning, device.warning.c_str());
  });
}

int gnnengine_set_parameter(gnnengine_stepper* stepper, const char* name, double value) {
  return with_stepper(stepper, [&](gnnengine_stepper& instance) {
    const std::vector<std::string>& names = instance.loaded->parameter_names;
    require(std::ranges::count(names, require_non_null(name, "the name")) > 0,
            "unknown parameter '{}'; the model has: {}", name, fmt::join(names, ", "));
    require(std::abs(value) < kNoData, "parameter '{}' is not finite", name);
    instance.design[name] = value;
  });
}

int gnnengine_bind_design(gnnengine_stepper* stepper) {
  return with_stepper(stepper, [](gnnengine_stepper& instance) {
    instance.binding = bind_design(get_predictor(instance), instance.design);
    instance.start_time = 0;
    instance.step_count = 0;
  });
}

int gnnengine_bind_cells(gnnengine_stepper* stepper, size_t cells, const double* centres, const double* sizes,
                         const double* fluid_fractions, const int* markers) {
  return with_stepper(stepper, [&](gnnengine_stepper& instance) {
    const MeshTemplate& mesh_template = get_predictor(instance).model().mesh_template;
    require(mesh_template.node_kind == NodeKind::tree, "the model is defined on {}; call gnnengine_bind_mesh",
            describe_node_kind(mesh_template.node_kind));
    check_count(cells, "cells");
    Cells tree = find_cells_by_centre(mesh_template.domain,
                                      {require_non_null(centres, "centres"), cells * mesh_template.domain.dimensions},
                                      {require_non_null(sizes, "sizes"), cells});
    bind_sorted_mesh(instance, make_sorted_tree(mesh_template.domain, std::move(tree)), fluid_fractions, markers);
  });
}

int gnnengine_bind_mesh(gnnengine_stepper* stepper, size_t points, const double* coordinates, size_t cells,
                        const int* offsets, const int* corners, size_t nodes, const double* fluid_fractions,
                        const int* markers) {
  return with_stepper(stepper, [&](gnnengine_stepper& instance) {
    const MeshTemplate& mesh_template = get_predictor(instance).model().mesh_template;
    require(mesh_template.node_kind != NodeKind::tree, "the model uses a tree mesh; call gnnengine_bind_cells");
    check_count(points, "points", 8 * kMaxCells);
    check_count(cells, "cells");
    const int dimensions = mesh_template.domain.dimensions;
    Elements elements{
        dimensions, make_points({require_non_null(coordinates, "coordinates"), points * dimensions}, dimensions), {}};
    elements.is_surface = mesh_template.is_surface;
    elements.corners.offsets.assign(require_non_null(offsets, "offsets"), offsets + cells + 1);
    elements.check_offsets();
    elements.corners.items.assign(require_non_null(corners, "corners"), corners + offsets[cells]);
    elements.check();
    const SortedMesh mesh =
        make_sorted_unstructured(std::move(elements), mesh_template.node_kind, mesh_template.domain.axisymmetric);
    require(mesh.order.size() == mesh.input_count, "{} points are duplicates or belong to no cell",
            mesh.input_count - mesh.order.size());
    require(nodes == mesh.input_count || (fluid_fractions == nullptr && markers == nullptr),
            "the model's nodes are the {} {}, but the nodes argument is {}", mesh.input_count,
            kNodeKindNames[static_cast<size_t>(mesh_template.node_kind)], nodes);
    bind_sorted_mesh(instance, mesh, fluid_fractions, markers);
  });
}

int gnnengine_bind_graph(gnnengine_stepper* stepper, size_t nodes, size_t edges, const int* senders,
                         const int* receivers) {
  return with_stepper(stepper, [&](gnnengine_stepper& instance) {
    require(instance.plain_network != nullptr,
            "the model builds its graph from a mesh; call gnnengine_bind_cells, gnnengine_bind_mesh or "
            "gnnengine_bind_design");
    check_count(nodes, "nodes");
    check_count(edges, "edges", size_t{1} << 30);
    instance.binding = bind_graph(*instance.plain_network, *instance.plain_parameters,
                                  {static_cast<int>(nodes),
                                   {require_non_null(senders, "senders"), senders + edges},
                                   {require_non_null(receivers, "receivers"), receivers + edges}});
  });
}

int gnnengine_node_count(const gnnengine_stepper* stepper, size_t* out) {
  return with_stepper(stepper, [&](const gnnengine_stepper& instance) {
    *require_non_null(out, "out") = get_binding(instance).node_count();
  });
}

int gnnengine_get_cells(const gnnengine_stepper* stepper, size_t cells, double* centres, double* sizes,
                        double* fluid_fractions) {
  return with_stepper(stepper, [&](const gnnengine_stepper& instance) {
    const ModelMesh* mesh = get_binding(instance).get_design_mesh();
    if (mesh == nullptr) throw Error("no design is bound; gnnengine_get_cells requires gnnengine_bind_design");
    require(cells == mesh->size(), "the design has {} cells, not {}", mesh->size(), cells);
    const int dimensions = mesh->domain.dimensions;
    for (size_t cell = 0; cell < cells; ++cell) {
      if (centres != nullptr) std::copy_n(mesh->centre(cell).begin(), dimensions, centres + cell * dimensions);
      if (sizes != nullptr) sizes[cell] = mesh->domain.size(mesh->cells[cell]);
      if (fluid_fractions != nullptr) fluid_fractions[cell] = mesh->fluid[cell];
    }
  });
}

int gnnengine_set_field(gnnengine_stepper* stepper, const char* name, const void* values, int type, size_t count) {
  return with_stepper(stepper, [&](gnnengine_stepper& instance) {
    get_binding(instance).set_field(find_field_index(instance, name),
                                    make_external_array(values, type, count, false, nullptr));
  });
}

int gnnengine_get_field(gnnengine_stepper* stepper, const char* name, void* values, int type, size_t count) {
  return with_stepper(stepper, [&](gnnengine_stepper& instance) {
    get_binding(instance).get_field(find_field_index(instance, name),
                                    make_external_array(values, type, count, false, nullptr));
  });
}

int gnnengine_set_field_on_device(gnnengine_stepper* stepper, const char* name, const void* values, int type,
                                  size_t count, void* stream) {
  return with_stepper(stepper, [&](gnnengine_stepper& instance) {
    get_binding(instance).set_field(find_field_index(instance, name),
                                    make_external_array(values, type, count, true, stream));
  });
}

int gnnengine_get_field_on_device(gnnengine_stepper* stepper, const char* name, void* values, int type, size_t count,
                                  void* stream) {
  return with_stepper(stepper, [&](gnnengine_stepper& instance) {
    get_binding(instance).get_field(find_field_index(instance, name),
                                    make_external_array(values, type, count, true, stream));
  });
}

int gnnengine_set_time(gnnengine_stepper* stepper, double time) {
  return with_stepper(stepper, [&](gnnengine_stepper& instance) {
    require(std::abs(time) < kNoData, "the time is not finite");
    instance.start_time = time;
    instance.step_count = 0;
  });
}

int gnnengine_get_time(const gnnengine_stepper* stepper, double* out) {
  return with_stepper(stepper,
                      [&](const gnnengine_stepper& instance) { *require_non_null(out, "out") = instance.get_time(); });
}

int gnnengine_step(gnnengine_stepper* stepper, int steps) {
  return with_stepper(stepper, [&](gnnengine_stepper& instance) {
    require(steps >= 0, "gnnengine_step: steps must be >= 0, got {}", steps);
    Binding& binding = get_binding(instance);
    for (int step = 0; step < steps; ++step, ++instance.step_count) binding.step(instance.get_time());
  });
}
