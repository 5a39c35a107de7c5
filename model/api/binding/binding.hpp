// Binds a model to a host solver's mesh.
#pragma once

#include "model/api/binding/exchange.hpp"
#include "model/rollout/predictor.hpp"

namespace gnnengine {

/// `field_index` indexes the model's fields. All methods give the strong exception guarantee.
class Binding {
 public:
  virtual ~Binding() = default;

  virtual size_t node_count() const = 0;
  virtual void set_field(size_t field_index, const ExternalArray& array) = 0;
  virtual void get_field(size_t field_index, const ExternalArray& array) = 0;
  /// Advances the state by one step from `time`. Does not allocate.
  virtual void step(double time) = 0;
  /// Returns null unless the binding was created by `bind_design`.
  virtual const ModelMesh* get_design_mesh() const { return nullptr; }
};

/// `predictor` must outlive the bindings that `bind_design` and `bind_host_mesh` return.
std::unique_ptr<Binding> bind_design(Predictor& predictor, const Design& design);
/// `fluid_fractions` and `markers` are in the host's node order, and may be empty.
std::unique_ptr<Binding> bind_host_mesh(Predictor& predictor, const Design& design, const SortedMesh& host_mesh,
                                        std::span<const double> fluid_fractions, std::span<const int> markers);

/// Returns the input and output fields of a plain network.
std::vector<FieldSpec> get_network_fields(const NetworkConfig& network_config);
/// `network` and `parameters` must outlive the binding.
std::unique_ptr<Binding> bind_graph(const Network& network, Parameters& parameters, Graph graph);

}  // namespace gnnengine
