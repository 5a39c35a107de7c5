#include "bench/verify/parity.hpp"

#include "io/hdf5/hdf5.hpp"
#include "io/util/strings.hpp"
#include "model/network/passes.hpp"

namespace gnnengine::verify {
namespace {

/// Converts arrays from PhysicsNeMo's names and layout, in which Linear weights are [out, in] over concatenated inputs.
class PhysicsNemoConverter {
 public:
  explicit PhysicsNemoConverter(hdf5::Object group) : group_(std::move(group)) {}

  NamedArrays convert_network(int block_count) {
    convert_mlp("node_encoder", "node_encoder", {"input"}, true);
    convert_mlp("edge_encoder", "edge_encoder", {"input"}, true);
    convert_mlp("node_decoder", "decoder", {"input"}, false);
    for (int block = 0; block < block_count; ++block) {
      convert_mlp(fmt::format("processor.processor_layers.{}.edge_mlp", 2 * block), fmt::format("block{}.edge", block),
                  {"edge", "sender", "receiver"}, true);
      convert_mlp(fmt::format("processor.processor_layers.{}.node_mlp", 2 * block + 1),
                  fmt::format("block{}.node", block), {"messages", "node"}, true);
    }
    return std::move(arrays_);
  }

 private:
  void convert_mlp(const std::string& source_name, const std::string& target_name, std::vector<std::string> part_names,
                   bool has_norm) {
    for (std::string& part : part_names) part.insert(0, target_name + ".first.");
    convert_weight_matrix(source_name + ".model.0.weight", part_names);
    convert_weight_matrix(source_name + ".model.2.weight", {target_name + ".second.weight"});
    convert_weight_matrix(source_name + ".model.4.weight", {target_name + ".third.weight"});
    convert_vector(source_name + ".model.0.bias", target_name + ".first.bias");
    convert_vector(source_name + ".model.2.bias", target_name + ".second.bias");
    convert_vector(source_name + ".model.4.bias", target_name + ".third.bias");
    if (!has_norm) return;
    convert_vector(source_name + ".model.5.weight", target_name + ".norm.gain");
    convert_vector(source_name + ".model.5.bias", target_name + ".norm.shift");
  }

  void convert_weight_matrix(const std::string& source_name, const std::vector<std::string>& part_names) {
    const auto [output_count, input_count] = group_[source_name].shape();
    const auto values = group_[source_name].read<float>();
    const size_t rows = input_count / part_names.size();
    for (size_t part = 0; part < part_names.size(); ++part) {
      HostArray& array = arrays_[part_names[part]] = {static_cast<int>(rows), static_cast<int>(output_count), {}};
      for (size_t index = 0; index < rows * output_count; ++index)
        array.values.push_back(values[index % output_count * input_count + part * rows + index / output_count]);
    }
  }

  void convert_vector(const std::string& source_name, const std::string& target_name) {
    std::vector<float> values = group_[source_name].read<float>();
    arrays_[target_name] = {0, static_cast<int>(values.size()), std::move(values)};
  }

  hdf5::Object group_;
  NamedArrays arrays_;
};

}  // namespace

ParityFile::ParityFile(const std::filesystem::path& path) {
  with_error_context(path.string(), [&] {
    const hdf5::Object root = hdf5::Object::open(path);
    const auto get_col_count = [&](const char* name) { return static_cast<int>(root[name].shape().cols); };
    network_config = {
        get_col_count("node_features"),
        get_col_count("edge_features"),
        get_col_count("target"),
        root.read_integer("width", 1, 4096),
        root.read_integer("blocks", 1, 1000),
        static_cast<Activation>(find_name_index(root.read_string("activation"), kActivationNames, "the activation")),
        static_cast<Reduction>(find_name_index(root.read_string("aggregation"), kReductionNames, "the aggregation"))};
    graph = {root.read_integer("nodes", 1, 1 << 30), root["senders"].read<int>(), root["receivers"].read<int>()};
    for (const char* name : {"node_features", "target", "edge_features"}) {
      const size_t rows = name[0] == 'e' ? graph.edges() : graph.nodes;
      require(root[name].shape().rows == rows && get_col_count(name) > 0, "{} is not a matrix of {} rows", name, rows);
    }
    edge_features =
        permute_rows(root["edge_features"].read<float>(), network_config.edge_input_count, sort_by_receiver(graph));
    node_features = root["node_features"].read<float>();
    target = root["target"].read<float>();
    weights = PhysicsNemoConverter(root["weights"]).convert_network(network_config.block_count);
    expected = {root["output"].read<float>(),
                PhysicsNemoConverter(root["gradients"]).convert_network(network_config.block_count),
                root["adam_losses"].read<float>()};
  });
}

NetworkResults ParityFile::run(Backend& backend, size_t adam_step_count) const {
  const Network network(network_config);
  Parameters parameters(backend, network.parameters(), weights);
  const DeviceGraph device_graph(backend, graph);
  NetworkData data(backend, network_config, device_graph);
  data.node_inputs.upload(node_features);
  data.edge_inputs.upload(edge_features);
  ForwardPass(network, parameters, data).run();
  NetworkResults results{data.outputs.to_vector(), {}, {}};

  data.outputs.upload(target);
  data.loss_weights.upload(std::vector<float>(target.size(), 1.0F));
  Adam adam(parameters, {});
  adam.set_learning_rate(1e-3);
  TrainingStep step(network, parameters, &adam, data);
  for (size_t step_index = 0; step_index < adam_step_count; ++step_index) {
    step.run();
    if (step_index == 0) results.gradients = parameters.gradients();
    results.adam_losses.push_back(static_cast<float>(step.loss()));
  }
  return results;
}

}  // namespace gnnengine::verify
