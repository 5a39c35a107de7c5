#include "model/network/passes.hpp"

namespace gnnengine {
namespace {

constexpr size_t kMaxLossTerms = 128;

void add_phase(Program& program, const char* phase, const std::function<void()>& work) {
  program.begin_phase(phase);
  if (work) program.add({{}, {}, work});
}

void add_all_reduce(Program& program, ProcessGroup* process_group, Matrix values) {
  if (process_group == nullptr || !values) return;
  program.add_uncaptured_step(
      [=] { process_group->all_reduce_sum(values.row(0), static_cast<size_t>(values.rows) * values.cols); });
}

Tensor record_plain_network(Tape& tape, const Network& network, const NetworkData& data) {
  Program& program = tape.program();
  const NetworkConfig& config = network.config();
  const GraphSchema schema{{{.senders = 0, .receivers = 1, .edge_features = 0}}};
  return network.record(tape,
                        {schema,
                         {data.graph.senders(), data.graph.receivers()},
                         {program.wrap_external(data.edge_inputs.data(), data.graph.edges(), config.edge_input_count)},
                         program.wrap_external(data.node_inputs.data(), data.graph.nodes(), config.node_input_count)});
}

}  // namespace

NetworkData::NetworkData(Backend& backend, const NetworkConfig& config, const DeviceGraph& device_graph)
    : graph(device_graph),
      node_inputs(backend, static_cast<size_t>(graph.nodes().capacity) * config.node_input_count),
      edge_inputs(backend, static_cast<size_t>(graph.edges().capacity) * config.edge_input_count),
      outputs(backend, static_cast<size_t>(graph.nodes().capacity) * config.output_count),
      loss_weights(backend, outputs.size()) {}

kernels::Pair<double>* Loss::allocate_term() {
  require(term_count_ < totals_.size(), "a loss has at most {} terms", totals_.size());
  return totals_.data() + term_count_++;
}

void Loss::add(Tensor values, Tensor weights, float loss_weight, Tensor target) {
  tape_.mean_squared_error(values, target, weights, allocate_term(), loss_weight);
}

void Loss::add_mean(Tensor values, Tensor weights) { tape_.weighted_mean(values, weights, allocate_term()); }

void Loss::backward() {
  // After this all-reduce each rank divides by the total weight of the global batch, so gradients need only be summed.
  if (process_group_ != nullptr) {
    tape_.program().add_uncaptured_step(
        [process_group = process_group_, totals = totals_.data(), term_count = term_count_] {
          process_group->all_reduce_sum(reinterpret_cast<double*>(totals), 2 * term_count);
        });
  }
  tape_.program().begin_phase("backward");
  tape_.backward();
}

ForwardPass::ForwardPass(Parameters& parameters, const std::function<void(Tape&)>& record, const PassOptions& options)
    : program_(parameters.backend()) {
  Tape tape(program_, parameters, {.fuse = options.fuse});
  add_phase(program_, "inputs", options.prologue);
  program_.begin_phase("forward");
  record(tape);
}

ForwardPass::ForwardPass(const Network& network, Parameters& parameters, const NetworkData& data,
                         const PassOptions& options)
    : ForwardPass(
          parameters,
          [&](Tape& tape) { tape.copy_out(record_plain_network(tape, network, data), data.outputs.data()); }, options) {
}

TrainingStep::TrainingStep(const Network& network, Parameters& parameters, Adam* adam, const NetworkData& data,
                           const PassOptions& options)
    : TrainingStep(
          parameters, adam,
          [&](Tape& tape, Loss& loss) {
            const auto wrap_node_buffer = [&](const Buffer<float>& values) {
              return tape.program().wrap_external(values.data(), data.graph.nodes(), network.config().output_count);
            };
            loss.add(record_plain_network(tape, network, data), wrap_node_buffer(data.loss_weights), 1,
                     wrap_node_buffer(data.outputs));
            loss.backward();
          },
          options) {}

TrainingStep::TrainingStep(Parameters& parameters, Adam* adam, const std::function<void(Tape&, Loss&)>& record,
                           const PassOptions& options)
    : loss_totals_(Buffer<kernels::Pair<double>>::zeros(parameters.backend(), kMaxLossTerms)) {
  Backend& backend = parameters.backend();
  // Builds the program with activation checkpointing for `checkpoint_count` MLPs. Returns the number of fused MLPs.
  const auto build_program = [&](int checkpoint_count) {
    program_ = std::make_unique<Program>(backend);
    Program& program = *program_;
    Tape tape(program, parameters, {options.fuse, checkpoint_count});
    add_phase(program, "inputs", options.prologue);
    program.begin_phase("forward");
    Loss loss(tape, loss_totals_, options.process_group);
    record(tape, loss);
    add_all_reduce(program, options.process_group, parameters.all_gradients());
    if (adam != nullptr) {
      add_phase(program, "adam", [adam, totals = loss_totals_.data()] { adam->prepare(totals); });
      add_all_reduce(program, options.process_group, adam->muon_updates());
      program.add({{}, {}, [adam] { adam->update(); }});
    }
    arena_bytes_ = program.plan();
    checkpointed_mlp_count_ = std::min(checkpoint_count, tape.fused_mlp_count());
    return tape.fused_mlp_count();
  };

  const size_t free_bytes = backend.get_available_bytes();
  const size_t budget = options.memory_budget > 0 ? options.memory_budget : free_bytes / 5 * 3;
  int sufficient_count = build_program(options.checkpoint_all_mlps ? std::numeric_limits<int>::max() : 0);
  if (arena_bytes_ > budget && !options.checkpoint_all_mlps) {
    // Binary search for the fewest checkpointed MLPs that meet the budget.
    for (int insufficient_count = 0; insufficient_count + 1 < sufficient_count;) {
      const int midpoint = (insufficient_count + sufficient_count) / 2;
      build_program(midpoint);
      (arena_bytes_ > budget ? insufficient_count : sufficient_count) = midpoint;
    }
    build_program(sufficient_count);
  }
  const size_t limit = options.memory_budget > 0 ? std::min(budget, free_bytes) : free_bytes;
  require(arena_bytes_ <= limit,
          "out of memory on {}: a training step needs {} MiB, and {} MiB are {}; lower training.batch, mesh.cells, "
          "model.width or model.blocks",
          backend.get_description(), arena_bytes_ >> 20, limit >> 20, limit < free_bytes ? "allowed" : "free");
}

}  // namespace gnnengine
