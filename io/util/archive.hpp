// Binary serialisation with cereal, for sockets and scratch files. The format is valid only within one build.
#pragma once

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <istream>
#include <ostream>

#include "core/mesh/frame.hpp"
#include "io/util/byte_stream.hpp"

namespace gnnengine {

/// An element type whose vectors cereal would serialise element by element, although one copy suffices.
template <class Value>
concept BulkCopyable = std::is_trivially_copyable_v<Value> && !std::is_arithmetic_v<Value>;

}  // namespace gnnengine

namespace cereal {

template <gnnengine::BulkCopyable Value>
void save(BinaryOutputArchive& archive, const std::vector<Value>& values) {
  archive(values.size(), binary_data(values.data(), values.size() * sizeof(Value)));
}

template <gnnengine::BulkCopyable Value>
void load(BinaryInputArchive& archive, std::vector<Value>& values) {
  size_t size = 0;
  archive(size);
  values.resize(size);
  archive(binary_data(values.data(), size * sizeof(Value)));
}

}  // namespace cereal

namespace gnnengine {

/// Each call uses a new archive, because an archive retains the target of every shared pointer that it has processed.
template <class... Values>
void save_values(const ByteWriter& write_bytes, const Values&... values) {
  struct Buffer : std::streambuf {
    explicit Buffer(const ByteWriter& writer) : write(writer) {}
    std::streamsize xsputn(const char* bytes, std::streamsize byte_count) override {
      if (byte_count > 0) write(bytes, byte_count);
      return byte_count;
    }
    const ByteWriter& write;
  } buffer(write_bytes);
  std::ostream stream(&buffer);
  cereal::BinaryOutputArchive archive(stream);
  archive(values...);
}

/// The inverse of save_values.
template <class... Values>
void load_values(const ByteReader& read_bytes, Values&... values) {
  struct Buffer : std::streambuf {
    explicit Buffer(const ByteReader& reader) : read(reader) {}
    std::streamsize xsgetn(char* bytes, std::streamsize byte_count) override {
      if (byte_count > 0) read(bytes, byte_count);
      return byte_count;
    }
    const ByteReader& read;
  } buffer(read_bytes);
  std::istream stream(&buffer);
  cereal::BinaryInputArchive archive(stream);
  archive(values...);
}

// With a structured binding, a member that is added to the struct but not to its function fails to compile.

void serialize(auto& archive, Graph& graph) {
  auto& [node_count, senders, receivers] = graph;
  archive(node_count, senders, receivers);
}

void serialize(auto& archive, Elements& elements) {
  auto& [dimensions, points, corners, face_streams, is_surface] = elements;
  archive(dimensions, points, corners.offsets, corners.items, face_streams.offsets, face_streams.items, is_surface);
}

void serialize(auto& archive, Unstructured& mesh) {
  auto& [node_kind, elements, centres, volumes, sides, graph, source, source_nodes, boundary_faces,
         patch_face_centres] = mesh;
  archive(node_kind, elements, centres, volumes, sides, graph, source, source_nodes, boundary_faces,
          patch_face_centres);
}

void serialize(auto& archive, Mesh& mesh) {
  auto& [domain, cells, unstructured, file_transform] = mesh;
  static_assert(BulkCopyable<Domain> && BulkCopyable<FileTransform>);
  archive(cereal::binary_data(&domain, sizeof domain), cells, unstructured,
          cereal::binary_data(&file_transform, sizeof file_transform));
}

void serialize(auto& archive, Field& field) {
  auto& [name, role, components, offsets] = static_cast<FieldSpec&>(field);
  archive(name, role, components, offsets, field.values);
}

void serialize(auto& archive, PatchCondition& condition) {
  auto& [field, type, solver_type, values] = condition;
  archive(field, type, solver_type, values);
}

void serialize(auto& archive, Patch& patch) {
  auto& [name, type, neighbour, faces, conditions] = patch;
  archive(name, type, neighbour, faces, conditions);
}

void serialize(auto& archive, Frame& frame) {
  archive(static_cast<Mesh&>(frame), frame.time, frame.fields, frame.patches);
}

}  // namespace gnnengine
