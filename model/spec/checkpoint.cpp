#include "model/spec/checkpoint.hpp"

namespace gnnengine {
namespace {

/// Calls visit(hdf5_name, value) for each member of `checkpoint` other than the model.
template <class CheckpointType, class Visitor>
void for_each_checkpoint_member(CheckpointType& checkpoint, const Visitor& visit) {
  auto& adam = checkpoint.trainer.adam;
  visit("steps", adam.counters.steps);
  visit("skipped_steps", adam.counters.skipped_steps);
  visit("last_skipped", adam.counters.last_skipped_step);
  visit("skipped_in_a_row", adam.counters.consecutive_skipped_steps);
  visit("loss_sum", adam.counters.loss_sum);
  visit("values", adam.values);
  visit("first_moments", adam.first_moments);
  visit("second_moments", adam.second_moments);
  visit("averages", adam.averages);
  visit("draws", checkpoint.trainer.request_count);
  visit("rollout_states", checkpoint.trainer.rollout_states);
  visit("first_joined_draw", checkpoint.trainer.first_joined_request);
  visit("init_checksum", checkpoint.init_checksum);
  visit("minutes", checkpoint.minutes);
  visit("seconds", checkpoint.seconds);
  visit("valid_fingerprint", checkpoint.best_weights.data_fingerprint);
  visit("best_loss", checkpoint.best_weights.loss);
  visit("best_weights", checkpoint.best_weights.weights);
  visit("metrics", checkpoint.metrics);
}

}  // namespace

void save_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& file) {
  const hdf5::Object root = create_model_file(checkpoint.model, file);
  const hdf5::Object group = root.add_group("training");
  for_each_checkpoint_member(checkpoint, [&]<class Value>(const char* name, const Value& value) {
    if constexpr (std::is_same_v<Value, NamedArrays>) {
      write_arrays(group.add_group(name), value);
    } else if constexpr (std::is_same_v<Value, std::string>) {
      group.set_attribute(name, value);
    } else if constexpr (std::is_arithmetic_v<Value>) {
      if (std::isfinite(value)) group.set_attribute(name, static_cast<double>(value));
    } else {
      group.add_array(name, value);
    }
  });
  root.flush();
}

Checkpoint load_checkpoint(const std::filesystem::path& file) {
  return with_error_context(file.string(), [&] {
    const hdf5::Object root = open_model_file(file);
    require(root.has("training"), "expected a checkpoint, but the file has no 'training' group");
    Checkpoint checkpoint{read_model(root)};
    const hdf5::Object group = root["training"];
    for_each_checkpoint_member(checkpoint, [&]<class Value>(const char* name, Value& value) {
      if constexpr (std::is_same_v<Value, NamedArrays>) {
        value = read_arrays(group[name]);
      } else if constexpr (std::is_same_v<Value, std::string>) {
        value = group.read_string(name);
      } else if constexpr (std::is_arithmetic_v<Value>) {
        if (std::isfinite(value) || group.has_attribute(name)) value = static_cast<Value>(group.read_number(name));
      } else {
        value = group[name].template read<typename Value::value_type>();
      }
    });
    return checkpoint;
  });
}

}  // namespace gnnengine
