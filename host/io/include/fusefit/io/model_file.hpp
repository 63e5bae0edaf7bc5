// Models as safetensors files. docs/files.md describes the format.
#pragma once

#include <string>
#include <string_view>

#include "fusefit/io/data.hpp"
#include "fusefit/model.hpp"

#pragma GCC visibility push(default)
namespace fusefit::io {

/// The version that is written. It and all earlier ones are read.
inline constexpr int model_format = 1;

struct SavedModel {
  Model model;
  Source source;
};

/// Writes the file whole or not at all.
void save_model(const std::string& path, const Model& model, const Source& source = {});

/// Refuses a file that is cut short, corrupt, inconsistent or of a later format.
SavedModel load_model(const std::string& path);

/// The same two in memory: the bytes are those of the file.
std::string model_to_bytes(const Model& model, const Source& source = {});
SavedModel model_from_bytes(std::string_view bytes);

}  // namespace fusefit::io
#pragma GCC visibility pop
