#include "core/mesh/mesh_template.hpp"

#include <algorithm>
#include <queue>

#include "core/mesh/mirror.hpp"
#include "core/mesh/remap.hpp"
#include "core/mesh/solids.hpp"

namespace gnnengine {
namespace {

/// A fluid fraction within this tolerance of 0 or 1 counts as 0 or 1.
constexpr float kFractionTolerance = 1e-4F;

bool is_cut(double fluid) { return fluid > kFractionTolerance && fluid < 1 - kFractionTolerance; }

Marker classify_cell(const Domain& domain, Cell cell, float fluid, const Geometry& geometry) {
  if (is_cut(fluid)) return Marker::wall;
  const Marker interior = geometry.get_interior_marker(cell);
  if (!touches_any_side(domain, cell)) return interior;
  const Marker boundary = geometry.classify_boundary(cell);
  return boundary == Marker::far_field && interior != Marker::fluid ? interior : boundary;
}

template <class Predicate>
Marker select_boundary_marker(const Predicate& is_present) {
  const auto found = std::ranges::find_if(kBoundaryPrecedence, is_present);
  return found != kBoundaryPrecedence.end() ? *found : Marker::far_field;
}

/// `sides` is a bit mask, as in Unstructured::sides.
Marker classify_sides(int sides, const Boundaries& boundaries) {
  return select_boundary_marker([&](Marker marker) {
    for (int side = 0; side < std::ssize(boundaries); ++side) {
      if ((sides >> side & 1) != 0 && boundaries[side] == marker) return true;
    }
    return marker == Marker::wall && sides >> Unstructured::kOtherBoundary != 0;
  });
}

}  // namespace

Marker get_boundary_marker(const Domain& domain, Cell cell, const Boundaries& boundaries) {
  int sides = 0;
  for (int side = 0; side < 2 * domain.dimensions; ++side) sides |= domain.touches(cell, side) ? 1 << side : 0;
  return classify_sides(sides, boundaries);
}

FrameGeometry::FrameGeometry(const Frame& frame, const Boundaries& boundaries)
    : frame_(frame), boundaries_(boundaries), fluid_(frame.compute_fluid_fractions()) {
  const Field* markers = frame.find(Role::marker);
  if (markers == nullptr || frame.unstructured) return;
  for (size_t node = 0; node < frame.size(); ++node) {
    if (fluid_[node] < 1) continue;
    const auto marker = static_cast<Marker>(markers->values[node]);
    if (std::ranges::count(kBoundaryPrecedence, marker) == 0 || touches_any_side(frame.domain, frame.cells[node]))
      continue;
    marked_cells_.push_back(frame.cells[node]);
    cell_markers_.push_back(marker);
  }
}

Marker FrameGeometry::get_interior_marker(Cell cell) const {
  const auto marked = find_overlapping_cells(frame_.domain, marked_cells_, cell);
  if (marked.empty()) return Marker::fluid;
  const auto markers = std::span(cell_markers_).subspan(marked.data() - marked_cells_.data(), marked.size());
  return select_boundary_marker([&](Marker marker) { return std::ranges::count(markers, marker) > 0; });
}

bool FrameGeometry::intersects_wall(Cell cell) const {
  uint64_t marked_span = 0;
  for (const Cell marked : find_overlapping_cells(frame_.domain, marked_cells_, cell))
    marked_span += frame_.domain.key_span(marked.level);
  if (marked_span > 0 && marked_span < frame_.domain.key_span(cell.level)) return true;
  double fluid = 0;
  for (const Cell& overlapping : find_overlapping_cells(frame_.domain, frame_.cells, cell)) {
    if (overlapping.level <= cell.level) return false;
    fluid += fluid_[&overlapping - frame_.cells.data()] * frame_.domain.volume(overlapping);
  }
  return is_cut(fluid / frame_.domain.volume(cell));
}

std::vector<float> FrameGeometry::compute_fluid_fractions(const Cells& cells) const {
  return remap(frame_.domain, frame_.cells, fluid_, {}, cells).fluid;
}

Marker FrameGeometry::classify_boundary(Cell cell) const {
  const Field* markers = frame_.find(Role::marker);
  if (markers == nullptr) return get_boundary_marker(frame_.domain, cell, boundaries_);
  const auto overlapping = find_overlapping_cells(frame_.domain, frame_.cells, cell);
  const auto values = std::span(markers->values).subspan(overlapping.data() - frame_.cells.data(), overlapping.size());
  return select_boundary_marker(
      [&](Marker marker) { return std::ranges::count(values, static_cast<float>(marker)) > 0; });
}

Cells refine_template(const MeshTemplate& mesh_template, const Geometry& geometry) {
  const auto should_refine = [&](Cell cell) {
    return cell.level < mesh_template.wall_level && geometry.intersects_wall(cell);
  };
  return balance(mesh_template.domain, refine(mesh_template.domain, mesh_template.base, should_refine));
}

ModelMesh make_mesh(const Domain& domain, const Cells& cells, const Geometry& geometry, const Graph* graph) {
  ModelMesh mesh{{domain, {}}, {}, {}, {}};
  const std::vector<float> fluid = geometry.compute_fluid_fractions(cells);
  std::vector<int> node_indices(cells.size(), -1);
  for (size_t cell_index = 0; cell_index < cells.size(); ++cell_index) {
    if (fluid[cell_index] <= kFractionTolerance) continue;
    node_indices[cell_index] = mesh.graph.nodes++;
    mesh.cells.push_back(cells[cell_index]);
    mesh.fluid.push_back(fluid[cell_index]);
    mesh.markers.push_back(classify_cell(domain, cells[cell_index], fluid[cell_index], geometry));
  }
  require(!mesh.cells.empty(), "the geometry contains no fluid");
  if (graph == nullptr) {
    mesh.graph = build_face_graph(domain, mesh.cells);
    return mesh;
  }
  for (int edge = 0; edge < graph->edges(); ++edge) {
    const int sender = node_indices[graph->senders[edge]];
    const int receiver = node_indices[graph->receivers[edge]];
    if (sender < 0 || receiver < 0) continue;
    mesh.graph.senders.push_back(sender);
    mesh.graph.receivers.push_back(receiver);
  }
  return mesh;
}

ModelMesh make_unstructured_model_mesh(const Frame& frame, const Boundaries& boundaries) {
  ModelMesh mesh{frame, frame.compute_fluid_fractions(), {}, frame.build_graph()};
  const Field* markers = frame.find(Role::marker);
  for (size_t node = 0; node < mesh.size(); ++node) {
    const int sides = mesh.unstructured->sides[node];
    Marker marker = sides != 0 ? classify_sides(sides, boundaries) : Marker::fluid;
    if (is_cut(mesh.fluid[node])) marker = Marker::wall;
    if (markers != nullptr && mesh.fluid[node] > 0) marker = static_cast<Marker>(markers->values[node]);
    mesh.markers.push_back(mesh.fluid[node] > 0 ? marker : Marker::solid);
  }
  return mesh;
}

/// The state of a depth-first traversal of one frame's cells.
struct MeshTemplateBuilder::Traversal {
  const Cells& cells;
  std::vector<float> fluid;
  std::vector<float> state;
  std::vector<size_t> field_indices;
  size_t next_index = 0;
};

/// Adds to `moments` the fluid volume of `cell`, followed by the integrals of each channel and of its square.
void MeshTemplateBuilder::accumulate_moments(Traversal& traversal, Cell cell, std::span<double> moments) {
  if (traversal.next_index == traversal.cells.size() ||
      traversal.cells[traversal.next_index].key >= domain_.end_key(cell))
    return;
  const size_t channel_count = traversal.field_indices.size();
  if (traversal.cells[traversal.next_index].level == cell.level) {
    const size_t cell_index = traversal.next_index++;
    if (traversal.fluid[cell_index] == 0) return;
    const double weight = traversal.fluid[cell_index] * domain_.volume(cell);
    moments[0] += weight;
    for (size_t channel = 0; channel < channel_count; ++channel) {
      const double value = traversal.state[cell_index * channel_count + channel];
      moments[1 + 2 * channel] += weight * value;
      moments[2 + 2 * channel] += weight * value * value;
    }
    return;
  }
  std::vector<double> cell_moments(moments.size());
  for (int child_index = 0; child_index < domain_.child_count(); ++child_index)
    accumulate_moments(traversal, domain_.child(cell, child_index), cell_moments);
  if (cell_moments[0] == 0) return;
  std::vector<double>& errors = averaging_errors_.try_emplace(cell, fields_.size()).first->second;
  for (size_t channel = 0; channel < channel_count; ++channel) {
    const double sum = cell_moments[1 + 2 * channel];
    errors[traversal.field_indices[channel]] +=
        std::max(0.0, cell_moments[2 + 2 * channel] - sum * sum / cell_moments[0]);
  }
  std::ranges::transform(moments, cell_moments, moments.begin(), std::plus{});
}

void MeshTemplateBuilder::add(const Frame& frame, std::vector<float> state) {
  Traversal traversal{frame.cells, frame.compute_fluid_fractions(), std::move(state), map_channels_to_fields(fields_)};
  std::vector<double> moments(1 + 2 * traversal.field_indices.size());
  accumulate_moments(traversal, {}, moments);
}

MeshTemplate MeshTemplateBuilder::fit(const MeshSettings& settings, std::span<const double> weights,
                                      const Mirror* mirror) const {
  std::priority_queue<std::pair<double, Cell>> candidates;
  const auto add_candidate = [&](Cell cell) {
    if (cell.level >= settings.finest_level) return;
    const bool has_image = mirror != nullptr && cell.level >= mirror->coarsest_level();
    std::optional<double> priority;
    for (const Cell source_cell : {cell, has_image ? mirror->reflect_cell(cell) : cell}) {
      const auto found = averaging_errors_.find(source_cell);
      // Each field contributes its averaging error in this cell, relative to that of the root cell.
      for (size_t field = 0; found != averaging_errors_.end() && field < weights.size(); ++field) {
        const double root_error = averaging_errors_.begin()->second[field];
        priority = priority.value_or(0) + (root_error > 0 ? weights[field] * found->second[field] / root_error : 0);
      }
    }
    if (priority) candidates.emplace(*priority, cell);
  };
  const auto crosses_domain_boundary = [&](Cell cell) {
    return domain_.exceeds_domain(cell) && !domain_.is_outside_domain(cell);
  };
  Cells base = refine(domain_, {Cell{}}, crosses_domain_boundary);
  std::erase_if(base, [&](Cell cell) { return domain_.is_outside_domain(cell); });
  std::ranges::for_each(base, add_candidate);

  Cells split_cells;
  const size_t cells_added_per_split = domain_.child_count() - 1;
  while (!candidates.empty() &&
         base.size() + (split_cells.size() + 1) * cells_added_per_split <= static_cast<size_t>(settings.cells)) {
    split_cells.push_back(candidates.top().second);
    candidates.pop();
    for (int child_index = 0; child_index < domain_.child_count(); ++child_index)
      add_candidate(domain_.child(split_cells.back(), child_index));
  }
  std::ranges::sort(split_cells);
  base = refine(domain_, base, [&](Cell cell) { return std::ranges::binary_search(split_cells, cell); });
  base = balance(domain_, mirror != nullptr ? mirror->symmetrise_cells(base) : base);

  std::array<int, kMaxLevel + 1> level_counts{};
  for (const Cell cell : base) ++level_counts[cell.level];
  const auto most_frequent_level = static_cast<int>(std::ranges::max_element(level_counts) - level_counts.begin());
  return {domain_, std::move(base), settings.wall_level > 0 ? settings.wall_level : most_frequent_level};
}

}  // namespace gnnengine
