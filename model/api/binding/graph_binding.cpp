// Binds a plain network to a graph. The caller builds the input features and interprets the output.
#include <numeric>

#include "model/api/binding/binding.hpp"

namespace gnnengine {
namespace {

enum FieldIndex : uint8_t { kNodeFeatures, kEdgeFeatures, kOutput };

std::vector<int> make_identity_order(int count) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

class GraphBinding final : public Binding {
 public:
  GraphBinding(const Network& network, Parameters& parameters, const Graph& sorted_graph,
               std::span<const int> edge_order)
      : fields_(get_network_fields(network.config())),
        graph_(parameters.backend(), sorted_graph),
        data_(parameters.backend(), network.config(), graph_),
        pass_(network, parameters, data_),
        node_selection_(InterpolationMatrix::make_selection(parameters.backend(), sorted_graph.nodes,
                                                            make_identity_order(sorted_graph.nodes))),
        edge_selection_(InterpolationMatrix::make_selection(parameters.backend(), edge_order.size(), edge_order)),
        exchange_(parameters.backend(),
                  std::max({data_.node_inputs.size(), data_.edge_inputs.size(), data_.outputs.size()})) {
    pass_.prepare();
  }

  size_t node_count() const override { return node_selection_.source_count(); }

  void set_field(size_t field_index, const ExternalArray& array) override {
    require(field_index != kOutput, "field 'output' is read-only");
    float* destination = (field_index == kNodeFeatures ? data_.node_inputs : data_.edge_inputs).data();
    exchange_.import_field(array, fields_[field_index],
                           field_index == kNodeFeatures ? node_selection_ : edge_selection_,
                           {destination, fields_[field_index].components, 0, false});
    is_field_set_[field_index] = true;
  }

  void get_field(size_t field_index, const ExternalArray& array) override {
    require(field_index == kOutput, "only field 'output' can be read");
    require(is_field_set_[kOutput], "field 'output' is not available before the first step");
    exchange_.export_field(array, fields_[field_index], node_selection_,
                           {data_.outputs.data(), fields_[field_index].components, 0, false});
  }

  void step(double /*time*/) override {
    for (const FieldIndex input : {kNodeFeatures, kEdgeFeatures})
      require(is_field_set_[input], "field '{}' has not been set", fields_[input].name);
    pass_.run();
    is_field_set_[kOutput] = true;
  }

 private:
  std::vector<FieldSpec> fields_;
  DeviceGraph graph_;
  NetworkData data_;
  ForwardPass pass_;
  InterpolationMatrix node_selection_;
  InterpolationMatrix edge_selection_;
  FieldExchange exchange_;
  std::array<bool, 3> is_field_set_{};
};

}  // namespace

std::vector<FieldSpec> get_network_fields(const NetworkConfig& network_config) {
  return {{"node_features", Role::input, network_config.node_input_count},
          {"edge_features", Role::input, network_config.edge_input_count},
          {"output", Role::output, network_config.output_count}};
}

std::unique_ptr<Binding> bind_graph(const Network& network, Parameters& parameters, Graph graph) {
  const std::vector<int> order = sort_by_receiver(graph);
  return std::make_unique<GraphBinding>(network, parameters, graph, order);
}

}  // namespace gnnengine
