#include "bench/cases/timed_cases.hpp"

#include <cmath>
#include <deque>

#include "bench/cases/attention_cases.hpp"
#include "bench/verify/workload.hpp"
#include "core/base/random.hpp"
#include "model/rollout/predictor.hpp"

namespace gnnengine::bench {
namespace {

std::optional<FusedTraits> get_block_traits(const Backend& backend, int width) {
  return backend.get_fused_traits({width, width, width, width, true, 1, 2, true});
}

double count_bytes(std::initializer_list<Matrix> matrices) {
  double byte_count = 0;
  for (const Matrix& matrix : matrices)
    byte_count += 1.0 * matrix.rows * matrix.stride * static_cast<double>(get_type_size(matrix.type));
  return byte_count;
}

/// Each block reads and writes the edge latents once, and transfers a node-sized matrix nine times.
double count_forward_bytes(const CaseSetup& setup) {
  const Type type = get_block_traits(setup.backend, setup.width).value_or(FusedTraits{}).layout.type;
  return (2.0 * setup.graph.edges() + 9.0 * setup.graph.nodes) * setup.block_count * setup.width *
         static_cast<double>(get_type_size(type));
}

PreparedCase prepare_model_forward(const CaseSetup& setup) {
  struct CaseState {
    ModelWorkload workload;
    ForwardPass pass = workload.make_forward_pass();
  };
  const std::shared_ptr<CaseState> case_state(
      new CaseState{{setup.backend, setup.graph, setup.width, setup.block_count}});
  return {[case_state] { case_state->pass.run(); }, case_state->workload.count_forward_flops(),
          count_forward_bytes(setup)};
}

PreparedCase prepare_model_train_step(const CaseSetup& setup) {
  const auto workload = std::make_shared<ModelWorkload>(setup.backend, setup.graph, setup.width, setup.block_count);
  const auto step = std::make_shared<TrainingStep>(workload->make_training_step(setup.training_options));
  return {[workload, step] { step->run(); }, 3 * workload->count_forward_flops(), 3 * count_forward_bytes(setup)};
}

/// The operands of one block's edge update, filled with random values.
class Operands {
 public:
  explicit Operands(const CaseSetup& setup)
      : backend(setup.backend),
        model(backend, setup.graph, setup.width, 1),
        traits(get_block_traits(backend, setup.width).value_or(FusedTraits{})),
        width(setup.width),
        node_count(setup.graph.nodes),
        edge_count(setup.graph.edges()) {}

  Matrix make_random_matrix(int rows, Layout layout) {
    Buffer<float> values(backend, static_cast<size_t>(rows) * width);
    fill_with_normal_samples(values, storage_.size());
    const int stride = round_up(width, layout.column_multiple);
    const Matrix matrix{storage_.emplace_back(backend, get_type_size(layout.type) * rows * stride).data(), rows, width,
                        stride, layout.type};
    backend.for_each(rows, stride, kernels::Convert{dense(values.data(), rows, width), {matrix}});
    return matrix;
  }
  Matrix make_random_matrix(int rows) { return make_random_matrix(rows, traits.layout); }

  Matrix allocate_partial_gradients() {
    const PartialGradientShape& shape = traits.partial_gradients;
    const int rows = shape.get_row_count(edge_count);
    return {storage_.emplace_back(backend, sizeof(float) * rows * shape.cols).data(), rows, shape.cols, shape.cols};
  }

  FusedMlp make_edge_update() {
    const Mlp& mlp = model.network.get_edge_mlp(0);
    const Parameters& parameters = model.parameters;
    FusedMlp op{.rows = edge_count,
                .input_count = 1,
                .inputs = {make_random_matrix(edge_count)},
                .first = {parameters.weight(mlp.first[0])},
                .gather_count = 2,
                .gathered = {make_random_matrix(node_count), make_random_matrix(node_count)},
                .gather_index = {model.graph.senders().segments.row_to_segment,
                                 model.graph.receivers().segments.row_to_segment},
                .second = parameters.weight(mlp.second),
                .third = parameters.weight(mlp.third),
                .gain = parameters.vector(mlp.gain),
                .shift = parameters.vector(mlp.shift),
                .residual = true,
                .segments = model.graph.receivers().segments,
                .path = traits.path};
    std::ranges::transform(mlp.bias, op.bias.begin(), [&](Parameter bias) { return parameters.vector(bias); });
    return op;
  }

  Projection make_projection() {
    const Mlp& mlp = model.network.get_edge_mlp(0);
    return {make_random_matrix(node_count),
            2,
            {model.parameters.weight(mlp.first[1]), model.parameters.weight(mlp.first[2])},
            {make_random_matrix(node_count), make_random_matrix(node_count)},
            traits.path};
  }

  MlpWorkspace create_workspace() {
    if (traits.path != MlpPath::layers) return {};
    return {{make_random_matrix(edge_count), make_random_matrix(edge_count)},
            dense(make_random_matrix(ceil_div(edge_count, width), {}).row(0), edge_count, 1)};
  }

  double count_matmul_flops(int count, int rows) const { return 2.0 * count * rows * width * width; }

  Backend& backend;
  ModelWorkload model;
  FusedTraits traits;
  int width;
  int node_count;
  int edge_count;

 private:
  std::deque<Buffer<std::byte>> storage_;
};

PreparedCase prepare_gather(Operands& operands) {
  const kernels::Gather kernel{operands.make_random_matrix(operands.node_count, {}),
                               operands.model.graph.senders().segments,
                               Reduction::sum,
                               {operands.make_random_matrix(operands.edge_count, {})}};
  return {[&operands, kernel] { operands.backend.for_each(operands.edge_count, operands.width, kernel); }, 0,
          count_bytes({kernel.in, kernel.out.matrix})};
}

PreparedCase prepare_segment_sum(Operands& operands) {
  const kernels::SegmentSum kernel{operands.make_random_matrix(operands.edge_count, {}),
                                   operands.model.graph.receivers().segments,
                                   Reduction::sum,
                                   {operands.make_random_matrix(operands.node_count, {})}};
  return {[&operands, kernel] { operands.backend.for_each(operands.node_count, operands.width, kernel); },
          1.0 * operands.edge_count * operands.width, count_bytes({kernel.in, kernel.out.matrix})};
}

PreparedCase prepare_projection(Operands& operands) {
  const Projection op = operands.make_projection();
  return {[&operands, op] { operands.backend.project(op); }, operands.count_matmul_flops(2, operands.node_count),
          3 * count_bytes({op.source})};
}

PreparedCase prepare_projection_backward(Operands& operands) {
  const DeviceGraph& graph = operands.model.graph;
  const ProjectionBackward pass{operands.make_projection(),
                                operands.make_random_matrix(operands.edge_count),
                                {graph.senders().segments, graph.receivers().segments},
                                {operands.make_random_matrix(operands.node_count)}};
  const bool defers_weight_gradients = operands.traits.defers_weight_gradients;
  return {[&operands, pass] { operands.backend.project_backward(pass); },
          operands.count_matmul_flops(defers_weight_gradients ? 2 : 4, operands.node_count),
          count_bytes({pass.delta}) + (defers_weight_gradients ? 3 : 2) * count_bytes({pass.op.source})};
}

PreparedCase prepare_fused_forward(Operands& operands) {
  MlpForward pass{operands.make_edge_update(), operands.make_random_matrix(operands.edge_count),
                  operands.make_random_matrix(operands.node_count)};
  pass.workspace = operands.create_workspace();
  return {[&operands, pass] { operands.backend.mlp_forward(pass); },
          operands.count_matmul_flops(3, operands.edge_count),
          2 * count_bytes({pass.output}) + 3 * count_bytes({pass.summed})};
}

PreparedCase prepare_fused_backward(Operands& operands) {
  MlpBackward pass{operands.make_edge_update(),
                   operands.make_random_matrix(operands.edge_count),
                   operands.make_random_matrix(operands.node_count),
                   {Destination{operands.make_random_matrix(operands.edge_count)}},
                   {operands.make_random_matrix(operands.edge_count)}};
  const bool defers_weight_gradients = operands.traits.defers_weight_gradients;
  if (defers_weight_gradients) {
    pass.deltas = {pass.deltas[0], operands.make_random_matrix(operands.edge_count),
                   operands.make_random_matrix(operands.edge_count)};
    pass.hidden = {operands.make_random_matrix(operands.edge_count), operands.make_random_matrix(operands.edge_count)};
    pass.partial_gradients = operands.allocate_partial_gradients();
  } else {
    pass.op.saved = {
        {operands.make_random_matrix(operands.edge_count), operands.make_random_matrix(operands.edge_count)},
        operands.make_random_matrix(operands.edge_count),
        operands.make_random_matrix(ceil_div(operands.edge_count, operands.width), {})};
    pass.op.saved.inverse_std = dense(pass.op.saved.inverse_std.row(0), operands.edge_count, 1);
    pass.op.gathered = {};
    pass.workspace = operands.create_workspace();
  }
  // Number of the three layers whose weight gradient is deferred to another kernel.
  const int deferred_count =
      operands.traits.path == MlpPath::pipelined_tiles ? 1 : 3 * static_cast<int>(defers_weight_gradients);
  const int edge_matrix_count = defers_weight_gradients ? 2 + 2 * deferred_count : 7;
  return {[&operands, pass] { operands.backend.mlp_backward(pass); },
          operands.count_matmul_flops(6 - deferred_count, operands.edge_count),
          edge_matrix_count * count_bytes({pass.output_gradient}) +
              (defers_weight_gradients ? 3 : 1) * count_bytes({pass.summed_gradient})};
}

PreparedCase prepare_weight_gradient(Operands& operands) {
  const FusedMlp op = operands.make_edge_update();
  std::vector<GradientJob> jobs;
  for (const Weight& weight : {op.first[0], op.second, op.third}) {
    jobs.push_back({operands.make_random_matrix(operands.edge_count), operands.make_random_matrix(operands.edge_count),
                    weight.gradient, op.bias[jobs.size()].gradient});
  }
  return {[&operands, jobs] { operands.backend.accumulate_weight_gradients(jobs, {}); },
          operands.count_matmul_flops(3, operands.edge_count), 6 * count_bytes({jobs[0].input})};
}

PreparedCase prepare_csr_build(Operands& operands) {
  const kernels::IndexArrays arrays = operands.model.graph.sender_arrays();
  return {[&operands, arrays] {
            operands.backend.build_csr(arrays.targets, operands.edge_count, operands.node_count, arrays.offsets,
                                       arrays.order);
          },
          0, 4 * (2.0 * operands.edge_count + operands.node_count)};
}

/// Prepares one optimiser step on the gradients of a real training step.
PreparedCase prepare_optimiser(const CaseSetup& setup, bool uses_muon) {
  struct CaseState {
    ModelWorkload workload;
    Adam optimiser;
    Buffer<kernels::Pair<double>> loss;
    Program program;

    CaseState(const CaseSetup& setup, bool uses_muon)
        : workload(setup.backend, make_synthetic_graph(MeshKind::squares, 100, false), setup.width, setup.block_count),
          optimiser(workload.parameters, {.muon = uses_muon}),
          loss(Buffer<kernels::Pair<double>>::zeros(setup.backend, 1)),
          program(setup.backend) {}
  };
  const auto case_state = std::make_shared<CaseState>(setup, uses_muon);
  case_state->workload.make_training_step({}).run();
  // Wrapping the step in a Program enables CUDA graph replay, as in training.
  case_state->program.add({{}, {}, [&state = *case_state] { state.optimiser.step(state.loss.data()); }});
  const Matrix values = case_state->workload.parameters.all_values();
  return {[case_state] { case_state->program.run(); },
          16.0 * values.rows * values.cols + (uses_muon ? Muon::count_operations(case_state->workload.parameters) : 0),
          (uses_muon ? 11 : 8) * count_bytes({values})};
}

TimedCase make_kernel_case(const char* name, PreparedCase (*prepare)(Operands&)) {
  return {fmt::format("kernel/{}", name), [prepare](const CaseSetup& setup) {
            const auto operands = std::make_shared<Operands>(setup);
            PreparedCase prepared = prepare(*operands);
            prepared.run = [operands, run = prepared.run] { run(); };
            return prepared;
          }};
}

}  // namespace

std::vector<TimedCase> make_timed_cases(const Backend& backend, int width) {
  std::vector<TimedCase> cases{{"model/forward", prepare_model_forward},
                               {"model/train_step", prepare_model_train_step},
                               {"attention/forward", prepare_attention_forward},
                               {"attention/train_step", prepare_attention_train_step}};
  if (const auto traits = get_block_traits(backend, width)) {
    cases.insert(cases.end(), {make_kernel_case("fused_forward", prepare_fused_forward),
                               make_kernel_case("fused_backward", prepare_fused_backward),
                               make_kernel_case("projection", prepare_projection),
                               make_kernel_case("projection_backward", prepare_projection_backward)});
    if (traits->defers_weight_gradients) cases.push_back(make_kernel_case("weight_gradient", prepare_weight_gradient));
  }
  cases.insert(cases.end(), {make_kernel_case("gather", prepare_gather),
                             make_kernel_case("segment_sum", prepare_segment_sum),
                             make_kernel_case("csr_build", prepare_csr_build),
                             {"kernel/adam", [](const CaseSetup& setup) { return prepare_optimiser(setup, false); }},
                             {"kernel/muon", [](const CaseSetup& setup) { return prepare_optimiser(setup, true); }}});
  return cases;
}

Design make_random_design(const Model& model, size_t index) {
  if (!model.config.geometry) throw Error("the model has no shape family, so there is no design to roll out");
  Design design;
  for (const auto& [name, range] : model.config.geometry->parameters)
    design.emplace(name, std::lerp(range[0], range[1], double{sample_uniform(derive_key(index, design.size()))}));
  return design;
}

TimedCase make_rollout_case(const std::string& model_path, int copy_count) {
  const auto model = std::make_shared<const Model>(load_model(model_path));
  std::vector<SimulationCase> cases(copy_count);
  for (size_t index = 0; index < cases.size(); ++index)
    cases[index] = with_error_context(model_path,
                                      [&] { return make_case_from_design(*model, make_random_design(*model, index)); });
  return {"model/rollout", [model, cases](const CaseSetup& setup) {
            const auto predictor = std::make_shared<Predictor>(setup.backend, *model);
            return PreparedCase{[model, cases, predictor] {
              predictor->roll_out(cases, model->trained_step_count, [](size_t, int, std::span<const float>) {});
            }};
          }};
}

}  // namespace gnnengine::bench
