#pragma once

#include <cstddef>
#include <functional>

namespace gnnengine {

/// These transfer exactly `byte_count` bytes, or throw.
using ByteWriter = std::function<void(const void* bytes, size_t byte_count)>;
using ByteReader = std::function<void(void* bytes, size_t byte_count)>;

}  // namespace gnnengine
