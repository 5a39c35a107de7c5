// Model files, which store everything that inference needs. See docs/reference/formats.md.
#pragma once

#include <filesystem>

#include "io/hdf5/hdf5.hpp"
#include "model/spec/model.hpp"

namespace gnnengine {

inline constexpr std::string_view kModelKind = "gnnengine model";

void save_model(const Model& model, const std::filesystem::path& file);
/// Error messages include the path of `file`.
Model load_model(const std::filesystem::path& file);

/// A network without mesh or field metadata, converted from another framework. The caller defines the meaning of its
/// inputs and outputs.
struct PlainNetwork {
  NetworkConfig config;
  NamedArrays weights;
};

/// Returns nullopt for a model that the engine trained. Error messages include the path of `file`.
std::optional<PlainNetwork> load_plain_network(const std::filesystem::path& file);

// For files that extend the model format, such as checkpoints. Non-finite values are rejected on writing and reading.
hdf5::Object create_model_file(const Model& model, const std::filesystem::path& file);
hdf5::Object open_model_file(const std::filesystem::path& file);
Model read_model(const hdf5::Object& root);
void write_arrays(const hdf5::Object& group, const NamedArrays& arrays);
NamedArrays read_arrays(const hdf5::Object& group);

}  // namespace gnnengine
