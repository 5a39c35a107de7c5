// Partitions the fused passes among threads.
#include "core/cpu/cpu_backend.hpp"

namespace gnnengine {
namespace {

class PanelWeights final : public PackedWeights {
 public:
  PanelWeights(Backend& backend, const cpu::SimdKernels& simd, int thread_count, Matrix values,
               std::span<const WeightMatrixLayout> matrices)
      : simd_(simd), thread_count_(thread_count), values_(values), matrices_(matrices.begin(), matrices.end()) {
    size_t size = 0;
    for (const WeightMatrixLayout& matrix : matrices) {
      offsets_.push_back(size);
      size += cpu::get_packed_float_count(matrix.rows, matrix.cols);
    }
    packed_values_ = Buffer<float>(backend, size);
  }

  const void* packed_data(size_t matrix) const override { return packed_values_.data() + offsets_[matrix]; }

  void refresh() override {
    cpu::StaticPartition(static_cast<int>(matrices_.size()), 1, thread_count_)
        .run([&](int /*part*/, int begin, int end) {
          for (int index = begin; index < end; ++index) {
            const WeightMatrixLayout& matrix = matrices_[index];
            simd_.pack(values_.row(0) + matrix.offset, matrix.rows, matrix.cols,
                       packed_values_.data() + offsets_[index]);
          }
        });
  }

  void update(const kernels::AdamUpdate& step) override {
    if (step.is_skipped()) return;
    cpu::StaticPartition(values_.rows, 1, thread_count_).run([&](int /*part*/, int begin, int end) {
      // Local copies tell the compiler that the stores do not alias `state` or `step`.
      const kernels::AdamState state = *step.state;
      kernels::AdamUpdate local_step = step;
      local_step.state = &state;
      for (int row = begin; row < end; ++row) {
#pragma omp simd
        for (int col = 0; col < local_step.values.cols; ++col) local_step.apply(row, col);
      }
    });
    refresh();
  }

 private:
  cpu::SimdKernels simd_;
  int thread_count_;
  Matrix values_;
  std::vector<WeightMatrixLayout> matrices_;
  std::vector<size_t> offsets_;
  Buffer<float> packed_values_;
};

/// Calls visit(gradient, rows, cols) with a reference to each parameter gradient's pointer.
template <class Visit>
void visit_gradients(ProjectionBackward& pass, const Visit& visit) {
  for (Weight& weight : std::span(pass.op.weights).first(pass.op.count)) {
    visit(weight.gradient, weight.rows, weight.cols);
  }
}

template <class Visit>
void visit_gradients(MlpBackward& pass, const Visit& visit) {
  FusedMlp& op = pass.op;
  for (Weight& weight : std::span(op.first).first(op.input_count)) visit(weight.gradient, weight.rows, weight.cols);
  for (Weight* weight : {&op.second, &op.third}) visit(weight->gradient, weight->rows, weight->cols);
  for (int layer = 0; layer < 3; ++layer) visit(op.bias[layer].gradient, 1, layer < 2 ? op.width() : op.third.cols);
  if (!op.has_norm()) return;
  for (WeightVector* vector : {&op.gain, &op.shift}) visit(vector->gradient, 1, op.third.cols);
}

int get_max_layer_width(const FusedMlp& op) { return std::max(op.width(), op.third.cols); }

}  // namespace

std::optional<FusedTraits> CpuBackend::get_fused_traits(const MlpShape& /*shape*/) const {
  return FusedTraits{.layout = {Type::f32, cpu::kColumnMultiple}};
}

std::unique_ptr<PackedWeights> CpuBackend::pack(Matrix values, std::span<const WeightMatrixLayout> matrices) {
  return std::make_unique<PanelWeights>(*this, simd_, thread_count_, values, matrices);
}

void CpuBackend::reserve_scratch(int part_count, size_t float_count) {
  for (Buffer<float>& scratch : std::span(scratch_).first(part_count)) {
    if (scratch.size() < float_count) scratch = Buffer<float>(*this, float_count);
  }
}

void CpuBackend::project(const Projection& op) {
  partition_tiles(op.source.rows).run([&](int /*part*/, int begin, int end) {
    simd_.project(op, {begin, end, nullptr});
  });
}

void CpuBackend::mlp_forward(const MlpForward& pass) {
  const cpu::StaticPartition partition = partition_tiles(pass.op.rows);
  reserve_scratch(partition.part_count, cpu::get_scratch_float_count(get_max_layer_width(pass.op)));
  partition.run([&](int part, int begin, int end) {
    if (pass.summed) {  // Each segment belongs to one thread, so no sum is shared.
      begin = part == 0 ? 0 : pass.op.segments.row_to_segment[begin];
      end = part + 1 == partition.part_count ? pass.summed.rows : pass.op.segments.row_to_segment[end];
    }
    simd_.mlp_forward(pass, {begin, end, scratch_[part].data()});
  });
}

/// Each part accumulates private weight gradients, which are then reduced in a fixed order.
template <class Pass>
void CpuBackend::run_backward(const Pass& pass, int rows, int max_cols,
                              void (*kernel)(const Pass&, const cpu::WorkRange&)) {
  Pass shared_pass = pass;
  const size_t tile_float_count = cpu::get_scratch_float_count(max_cols);
  size_t float_count = tile_float_count;
  visit_gradients(shared_pass,
                  [&](float*, size_t gradient_rows, int cols) { float_count += gradient_rows * cpu::pad_cols(cols); });
  const cpu::StaticPartition partition = partition_tiles(rows);
  reserve_scratch(partition.part_count, float_count);

  partition.run([&](int part, int begin, int end) {
    float* next = scratch_[part].data() + tile_float_count;
    std::fill(next, scratch_[part].data() + float_count, 0.0F);
    Pass local_pass = pass;
    visit_gradients(local_pass, [&](float*& gradient, size_t gradient_rows, int cols) {
      gradient = std::exchange(next, next + gradient_rows * cpu::pad_cols(cols));
    });
    kernel(local_pass, {begin, end, scratch_[part].data()});
  });

  partition.run([&](int part, int /*begin*/, int /*end*/) {
    size_t offset = tile_float_count;
    visit_gradients(shared_pass, [&](float* gradient, size_t gradient_rows, int cols) {
      for (size_t row = gradient_rows * part / partition.part_count;
           row < gradient_rows * (part + 1) / partition.part_count; ++row) {
        for (int source_part = 0; source_part < partition.part_count; ++source_part) {
          const float* partial = scratch_[source_part].data() + offset + row * cpu::pad_cols(cols);
          for (int col = 0; col < cols; ++col) gradient[row * cols + col] += partial[col];
        }
      }
      offset += gradient_rows * cpu::pad_cols(cols);
    });
  });
}

void CpuBackend::project_backward(const ProjectionBackward& pass) {
  run_backward(pass, pass.op.source.rows, pass.delta.cols, simd_.project_backward);
}

void CpuBackend::mlp_backward(const MlpBackward& pass) {
  run_backward(pass, pass.op.rows, get_max_layer_width(pass.op), simd_.mlp_backward);
}

/// One thread runs the entire sequence for a batch item, while its operands are in cache.
void CpuBackend::multiply_batched(std::span<const ProductSequence> sequences) {
  for (const ProductSequence& sequence : sequences) {
    const cpu::StaticPartition partition(sequence.batch_size, 1, thread_count_);
    for (const BatchedProduct& product : sequence.products) {
      reserve_scratch(partition.part_count, static_cast<size_t>(product.b.rows) * product.b.cols);
    }
    partition.run([&](int part, int begin, int end) {
      for (int item = begin; item < end; ++item) {
        for (const BatchedProduct& product : sequence.products) {
          simd_.multiply_batch_item(product, item, scratch_[part].data());
        }
      }
    });
  }
}

/// The used slots may be consecutive, so the threads take them in turn.
void CpuBackend::multiply_chunks(const SegmentProduct& product) {
  const int slot_count = product.rows.get_slot_count();
  const cpu::StaticPartition partition(slot_count, 1, thread_count_);
  reserve_scratch(partition.part_count, static_cast<size_t>(product.a.cols) * product.out.matrix.stride);
  partition.run([&](int part, int /*begin*/, int /*end*/) {
    for (int slot = 0; slot < slot_count; ++slot) {
      const ChunkProduct chunk = product.get_chunk(slot);
      if (chunk.out.matrix.rows == 0) continue;
      // The other kernels give this thread the same range of rows, so the chunk is in its cache.
      const ptrdiff_t middle_row = (chunk.a.row(0) - product.a.row(0)) / product.a.stride + chunk.a.rows / 2;
      if (middle_row * partition.part_count / product.a.rows == part)
        simd_.multiply_chunk(chunk, scratch_[part].data());
    }
  });
}

void CpuBackend::apply_softmax(const RowSoftmax& op) {
  partition_tiles(op.x.rows).run(
      [&](int /*part*/, int begin, int end) { simd_.apply_softmax(op, {begin, end, nullptr}); });
}

void CpuBackend::accumulate_weight_gradients(std::span<const GradientJob> /*jobs*/,
                                             std::span<const PartialGradients> /*partials*/) {
  throw Error("the CPU backend does not support deferred weight gradients");
}

}  // namespace gnnengine
