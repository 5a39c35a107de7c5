#include "bench/verify/cases.hpp"

#include <cmath>
#include <deque>
#include <iterator>

#include "bench/verify/compare.hpp"
#include "core/base/random.hpp"

namespace gnnengine::verify {
namespace {

using Inputs = const std::vector<Tensor>&;
constexpr OpCase::Rows kNodes = OpCase::Rows::nodes;
constexpr OpCase::Rows kEdges = OpCase::Rows::edges;

std::string get_input_name(size_t index) { return fmt::format("input{}", index); }

/// Returns a graph whose edge endpoints are uniform in `node_range` (half-open), except that each endpoint is the hub
/// node with probability `hub_probability`.
Graph make_random_graph(int node_count, int edge_count, std::pair<int, int> node_range, float hub_probability,
                        uint64_t key) {
  Graph graph{node_count, {}, {}};
  const auto [begin_node, end_node] = node_range;
  const int hub = (begin_node + end_node) / 2;
  for (int edge = 0; edge < edge_count; ++edge) {
    for (std::vector<int>* endpoints : {&graph.senders, &graph.receivers}) {
      key = derive_key(key, 0);
      endpoints->push_back(sample_uniform(key) < hub_probability
                               ? hub
                               : begin_node + static_cast<int>((key >> 32) % (end_node - begin_node)));
    }
  }
  sort_by_receiver(graph);
  return graph;
}

Mlp declare_mlp(OpCase& op, const std::vector<int>& input_widths, int output_width, bool has_norm,
                Activation activation) {
  const int width = op.mlp_width;
  const auto add_parameter = [&](int rows, int cols, float mean = 0) {
    const float half_range = rows > 0 ? 1.5F / std::sqrt(static_cast<float>(rows)) : 0.3F;
    return op.parameters.add({fmt::format("parameter{}", op.parameters.specs().size()), rows, cols, mean, half_range});
  };
  Mlp mlp{.activation = activation};
  for (const int cols : input_widths) mlp.first.push_back(add_parameter(cols, width));
  mlp.second = add_parameter(width, width);
  mlp.third = add_parameter(width, output_width);
  mlp.bias = {add_parameter(0, width), add_parameter(0, width), add_parameter(0, output_width)};
  if (has_norm) {
    mlp.gain = add_parameter(0, output_width, 1);
    mlp.shift = add_parameter(0, output_width);
  }
  return mlp;
}

OpCase make_plain_mlp_case(const char* name, int width, const std::vector<int>& input_widths, int output_width,
                           bool has_norm, bool has_residual, Activation activation) {
  OpCase op{.name = fmt::format("{}_{}", name, width), .mlp_width = width};
  for (const int cols : input_widths) op.inputs.push_back({kNodes, cols});
  op.record = [=, mlp = declare_mlp(op, input_widths, output_width, has_norm, activation)](
                  Tape& tape, const DeviceGraph&, Inputs tensors) {
    return std::vector{tape.mlp(mlp, {.inputs = tensors, .residual = has_residual}).output};
  };
  return op;
}

struct EdgeMlpVariant {
  const char* name;
  Activation activation;
  Reduction reduction;
  bool sum_includes_residual;
  bool uses_output;
  bool has_two_sources;
};

OpCase make_edge_mlp_case(int width, EdgeMlpVariant variant) {
  const int second_cols = variant.has_two_sources ? 5 : width;
  OpCase op{.name = fmt::format("{}_{}", variant.name, width),
            .inputs = {{kEdges, width}, {kNodes, width}},
            .mlp_width = width};
  if (variant.has_two_sources) op.inputs.push_back({kNodes, second_cols});
  const Mlp mlp = declare_mlp(op, {width, width, second_cols}, width, true, variant.activation);
  op.record = [=](Tape& tape, const DeviceGraph& graph, Inputs tensors) {
    const MlpResult result =
        tape.mlp(mlp, {{tensors[0]},
                       {{tensors[1], graph.senders()}, {tensors.back(), graph.receivers()}},
                       true,
                       MlpOperands::Sum{graph.receivers(), variant.reduction, variant.sum_includes_residual}});
    return variant.uses_output ? std::vector{result.summed, result.output} : std::vector{result.summed};
  };
  return op;
}

/// Two layers that share the input and the weight, so that their gradients accumulate. Only one has a bias.
OpCase make_linear_case(int input_cols, int output_cols) {
  OpCase op{.name = fmt::format("linear_{}_to_{}", input_cols, output_cols),
            .inputs = {{kEdges, input_cols}},
            .mlp_width = output_cols};
  const Parameter weight = op.parameters.add({"weight", input_cols, output_cols, 0, 0.3F});
  const Parameter bias = op.parameters.add({"bias", 0, output_cols, 0, 1});
  op.record = [=](Tape& tape, const DeviceGraph&, Inputs tensors) {
    return std::vector{tape.linear(tensors[0], weight, bias), tape.linear(tensors[0], weight)};
  };
  return op;
}

/// The operations of tape_primitives.cpp.
std::vector<OpCase> make_parameterless_cases() {
  using GraphRef = const DeviceGraph&;
  constexpr OpCase::Input kMatrix{kEdges, 3};
  constexpr OpCase::Input kColumn{kEdges, 1};
  constexpr OpCase::Input kWideMatrix{kNodes, 37};
  std::vector<OpCase> cases;
  // Recording twice makes the backward rules both overwrite and accumulate.
  const auto add_case = [&](const char* name, std::vector<OpCase::Input> inputs, auto record) {
    cases.push_back({name, std::move(inputs), {}, [record](Tape& tape, GraphRef graph, Inputs tensors) {
                       return std::vector{record(tape, graph, tensors), record(tape, graph, tensors)};
                     }});
  };
  const auto make_positive = [](Tape& tape, Tensor x) {
    return tape.scale(tape.apply(x, UnaryFunction::square), 1, 0.5F);
  };
  const auto add_unary_case = [&](const char* name, UnaryFunction function, bool needs_positive_input) {
    add_case(name, {kMatrix}, [=](Tape& tape, GraphRef, Inputs tensors) {
      return tape.apply(needs_positive_input ? make_positive(tape, tensors[0]) : tensors[0], function);
    });
  };
  add_unary_case("exp", UnaryFunction::exp, false);
  add_unary_case("log", UnaryFunction::log, true);
  add_unary_case("sqrt", UnaryFunction::sqrt, true);
  add_unary_case("reciprocal", UnaryFunction::reciprocal, true);
  add_unary_case("tanh", UnaryFunction::tanh, false);
  add_unary_case("sigmoid", UnaryFunction::sigmoid, false);
  add_unary_case("square", UnaryFunction::square, false);
  add_unary_case("abs", UnaryFunction::abs, false);
  add_case("scale", {kMatrix}, [](Tape& tape, GraphRef, Inputs tensors) { return tape.scale(tensors[0], -1.5F, 2); });
  add_case("clamp", {kMatrix}, [](Tape& tape, GraphRef, Inputs tensors) { return tape.clamp(tensors[0], -0.5F, 1); });
  add_case("subtract", {kMatrix, kMatrix},
           [](Tape& tape, GraphRef, Inputs tensors) { return tape.subtract(tensors[0], tensors[1]); });
  const auto multiply = [](Tape& tape, GraphRef, Inputs tensors) { return tape.multiply(tensors[0], tensors[1]); };
  add_case("multiply", {kMatrix, kMatrix}, multiply);
  add_case("multiply_broadcast", {kColumn, kMatrix}, multiply);
  add_case("divide_broadcast", {kMatrix, kColumn}, [=](Tape& tape, GraphRef, Inputs tensors) {
    return tape.divide(tensors[0], make_positive(tape, tensors[1]));
  });
  add_case("slice_columns", {{kEdges, 5}},
           [](Tape& tape, GraphRef, Inputs tensors) { return tape.slice_columns(tensors[0], 1, 3); });
  add_case("concatenate", {kMatrix, kColumn},
           [](Tape& tape, GraphRef, Inputs tensors) { return tape.concatenate({tensors[0], tensors[1], tensors[0]}); });
  add_case("row_sum", {kWideMatrix}, [](Tape& tape, GraphRef, Inputs tensors) { return tape.row_sum(tensors[0]); });
  add_case("column_sum", {kWideMatrix},
           [](Tape& tape, GraphRef, Inputs tensors) { return tape.column_sum(tensors[0], Reduction::sum); });
  add_case("column_mean", {kMatrix},
           [](Tape& tape, GraphRef, Inputs tensors) { return tape.column_sum(tensors[0], Reduction::mean); });
  add_case("segment_max", {kMatrix},
           [](Tape& tape, GraphRef graph, Inputs tensors) { return tape.segment_max(tensors[0], graph.senders()); });
  add_case("row_softmax", {kWideMatrix},
           [](Tape& tape, GraphRef, Inputs tensors) { return tape.row_softmax(tensors[0]); });
  for (const bool transposes_blocks : {false, true}) {
    add_case(transposes_blocks ? "transposed_segment_products" : "segment_products", {kMatrix, {kEdges, 37}},
             [=](Tape& tape, GraphRef graph, Inputs tensors) {
               const RowGrouping grouping{graph.receivers()};
               const Tensor blocks = tape.scale(tape.sum_outer_products(tensors[0], tensors[1], grouping), 0.05F);
               return tape.multiply_blocks(tensors[transposes_blocks ? 1 : 0], blocks, grouping, transposes_blocks,
                                           transposes_blocks ? Tensor{} : tensors[1]);
             });
  }
  add_case("segment_softmax", {kMatrix}, [](Tape& tape, GraphRef graph, Inputs tensors) {
    return tape.segment_softmax(tensors[0], graph.senders());
  });
  return cases;
}

}  // namespace

std::vector<NamedGraph> make_edge_case_graphs(uint64_t seed) {
  const int extra_count = static_cast<int>(derive_key(seed, 0) % 16);
  return {{"no_edges", {5, {}, {}}},
          {"one_row", {1, {0}, {0}}},
          {"isolated_nodes", make_random_graph(70 + extra_count, 33 + extra_count, {20, 50}, 0, derive_key(seed, 1))},
          {"hubs", make_random_graph(19 + extra_count, 170 + extra_count, {0, 19}, 0.6F, derive_key(seed, 2))},
          {"ragged_tiles", make_random_graph(197 + extra_count, 613 + extra_count, {0, 197}, 0, derive_key(seed, 3))}};
}

std::vector<OpCase> make_primitive_cases() {
  constexpr int kCols = 37;
  std::vector<OpCase> cases;
  const auto add_case = [&](const char* name, std::vector<OpCase::Input> inputs,
                            const std::vector<ParameterSpec>& specs, auto record) {
    OpCase op{name, std::move(inputs), {}, [record](Tape& tape, const DeviceGraph& graph, Inputs tensors) {
                return std::vector{record(tape, graph, tensors)};
              }};
    for (const ParameterSpec& spec : specs) op.parameters.add(spec);
    cases.push_back(std::move(op));
  };
  using GraphRef = const DeviceGraph&;
  const std::vector<OpCase::Input> edge_inputs{{kEdges, kCols}};
  const std::vector<OpCase::Input> node_inputs{{kNodes, kCols}};
  add_case("matmul", edge_inputs, {{"weight", kCols, 11, 0, 0.3F}},
           [](Tape& tape, GraphRef, Inputs tensors) { return tape.matmul(tensors[0], {0}); });
  add_case("add", {node_inputs[0], node_inputs[0]}, {},
           [](Tape& tape, GraphRef, Inputs tensors) { return tape.add(tape.add(tensors[0], tensors[1]), tensors[0]); });
  add_case("add_bias", edge_inputs, {{"bias", 0, kCols, 0, 1}},
           [](Tape& tape, GraphRef, Inputs tensors) { return tape.add_bias(tensors[0], {0}); });
  add_case("relu", edge_inputs, {},
           [](Tape& tape, GraphRef, Inputs tensors) { return tape.activate(tensors[0], Activation::relu); });
  add_case("silu", edge_inputs, {},
           [](Tape& tape, GraphRef, Inputs tensors) { return tape.activate(tensors[0], Activation::silu); });
  add_case("layer_norm", edge_inputs, {{"gain", 0, kCols, 1, 0.5F}, {"shift", 0, kCols, 0, 0.5F}},
           [](Tape& tape, GraphRef, Inputs tensors) { return tape.layer_norm(tensors[0], {0}, {1}); });
  add_case("gather_senders", node_inputs, {},
           [](Tape& tape, GraphRef graph, Inputs tensors) { return tape.gather(tensors[0], graph.senders()); });
  add_case("gather_receivers", node_inputs, {},
           [](Tape& tape, GraphRef graph, Inputs tensors) { return tape.gather(tensors[0], graph.receivers()); });
  add_case("segment_sum", edge_inputs, {}, [](Tape& tape, GraphRef graph, Inputs tensors) {
    return tape.segment_sum(tensors[0], graph.receivers(), Reduction::sum);
  });
  add_case("segment_mean", edge_inputs, {}, [](Tape& tape, GraphRef graph, Inputs tensors) {
    return tape.segment_sum(tensors[0], graph.senders(), Reduction::mean);
  });
  std::ranges::move(make_parameterless_cases(), std::back_inserter(cases));
  // On a GPU, the first runs on MlpPath::tiles and the second on MlpPath::layers.
  cases.push_back(make_linear_case(11, kCols));
  cases.push_back(make_linear_case(kCols, 11));
  return cases;
}

std::vector<OpCase> make_mlp_cases(int width) {
  return {make_plain_mlp_case("encoder", width, {3}, width, true, false, Activation::relu),
          make_plain_mlp_case("decoder", width, {width}, 4, false, false, Activation::silu),
          make_plain_mlp_case("node", width, {width, width}, width, true, true, Activation::relu),
          make_plain_mlp_case("three_inputs", width, {width, 7, width - 1}, width, false, true, Activation::silu),
          make_edge_mlp_case(width, {"edge", Activation::relu, Reduction::sum, true, true, false}),
          make_edge_mlp_case(width, {"edge_mean_of_updates", Activation::silu, Reduction::mean, false, true, true}),
          make_edge_mlp_case(width, {"last_edge", Activation::silu, Reduction::mean, true, false, false})};
}

std::vector<OpCase> make_block_update_cases(int width) {
  const auto make_case = [&](const char* name, bool has_gather, Activation activation, bool aggregates) {
    OpCase op{.name = fmt::format("{}_{}", name, width),
              .inputs = {{kEdges, width}, {has_gather ? kNodes : kEdges, width}},
              .mlp_width = width};
    const Mlp mlp = declare_mlp(op, std::vector<int>(has_gather ? 3 : 2, width), width, true, activation);
    op.record = [=](Tape& tape, const DeviceGraph& graph, Inputs tensors) {
      MlpOperands operands{.inputs = tensors, .residual = true};
      if (has_gather) operands = {{tensors[0]}, {{tensors[1], graph.senders()}, {tensors[1], graph.receivers()}}, true};
      if (aggregates) operands.sum = {graph.receivers(), Reduction::mean};
      const MlpResult result = tape.mlp(mlp, operands);
      // A second MLP reads the same inputs, so that the first one adds to their gradients.
      std::vector<Tensor> results{result.output, tape.mlp(mlp, operands).output};
      if (aggregates) results.push_back(result.summed);
      return results;
    };
    return op;
  };
  return {make_case("shared_axis", true, Activation::relu, false),
          make_case("shared_pooling_node", false, Activation::silu, true),
          make_edge_mlp_case(width, {"edge_sum_of_updates", Activation::relu, Reduction::sum, false, true, false})};
}

std::vector<OpCase> make_wide_operand_cases() {
  constexpr int kWidth = 32;
  constexpr int kWideCols = 41;
  OpCase chain{.name = "wide_source_32",
               .inputs = {{kNodes, kWidth}, {kNodes, kWideCols}, {kEdges, kWidth}},
               .mlp_width = kWidth};
  const Mlp encoder = declare_mlp(chain, {kWidth}, kWidth, true, Activation::silu);
  const Mlp edge = declare_mlp(chain, {kWidth, kWidth, kWideCols}, kWidth, true, Activation::silu);
  chain.record = [=](Tape& tape, const DeviceGraph& graph, Inputs tensors) {
    const Tensor nodes = tape.mlp(encoder, {{tensors[0]}}).output;
    return std::vector{
        tape.mlp(edge, {{tensors[2]}, {{nodes, graph.senders()}, {tensors[1], graph.receivers()}}}).output};
  };
  return {make_plain_mlp_case("wide_input", kWidth, {kWideCols, 3}, kWidth, true, false, Activation::relu),
          make_plain_mlp_case("wide_output", kWidth, {kWideCols}, kWideCols, false, true, Activation::relu),
          make_plain_mlp_case("wide_norm", kWidth, {kWidth}, 600, true, false, Activation::silu),
          make_plain_mlp_case("narrow_norm", kWidth, {5}, 5, true, true, Activation::relu), chain};
}

NamedArrays make_random_values(const OpCase& op, const Graph& graph, uint64_t seed) {
  NamedArrays values = make_initial_values(op.parameters, seed);
  for (size_t index = 0; index < op.inputs.size(); ++index) {
    const int rows = op.inputs[index].rows == kNodes ? graph.nodes : graph.edges();
    const int cols = op.inputs[index].cols;
    values[get_input_name(index)] = {rows, cols,
                                     make_normal_samples(static_cast<size_t>(rows) * cols, derive_key(~seed, index))};
  }
  return values;
}

Evaluation evaluate_case(Backend& backend, const OpCase& op, const Graph& graph, const NamedArrays& values,
                         TapeOptions options) {
  NamedArrays weights;
  for (const ParameterSpec& spec : op.parameters.specs()) weights[spec.name] = values.at(spec.name);
  Parameters parameters(backend, op.parameters, weights);
  const DeviceGraph device_graph(backend, graph);
  Program program(backend);
  Tape tape(program, parameters, options);
  std::deque<Buffer<float>> input_buffers;
  std::map<std::string, Buffer<float>> input_gradients;
  std::map<std::string, Buffer<float>> outputs;

  std::vector<Tensor> inputs;
  for (const auto [rows, cols] : op.inputs) {
    const std::string name = get_input_name(inputs.size());
    const Buffer<float>& buffer = input_buffers.emplace_back(backend, values.at(name).values);
    inputs.push_back(
        program.wrap_external(buffer.data(), rows == kNodes ? device_graph.nodes() : device_graph.edges(), cols));
    tape.differentiate(inputs.back(), (input_gradients[name] = Buffer<float>(backend, buffer.size())).data());
  }
  const std::vector<Tensor> results = op.record(tape, device_graph, inputs);
  const Buffer<kernels::Pair<double>> totals(backend, results.size());
  for (size_t index = 0; index < results.size(); ++index) {
    const Matrix matrix = program[results[index]];
    const size_t size = static_cast<size_t>(matrix.rows) * matrix.cols;
    tape.copy_out(results[index], (outputs[fmt::format("output{}", index)] = Buffer<float>(backend, size)).data());
    // About a third of the entries are masked.
    std::vector<float> loss_weights = make_normal_samples(size, derive_key(1, index));
    for (float& weight : loss_weights) weight = std::max(weight + 0.5F, 0.0F);
    const auto upload_constant = [&](const std::vector<float>& array) {
      return program.wrap_external(input_buffers.emplace_back(backend, array).data(), program.extent(results[index]),
                                   matrix.cols);
    };
    const Tensor target = upload_constant(make_normal_samples(size, derive_key(2, index)));
    tape.mean_squared_error(results[index], target, upload_constant(loss_weights), totals.data() + index);
  }
  tape.backward();
  program.run();

  Evaluation evaluation{.gradients = parameters.gradients(), .is_fused = tape.fused_mlp_count() > 0};
  for (const kernels::Pair<double>& total : totals.to_vector())
    evaluation.loss += kernels::compute_weighted_mean(total);
  for (const auto& [name, buffer] : outputs) evaluation.outputs[name].values = buffer.to_vector();
  for (const auto& [name, buffer] : input_gradients) evaluation.gradients[name].values = buffer.to_vector();
  return evaluation;
}

}  // namespace gnnengine::verify
