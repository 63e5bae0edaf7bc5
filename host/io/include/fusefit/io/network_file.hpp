// Bare networks and training checkpoints as safetensors files. docs/files.md describes them.
#pragma once

#include <variant>

#include "fusefit/io/model_file.hpp"
#include "fusefit/training.hpp"

#pragma GCC visibility push(default)
namespace fusefit::io {

/// Writes the state dict of the nn.Sequential that has a Linear for each layer, followed by its activation
/// unless that is the identity. The tensors have type `element`: by default f32 if that is exact, or else
/// f64.
void save_network(const std::string& path, const Mlp& network, std::optional<Element> element = {});

/// What a state dict from PyTorch does not say. Files that fusefit wrote say it themselves.
struct SequentialOptions {
  /// After each Linear that the next does not follow directly, or after each but the last if all do. Unset,
  /// it is ReLU, and in that second case there is none.
  std::optional<Activation> activation = {};
  Activation output_activation = Activation::identity;
  double leak = 0.01;
};

/// Reads what save_network wrote, or the state dict of an nn.Sequential of Linear layers and activations.
Mlp load_network(const std::string& path, const SequentialOptions& options = {});

/// The same two in memory: the bytes are those of the file.
std::string network_to_bytes(const Mlp& network, std::optional<Element> element = {});
Mlp network_from_bytes(std::string_view bytes, const SequentialOptions& options = {});

/// Whichever of the two the file holds.
std::variant<SavedModel, Mlp> load_model_or_network(const std::string& path,
                                                    const SequentialOptions& options = {});

/// Keeps every bit, so that training can go on as if it had not stopped. For a DeviceMlp's state alone,
/// pass `{network.snapshot()}`.
void save_checkpoints(const std::string& path, std::span<const Checkpoint> members);
std::vector<Checkpoint> load_checkpoints(const std::string& path);

}  // namespace fusefit::io
#pragma GCC visibility pop
