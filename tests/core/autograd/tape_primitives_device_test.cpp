// The tape's primitive operations and vector-Jacobian products, against values computed by hand.
#include <cmath>
#include <deque>
#include <numbers>

#include "tests/support/devices.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

/// A tape with a 2 x 3 weight and a bias, whose inputs and results are host vectors.
class TapeHarness {
 public:
  static constexpr Parameter kWeight{0};
  static constexpr Parameter kBias{1};

  explicit TapeHarness(Backend& backend)
      : parameters(backend, declare_parameters(),
                   {{"weight", {2, 3, {1, 2, 3, 4, 5, 6}}}, {"bias", {0, 3, {7, 8, 9}}}}),
        program(backend),
        tape(program, parameters) {}

  Tensor add_constant(const Extent& extent, const std::vector<float>& values) {
    return program.wrap_external(buffers_.emplace_back(program.backend(), values).data(), extent,
                                 static_cast<int>(values.size()) / extent.capacity);
  }
  Tensor add_input(const Extent& extent, const std::vector<float>& values) {
    const Tensor input = add_constant(extent, values);
    tape.differentiate(input, allocate_result(gradients_, input));
    return input;
  }
  /// Runs the vector-Jacobian product of `output`, and returns the values of `output`.
  std::vector<float> run(Tensor output, const std::vector<float>& cotangent) {
    tape.copy_out(output, allocate_result(outputs_, output));
    tape.backward(std::array{output}, std::array{add_constant(program.extent(output), cotangent)});
    program.run();
    return outputs_.at(output.id).to_vector();
  }
  std::vector<float> get_gradient(Tensor input) const { return gradients_.at(input.id).to_vector(); }

  Parameters parameters;
  Program program;
  Tape tape;

 private:
  static ParameterList declare_parameters() {
    ParameterList list;
    list.add({"weight", 2, 3});
    list.add({"bias", 0, 3});
    return list;
  }
  /// Fills the buffer with NaN, so that an entry that no step writes fails its comparison.
  float* allocate_result(std::map<int, Buffer<float>>& results, Tensor tensor) {
    const std::vector<float> values(static_cast<size_t>(program[tensor].rows) * program[tensor].cols, NAN);
    return (results[tensor.id] = Buffer<float>(program.backend(), values)).data();
  }

  std::deque<Buffer<float>> buffers_;
  std::map<int, Buffer<float>> outputs_;
  std::map<int, Buffer<float>> gradients_;
};

auto is_elementwise_near(const std::vector<float>& expected) {
  return testing::Pointwise(testing::FloatNear(1e-5F), expected);
}

TEST_P(DeviceTest, UnaryFunctionsMatchTabulatedValuesAndDerivatives) {
  struct Row {
    UnaryFunction function;
    float x;
    float value;
    float derivative;
  };
  constexpr float kLn2 = std::numbers::ln2_v<float>;
  const Extent rows(1);
  for (const Row& row :
       {Row{UnaryFunction::exp, kLn2, 2, 2}, Row{UnaryFunction::log, 2, kLn2, 0.5F},
        Row{UnaryFunction::sqrt, 4, 2, 0.25F}, Row{UnaryFunction::reciprocal, -2, -0.5F, -0.25F},
        Row{UnaryFunction::tanh, kLn2, 0.6F, 0.64F}, Row{UnaryFunction::sigmoid, 2 * kLn2, 0.8F, 0.16F},
        Row{UnaryFunction::sigmoid, -200, 0, 0}, Row{UnaryFunction::square, -3, 9, -6},
        Row{UnaryFunction::abs, -3, 3, -1}, Row{UnaryFunction::abs, 0, 0, 0}}) {
    SCOPED_TRACE(static_cast<int>(row.function));
    TapeHarness harness(backend());
    const Tensor x = harness.add_input(rows, {row.x});
    EXPECT_THAT(harness.run(harness.tape.apply(x, row.function), {1}), is_elementwise_near({row.value}));
    EXPECT_THAT(harness.get_gradient(x), is_elementwise_near({row.derivative}));
  }
}

TEST_P(DeviceTest, ZeroCotangentMasksAnInfiniteDerivative) {
  const Extent rows(2);
  TapeHarness harness(backend());
  const Tensor x = harness.add_input(rows, {4, 0});
  harness.run(harness.tape.apply(x, UnaryFunction::sqrt), {1, 0});
  EXPECT_THAT(harness.get_gradient(x), is_elementwise_near({0.25F, 0}));
}

TEST_P(DeviceTest, ClampHasZeroDerivativeOutsideItsBoundsAndPropagatesNan) {
  const Extent rows(5);
  TapeHarness harness(backend());
  const Tensor x = harness.add_input(rows, {-1, 0, 1, 3, NAN});
  EXPECT_THAT(harness.run(harness.tape.clamp(harness.tape.scale(x, 2, 1), 1, 4), {1, 2, 3, 4, 0}),
              testing::ElementsAre(1, 1, 3, 4, testing::IsNan()));
  EXPECT_THAT(harness.get_gradient(x), testing::ElementsAre(0, 4, 6, 0, 0));
}

TEST_P(DeviceTest, ColumnOperationsAndBroadcastsMatchHandComputedValues) {
  const Extent rows(2);
  TapeHarness harness(backend());
  Tape& tape = harness.tape;
  const Tensor x = harness.add_input(rows, {1, 2, 5, 4, 8, 4});
  // Each row (a, b, c) gives ((b - c) * c, b / a, c / a, a + b + c).
  const Tensor c = tape.slice_columns(x, 2, 1);
  const Tensor product = tape.multiply(tape.subtract(tape.slice_columns(x, 1, 1), c), c);
  const Tensor quotients = tape.divide(tape.slice_columns(x, 1, 2), tape.slice_columns(x, 0, 1));
  const Tensor mean = tape.column_sum(tape.concatenate({product, quotients, tape.row_sum(x)}), Reduction::mean);
  EXPECT_THAT(harness.run(mean, {2, 4, 6, 8}), is_elementwise_near({0.5F, 2, 3, 12}));
  EXPECT_THAT(harness.get_gradient(x), is_elementwise_near({-15, 11, -1, 2.25F, 8.5F, 4.75F}));
}

TEST_P(DeviceTest, SegmentMaxHandlesTiesAndEmptySegments) {
  const DeviceGraph graph(backend(), Graph{3, {2, 0, 2, 2}, {0, 0, 0, 0}});
  TapeHarness harness(backend());
  const Tensor x = harness.add_input(graph.edges(), {-2, -7, -5, -2});
  EXPECT_THAT(harness.run(harness.tape.segment_max(x, graph.senders()), {1, 2, 6}), testing::ElementsAre(-7, 0, -2));
  EXPECT_THAT(harness.get_gradient(x), testing::ElementsAre(3, 1, 0, 3));
}

TEST_P(DeviceTest, SegmentSoftmaxIsStableForLargeLogits) {
  // Segment 1 is empty. The exponential of every logit overflows or underflows.
  const DeviceGraph graph(backend(), Graph{3, {0, 0, 0, 0, 0}, {0, 0, 2, 2, 2}});
  TapeHarness harness(backend());
  const Tensor x = harness.add_input(graph.edges(), {1000, 1001, -1000, -1000, -INFINITY});
  EXPECT_THAT(harness.run(harness.tape.segment_softmax(x, graph.receivers()), {1, 0, 0, 4, 1}),
              is_elementwise_near({0.268941F, 0.731059F, 0.5F, 0.5F, 0}));
  EXPECT_THAT(harness.get_gradient(x), is_elementwise_near({0.196612F, -0.196612F, -1, 1, 0}));
}

TEST_P(DeviceTest, SegmentOperationsIsolatePaddingRows) {
  // As in a batch, the padding rows (2 and 3) map to a padding segment (1).
  const DeviceGraph graph(backend(), Graph{2, {0, 0, 1, 1}, {0, 0, 1, 1}});
  TapeHarness harness(backend());
  const Tensor x = harness.add_input(graph.edges(), {0, std::log(3.0F), 1, NAN});
  const Tensor softmax = harness.tape.segment_softmax(x, graph.receivers());
  EXPECT_THAT(harness.run(harness.tape.segment_max(softmax, graph.receivers()), {1, 0}),
              testing::ElementsAre(testing::FloatNear(0.75F, 1e-5F), testing::IsNan()));
  std::vector<float> gradient = harness.get_gradient(x);
  gradient.resize(2);
  EXPECT_THAT(gradient, is_elementwise_near({-0.1875F, 0.1875F}));
}

TEST_P(DeviceTest, LinearAndMeanUseOnlyTheCurrentRowsOfAnExtent) {
  Extent rows(3);
  rows.rows = 2;
  TapeHarness harness(backend());
  // All values are exact in bf16.
  const Tensor x = harness.add_input(rows, {1, 2, 3, -4, NAN, NAN});
  const Tensor y = harness.tape.linear(x, TapeHarness::kWeight, TapeHarness::kBias);
  EXPECT_THAT(harness.run(harness.tape.column_sum(y, Reduction::mean), {2, 0, 4}), testing::ElementsAre(5, 7, 9));
  EXPECT_THAT(harness.get_gradient(x), testing::ElementsAre(7, 16, 7, 16));
  EXPECT_THAT(harness.parameters.gradients().at("weight").values, testing::ElementsAre(4, 0, 8, -2, 0, -4));
  EXPECT_THAT(harness.parameters.gradients().at("bias").values, testing::ElementsAre(2, 0, 4));
}

TEST_P(DeviceTest, VectorJacobianProductSumsItsOutputsAndIgnoresTheLoss) {
  const Extent rows(2);
  TapeHarness harness(backend());
  const Tensor x = harness.add_input(rows, {1, 2});
  const Tensor unused = harness.add_input(rows, {3, 4});
  const Tensor square = harness.tape.multiply(x, x);
  const Tensor cotangent = harness.add_constant(rows, {10, 100});
  const Buffer<kernels::Pair<double>> totals(backend(), 1);
  harness.tape.mean_squared_error(unused, {}, cotangent, totals.data());
  harness.tape.backward(std::array{square, x}, std::array{cotangent, square});
  harness.program.run();
  EXPECT_THAT(harness.get_gradient(x), testing::ElementsAre(21, 404));
  EXPECT_THAT(harness.get_gradient(unused), testing::ElementsAre(0, 0));
}

/// Records 2 * x with a straight-through backward rule.
Tensor record_straight_through(Tape& tape, Tensor x) {
  const Tensor out = tape.program().create_temporary_like(x);
  tape.add_elementwise_step({x}, out, [=](const Program& p) { return kernels::Add{p[x], p[x], p[out]}; });
  tape.on_backward(
      out, [x, &tape](Tensor gradient) { tape.copy(gradient, tape.get_gradient_target(x)); },
      Tape::Derivative::surrogate);
  return out;
}

TEST_P(DeviceTest, TrainingUsesSurrogateRules) {
  const Extent rows(1);
  TapeHarness harness(backend());
  const Tensor x = harness.add_input(rows, {3});
  const Buffer<kernels::Pair<double>> totals(backend(), 1);
  harness.tape.mean_squared_error(record_straight_through(harness.tape, x), {}, harness.add_constant(rows, {1}),
                                  totals.data());
  harness.tape.backward();
  harness.program.run();
  EXPECT_THAT(harness.get_gradient(x), testing::ElementsAre(12));
}

TEST_P(DeviceTest, VectorJacobianProductRejectsOnlyTheSurrogateRulesThatItReaches) {
  const Extent rows(1);
  const auto capture_backward_error = [&](bool reaches_surrogate) {
    TapeHarness harness(backend());
    const Tensor x = harness.add_input(rows, {3});
    const Tensor estimate = record_straight_through(harness.tape, x);
    return capture_error_message([&] { harness.run(harness.tape.scale(reaches_surrogate ? estimate : x, 2), {1}); });
  };
  EXPECT_EQ(capture_backward_error(false), "");
  EXPECT_THAT(capture_backward_error(true), testing::HasSubstr("surrogate"));
}

TEST_P(DeviceTest, PrimitivesRejectInvalidOperands) {
  const DeviceGraph graph(backend(), Graph{1, {0}, {0}});
  TapeHarness harness(backend());
  Tape& tape = harness.tape;
  const Tensor two_cols = harness.add_input(graph.nodes(), {1, 2});
  const Tensor three_cols = harness.add_input(graph.nodes(), {1, 2, 3});
  const Tensor constant = harness.add_constant(graph.edges(), {1});
  const auto expect_error = [](const char* expected, const std::function<void()>& record) {
    EXPECT_THAT(capture_error_message(record), testing::HasSubstr(expected));
  };
  expect_error("1 x 2 and 1 x 3", [&] { tape.multiply(two_cols, three_cols); });
  expect_error("divide: extent", [&] { tape.divide(two_cols, constant); });
  expect_error("first = 1 and count = 2", [&] { tape.slice_columns(two_cols, 1, 2); });
  expect_error("parts[1]", [&] { tape.concatenate({two_cols, constant}); });
  expect_error("min (2)", [&] { tape.clamp(two_cols, 2, 1); });
  expect_error("segment_softmax: index.rows", [&] { tape.segment_softmax(two_cols, graph.receivers()); });
  expect_error("linear: shape mismatch", [&] { tape.linear(three_cols, TapeHarness::kWeight); });
  expect_error("1 outputs do not match 0", [&] { tape.backward(std::array{two_cols}, {}); });
  expect_error("not differentiable", [&] { tape.backward(std::array{constant}, std::array{constant}); });
  expect_error("backward: extent or shape", [&] { tape.backward(std::array{two_cols}, std::array{three_cols}); });
}

}  // namespace
}  // namespace gnnengine::test
