// The safetensors container: a 64-bit length, a JSON header of that length, and the tensors' bytes end to
// end.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "fusefit/view.hpp"

namespace fusefit::io {

struct Tensor {
  std::string type;  ///< "F32", "F64", ...
  std::vector<Index> shape;
  std::string_view bytes;  ///< borrowed
};

struct Safetensors {
  std::map<std::string, std::string> metadata;
  std::map<std::string, Tensor> tensors;
};

std::string to_bytes(const Safetensors& content);

/// The tensors point into `bytes`. Whether their sizes suit their types is left to whoever reads them.
Safetensors parse_safetensors(const std::string& path, std::string_view bytes);

}  // namespace fusefit::io
