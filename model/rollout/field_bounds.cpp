#include "model/rollout/field_bounds.hpp"

#include <algorithm>

namespace gnnengine {

namespace {

class FieldBounds final : public StepConstraint {
 public:
  FieldBounds(std::span<const FieldSpec> fields, BoundSettings bounds) : fields_(fields), bounds_(std::move(bounds)) {}

  void restrict_channels(std::span<kernels::Channel> channels) const override {
    auto channel = channels.begin();
    for (const FieldSpec& field : fields_) {
      const auto min_entry = bounds_.min_values.find(field.name);
      const auto max_entry = bounds_.max_values.find(field.name);
      for (int component = 0; component < field.components; ++component, ++channel) {
        const auto to_channel_value = [&](double value) {
          return static_cast<float>(value - field.get_offset(component));
        };
        if (min_entry != bounds_.min_values.end())
          channel->min_value = std::max(channel->min_value, to_channel_value(min_entry->second));
        if (max_entry != bounds_.max_values.end())
          channel->max_value = std::min(channel->max_value, to_channel_value(max_entry->second));
        require(channel->min_value < channel->max_value,
                "model.min_values and model.max_values leave no range for field '{}'", field.name);
      }
    }
  }

 private:
  std::span<const FieldSpec> fields_;
  BoundSettings bounds_;
};

}  // namespace

std::unique_ptr<StepConstraint> make_field_bounds(std::span<const FieldSpec> fields, BoundSettings bounds) {
  return std::make_unique<FieldBounds>(fields, std::move(bounds));
}

}  // namespace gnnengine
