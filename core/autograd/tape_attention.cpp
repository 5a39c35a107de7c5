// The softmax and the segment products of attention. Without TapeOptions::fuse, they run as their definitions.
#include "core/autograd/tape.hpp"

namespace gnnengine {
namespace {

using ProductKind = SegmentProduct::Kind;

constexpr Layout kPaddedF32{Type::f32, 16};

Layout get_padded_layout(Type type) { return type == Type::f32 ? kPaddedF32 : Layout{Type::bf16, 32}; }

}  // namespace

Tensor Tape::pad_rows(Tensor x) { return convert(x, get_padded_layout(program_[x].type)); }

int Tape::count_segments(Tensor x, const RowGrouping& grouping) const {
  if (!grouping.index) {
    const int capacity = program_.extent(x).capacity;
    require(grouping.uniform_size > 0 && capacity % grouping.uniform_size == 0,
            "segment product: uniform_size = {} does not divide the {} rows", grouping.uniform_size, capacity);
    return capacity / grouping.uniform_size;
  }
  check_index_rows("segment product", x, *grouping.index);
  require(grouping.index->segments.order == nullptr, "segment product: the index map is not sorted");
  return grouping.index->targets->capacity;
}

void Tape::add_softmax_step(Tensor x, Tensor gradient, GradientTarget out) {
  if (!out.tensor) return;
  program_.add({{x, gradient}, {out.tensor}, [=, &p = program_, is_fused = options_.fuse] {
                  const RowSoftmax op{p[x], p[gradient], out.resolve(p)};
                  is_fused ? p.backend().apply_softmax(op) : p.backend().for_each(op.x.rows, 1, op);
                }});
}

Tensor Tape::row_softmax(Tensor x) {
  x = pad_rows(x);
  const Tensor out = program_.create_temporary_like(x);
  add_softmax_step(x, {}, {out});
  on_backward(out, [=, this](Tensor gradient) { add_softmax_step(out, gradient, get_gradient_target(x)); });
  return out;
}

void Tape::add_segment_product_step(ProductKind kind, Tensor a, Tensor b, const RowGrouping& grouping,
                                    GradientTarget out, Tensor addend) {
  if (!out.tensor) return;
  const int block_rows = cols(kind == ProductKind::transposed_block ? out.tensor : a);
  const int segment_capacity = count_segments(a, grouping);
  const bool is_fused = options_.fuse;
  Tensor partials;
  if (is_fused && kind == ProductKind::outer) {
    const RowSegments capacity{.segment_count = segment_capacity, .row_count = program_.extent(a).capacity};
    partials = program_.create_temporary(program_.get_fixed_extent(capacity.get_slot_count() * block_rows),
                                         program_[out.tensor].stride);
  }
  program_.add({{a, b, addend}, {out.tensor, partials}, [=, &p = program_] {
                  const std::optional<IndexMap>& index = grouping.index;
                  const RowSegments rows{index ? index->segments : Segments{}, grouping.uniform_size,
                                         index ? index->targets->rows : segment_capacity, p[a].rows};
                  const SegmentProduct product{kind, rows,           block_rows,  p[a],
                                               p[b], out.resolve(p), p[partials], p[addend]};
                  const Matrix result = product.out.matrix;
                  if (!is_fused) return p.backend().for_each(result.rows, result.stride, product);
                  p.backend().multiply_chunks(product);
                  if (partials) p.backend().for_each(result.rows, result.stride, kernels::SumChunks{product});
                }});
}

Tensor Tape::sum_outer_products(Tensor a, Tensor b, const RowGrouping& grouping) {
  require(&program_.extent(a) == &program_.extent(b),
          "sum_outer_products: extent mismatch: a has {} rows, and b has {}", program_[a].rows, program_[b].rows);
  a = pad_rows(a);
  // The kernels read a single column in any layout, but write only padded rows.
  if (cols(b) > 1 || is_differentiable(b)) b = pad_rows(b);
  const Tensor out =
      program_.create_temporary(program_.get_fixed_extent(count_segments(a, grouping) * cols(a)), cols(b), kPaddedF32);
  add_segment_product_step(ProductKind::outer, a, b, grouping, {out});
  on_backward(out, [=, this](Tensor gradient) {
    add_segment_product_step(ProductKind::transposed_block, b, gradient, grouping, get_gradient_target(a));
    add_segment_product_step(ProductKind::block, a, gradient, grouping, get_gradient_target(b));
  });
  return out;
}

Tensor Tape::multiply_blocks(Tensor x, Tensor blocks, const RowGrouping& grouping, bool transposes_blocks,
                             Tensor addend) {
  const int segment_count = count_segments(x, grouping);
  const int block_rows = program_[blocks].rows / segment_count;
  require(
      block_rows * segment_count == program_[blocks].rows && cols(x) == (transposes_blocks ? cols(blocks) : block_rows),
      "multiply_blocks: shape mismatch: x has {} columns, and blocks is {} x {} for {} segments", cols(x),
      program_[blocks].rows, cols(blocks), segment_count);
  x = pad_rows(x);
  blocks = pad_rows(blocks);
  const Tensor out = program_.create_temporary(program_.extent(x), transposes_blocks ? block_rows : cols(blocks),
                                               get_padded_layout(program_[x].type));
  if (addend) {
    check_same_shape("multiply_blocks", out, addend);
    addend = convert(addend, get_padded_layout(program_[x].type));
  }
  const auto get_kind = [](bool transposes) { return transposes ? ProductKind::transposed_block : ProductKind::block; };
  add_segment_product_step(get_kind(transposes_blocks), x, blocks, grouping, {out}, addend);
  on_backward(out, [=, this](Tensor gradient) {
    add_segment_product_step(get_kind(!transposes_blocks), gradient, blocks, grouping, get_gradient_target(x));
    add_segment_product_step(ProductKind::outer, transposes_blocks ? gradient : x, transposes_blocks ? x : gradient,
                             grouping, get_gradient_target(blocks));
    if (!is_differentiable(addend)) return;
    if (find_gradient(addend)) return copy(gradient, get_gradient_target(addend));
    // No later step reads `gradient`, so the addend's further contributions accumulate in it.
    gradients_[addend.id] = gradient;
  });
  return out;
}

}  // namespace gnnengine
