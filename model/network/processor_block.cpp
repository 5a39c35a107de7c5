#include "model/network/processor_block.hpp"

#include <algorithm>
#include <deque>

#include "io/util/strings.hpp"

namespace gnnengine {

// The named ProcessorBlockType is defined in the block's own file.
#define GNNENGINE_BUILT_IN_BLOCK(type)  \
  extern const ProcessorBlockType type; \
  types.push_back(type)

static std::deque<ProcessorBlockType>& get_block_types() {
  static std::deque<ProcessorBlockType> registry = [] {
    std::deque<ProcessorBlockType> types;
    GNNENGINE_BUILT_IN_BLOCK(kEdgeBlockType);
    GNNENGINE_BUILT_IN_BLOCK(kAxisBlockType);
    GNNENGINE_BUILT_IN_BLOCK(kAttentionBlockType);
    return types;
  }();
  return registry;
}

std::vector<std::string_view> list_processor_block_names() {
  std::vector<std::string_view> names;
  std::ranges::transform(get_block_types(), std::back_inserter(names), &ProcessorBlockType::name);
  return names;
}

const ProcessorBlockType& find_processor_block_type(std::string_view name) {
  return get_block_types()[find_name_index(name, list_processor_block_names(), "model.block")];
}

void register_processor_block_type(const ProcessorBlockType& type) {
  require(std::ranges::count(get_block_types(), type.name, &ProcessorBlockType::name) == 0,
          "a processor block named '{}' is already registered", type.name);
  get_block_types().push_back(type);
}

}  // namespace gnnengine
