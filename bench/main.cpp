#include <benchmark/benchmark.h>
#include <sys/resource.h>

#include <algorithm>

#include "bench/cases/timed_cases.hpp"
#include "bench/host_cases.hpp"
#include "bench/verify/checks.hpp"
#include "bench/verify/workload.hpp"
#include "tools/cli/command.hpp"

namespace gnnengine::bench {
namespace {

struct Arguments {
  std::string graph_path;
  std::string model_path;
  std::vector<int> node_counts{10'000};
  std::string mesh_kind = "squares";
  bool shuffle = false;
  std::vector<int> widths{128};
  int block_count = 15;
  int copy_count = 1;
  PassOptions training_options;
  bool verify = false;
  std::vector<std::string> parity_files;
  DeviceRequest device;
};

void run_checks(Backend& backend, const std::vector<std::string>& parity_files) {
  const std::vector<verify::ParityFile> files(parity_files.begin(), parity_files.end());
  int failure_count = 0;
  const auto report_result = [&](const verify::CheckResult& result, const std::string& suffix = {}) {
    throw_if_interrupted();
    failure_count += result.passes() ? 0 : 1;
    fmt::print("{}{}\n", result.to_string(), suffix);
  };
  std::vector<verify::OpCase> cases = verify::make_primitive_cases();
  for (const int width : {32, 48, 64, 96, 128, 256, 512}) {
    std::ranges::move(verify::make_mlp_cases(width), std::back_inserter(cases));
  }
  for (const int width : {64, 128})
    std::ranges::move(verify::make_block_update_cases(width), std::back_inserter(cases));
  std::ranges::move(verify::make_wide_operand_cases(), std::back_inserter(cases));
  for (const verify::OpCase& op : cases) {
    std::vector<verify::CheckResult> check_results;
    std::vector<verify::NamedGraph> graphs = verify::make_edge_case_graphs(0);
    // Skip the largest graphs at these widths, where the scalar reference would dominate the run time.
    if (op.mlp_width >= 256) graphs.pop_back();
    if (op.mlp_width >= 512) graphs.pop_back();
    for (const verify::NamedGraph& graph : graphs) {
      std::ranges::move(verify::check_case(backend, op, graph, 0), std::back_inserter(check_results));
    }
    report_result(std::ranges::max(check_results, {},
                                   [](const verify::CheckResult& result) { return result.error / result.bound; }));
  }
  for (const int width : {32, 64, 128})
    report_result(verify::check_repeatability(backend, backend.get_properties().is_gpu() ? 50'000 : 2000, width));
  for (const int width : {256, 512})
    report_result(verify::check_repeatability(backend, backend.get_properties().is_gpu() ? 10'000 : 200, width));
  for (const verify::CheckResult& result : verify::check_muon(backend)) report_result(result);
  for (size_t index = 0; index < files.size(); ++index) {
    const auto check_results =
        with_error_context(parity_files[index], [&] { return verify::check_parity(backend, files[index]); });
    for (const verify::CheckResult& result : check_results) report_result(result, " in " + parity_files[index]);
  }
  require(failure_count == 0, "{} checks failed on {}", failure_count, backend.get_description());
}

struct PeakThroughput {
  double flops_per_second = 0;
  double bytes_per_second = 0;
};

PeakThroughput measure_peak_throughput(Backend& backend) {
  // Larger than the caches, but small enough not to determine the process's peak memory.
  const size_t bytes =
      std::min(size_t{backend.get_properties().is_gpu() ? 512U : 96U} << 20, backend.get_available_bytes() / 4);
  const auto source = Buffer<std::byte>::zeros(backend, bytes);
  const auto destination = Buffer<std::byte>::zeros(backend, bytes);
  PeakThroughput peak;
  for (int iteration = 0; iteration < 20; ++iteration) {
    double flop_count = 0;
    const double seconds = backend.measure_seconds([&] { flop_count = backend.run_peak_flops_kernel(); });
    peak.flops_per_second = std::max(peak.flops_per_second, flop_count / seconds);
    const double copy_seconds =
        backend.measure_seconds([&] { backend.copy(destination.data(), source.data(), bytes); });
    peak.bytes_per_second = std::max(peak.bytes_per_second, 2.0 * static_cast<double>(bytes) / copy_seconds);
  }
  return peak;
}

/// Registers and times cases. Google Benchmark calls a case several times, so the last prepared case is cached.
class BenchmarkRunner {
 public:
  BenchmarkRunner(Backend& backend, const Arguments& arguments)
      : backend_(backend), arguments_(arguments), peak_throughput_(measure_peak_throughput(backend)) {
    benchmark::AddCustomContext("device", backend.get_description());
    benchmark::AddCustomContext("ceiling_gflops", fmt::format("{:.1f}", peak_throughput_.flops_per_second / 1e9));
    benchmark::AddCustomContext("ceiling_gbs", fmt::format("{:.1f}", peak_throughput_.bytes_per_second / 1e9));
  }

  void register_case(const std::string& name, const TimedCase& timed_case, const Graph& graph, int width) {
    auto* entry = benchmark::RegisterBenchmark(name.c_str(), [=, this, &graph](benchmark::State& state) {
      throw_if_interrupted();
      try {
        if (name != prepared_name_)
          prepare_case(name, timed_case, {backend_, graph, width, arguments_.block_count, arguments_.training_options});
        measure_case(state, graph);
      } catch (const Error& error) {
        error_message_ = fmt::format("{}: {}", name, error.what());
        state.SkipWithError(error.what());
      }
    });
    entry->Unit(benchmark::kMillisecond);
    if (backend_.get_properties().is_gpu()) entry->UseManualTime();
  }

  /// A case that does not fit on the device is reported in its row. Throws only if no case ran.
  void run() {
    require(benchmark::RunSpecifiedBenchmarks() > 0, "no case matches --benchmark_filter");
    require(has_measurement_ || error_message_.empty(), "{}", error_message_);
  }

 private:
  void prepare_case(const std::string& name, const TimedCase& timed_case, const CaseSetup& setup) {
    prepared_ = {};
    prepared_name_.clear();
    initial_available_bytes_ = backend_.get_available_bytes();
    prepared_ = timed_case.prepare(setup);
    // Warm-up: the first run allocates, and on a GPU the second captures the CUDA graph.
    for (int iteration = backend_.get_properties().is_gpu() ? 3 : 1; iteration > 0; --iteration) prepared_.run();
    backend_.wait();
    prepared_name_ = name;
  }

  void measure_case(benchmark::State& state, const Graph& graph) {
    // On a GPU, many calls are enqueued between two timing events, so that the host can run ahead of the device.
    const int call_count = backend_.get_properties().is_gpu() ? 20 : 1;
    double seconds = 0;
    while (state.KeepRunningBatch(call_count)) {
      const double elapsed_seconds = backend_.measure_seconds([&] {
        for (int call = 0; call < call_count; ++call) prepared_.run();
      });
      state.SetIterationTime(elapsed_seconds);
      seconds += elapsed_seconds;
    }
    has_measurement_ = true;
    if (graph.nodes == 0) return;
    seconds /= static_cast<double>(state.iterations());
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    const size_t peak_bytes = backend_.get_properties().is_gpu()
                                  ? initial_available_bytes_ - backend_.get_available_bytes()
                                  : static_cast<size_t>(usage.ru_maxrss) << 10;
    state.counters = {{"GFLOP/s", prepared_.flop_count / seconds / 1e9},
                      {"%flops", 100 * prepared_.flop_count / seconds / peak_throughput_.flops_per_second},
                      {"GB/s", prepared_.byte_count / seconds / 1e9},
                      {"%bandwidth", 100 * prepared_.byte_count / seconds / peak_throughput_.bytes_per_second},
                      {"ns/edge", 1e9 * seconds / std::max(graph.edges(), 1)},
                      {"peak_mib", static_cast<double>(peak_bytes >> 20)}};
  }

  Backend& backend_;
  const Arguments& arguments_;
  PeakThroughput peak_throughput_;
  PreparedCase prepared_;
  std::string prepared_name_;
  size_t initial_available_bytes_ = 0;
  bool has_measurement_ = false;
  std::string error_message_;
};

void time_rollouts(Backend& backend, const Arguments& arguments) {
  const TimedCase timed_case = make_rollout_case(arguments.model_path, arguments.copy_count);
  const Graph empty_graph;
  BenchmarkRunner runner(backend, arguments);
  runner.register_case(timed_case.name, timed_case, empty_graph, 0);
  register_host_cases(arguments.model_path, arguments.device.thread_count);
  runner.run();
}

void run_benchmarks(Backend& backend, const Arguments& arguments) {
  const std::map<std::string, MeshKind> mesh_kinds{
      {"squares", MeshKind::squares}, {"triangles", MeshKind::triangles}, {"hubs", MeshKind::hubs}};
  std::vector<Graph> graphs;
  for (const int node_count : arguments.node_counts) {
    const Graph single_graph = arguments.graph_path.empty() ? make_synthetic_graph(mesh_kinds.at(arguments.mesh_kind),
                                                                                   node_count, arguments.shuffle)
                                                            : read_graph(arguments.graph_path);
    graphs.push_back(make_disjoint_copies(single_graph, arguments.copy_count));
  }
  BenchmarkRunner runner(backend, arguments);
  const bool is_sweep = graphs.size() * arguments.widths.size() > 1;
  for (const Graph& graph : graphs) {
    for (const int width : arguments.widths) {
      const std::string suffix = is_sweep ? fmt::format("/nodes:{}/width:{}", graph.nodes, width) : "";
      for (const TimedCase& timed_case : make_timed_cases(backend, width))
        runner.register_case(timed_case.name + suffix, timed_case, graph, width);
    }
  }
  runner.run();
}

void run_bench(const Arguments& arguments, std::vector<std::string> benchmark_flags) {
  benchmark_flags.insert(benchmark_flags.begin(), "gnnengine-bench");
  std::vector<char*> argv(benchmark_flags.size());
  std::ranges::transform(benchmark_flags, argv.begin(), [](std::string& flag) { return flag.data(); });
  int argc = static_cast<int>(argv.size());
  benchmark::Initialize(&argc, argv.data());
  if (argc > 1) throw Error("unknown argument {} (see --help)", argv[1]);
  require(arguments.verify || arguments.parity_files.empty(),
          "parity files require --verify; pass a graph file with --graph");
  const std::unique_ptr<Backend> backend = open_and_log_device(arguments.device, make_device_callbacks());
  if (arguments.verify) return run_checks(*backend, arguments.parity_files);
  (arguments.model_path.empty() ? run_benchmarks : time_rollouts)(*backend, arguments);
}

std::function<void()> define_options(CLI::App& app, Arguments& arguments) {
  auto* graph_option =
      app.add_option("--graph", arguments.graph_path, "An HDF5 file with senders, receivers and the attribute nodes");
  app.add_option("--model", arguments.model_path, "Time rollouts of this model file instead of a graph")
      ->excludes(graph_option);
  app.add_option("--nodes", arguments.node_counts, "Node counts of the synthetic graphs, comma-separated")
      ->delimiter(',')
      ->check(CLI::Range(4, 100'000'000))
      ->excludes(graph_option)
      ->capture_default_str();
  app.add_option("--mesh", arguments.mesh_kind, "Connectivity of the synthetic graph")
      ->check(CLI::IsMember({"squares", "triangles", "hubs"}))
      ->excludes(graph_option)
      ->capture_default_str();
  app.add_flag("--shuffle", arguments.shuffle, "Shuffle the synthetic graph's nodes before the Z-order sort")
      ->excludes(graph_option);
  app.add_option("--width", arguments.widths, "Latent widths, comma-separated")
      ->delimiter(',')
      ->check(CLI::Range(2, 1024))
      ->capture_default_str();
  app.add_option("--blocks", arguments.block_count, "Number of message-passing blocks")
      ->check(CLI::Range(1, 100))
      ->capture_default_str();
  app.add_option("--copies", arguments.copy_count, "Number of graphs in a batch")
      ->check(CLI::Range(1, 1024))
      ->capture_default_str();
  app.add_flag("--recompute", arguments.training_options.checkpoint_all_mlps,
               "Use activation checkpointing for all MLPs, regardless of free memory");
  app.add_option("--memory", arguments.training_options.memory_budget,
                 "Memory budget for activation checkpointing, such as 800MiB")
      ->transform(CLI::AsSizeValue(false))
      ->option_text("SIZE");
  app.add_option("--tile-rows", arguments.device.tile_rows,
                 "Rows per tile of the GPU forward kernel (default: chosen by size)")
      ->check(CLI::IsMember({16, 32}));

  app.add_flag("--verify", arguments.verify, "Check the device against the reference instead of timing it");
  app.add_option("PARITY", arguments.parity_files, "HDF5 files with PhysicsNeMo reference results, for --verify");
  add_device_flags(app, arguments.device);
  app.allow_extras();
  return [&] { run_bench(arguments, app.remaining()); };
}

}  // namespace
}  // namespace gnnengine::bench

int main(int argc, char** argv) {
  gnnengine::bench::Arguments arguments;
  return gnnengine::run_command(
      argc, argv, "gnnengine-bench",
      "Times the model and its kernels, or checks a device. Also accepts Google Benchmark's flags.",
      "gnnengine-bench --graph bench/nozzle-10k.h5 --width 128 --benchmark_filter=model",
      [&](CLI::App& app) { return gnnengine::bench::define_options(app, arguments); });
}
