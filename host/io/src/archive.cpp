// A reader passes over keys and tensors that it does not know, so the format's number rises only when doing
// that would change a result.
#include "archive.hpp"

#include <zlib.h>

#include <algorithm>

#include "common/convert.hpp"
#include "fusefit/io/model_file.hpp"
#include "fusefit/io/names.hpp"
#include "memory.hpp"
#include "numbers.hpp"

namespace fusefit::io {
namespace {

constexpr const char* format_key = "fusefit_format";
constexpr const char* checksum_key = "fusefit_crc32";
constexpr std::array<std::string_view, 4> type_names = {"F64", "F32", "BF16", "F16"};

/// Over the description, then the tensors by name: it outlives a rewrite by another safetensors library.
std::string checksum(const Safetensors& content, const std::string& kind) {
  uLong sum = 0;
  const auto add = [&](std::string_view bytes) {
    if (!bytes.empty()) sum = crc32_z(sum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  };
  add(content.metadata.at("fusefit_" + kind));
  for (const auto& [name, tensor] : content.tensors) add(tensor.bytes);
  return fmt::format("{:08x}", sum);
}

/// nn.Sequential numbers its activations too.
int modules_of(const Layer& layer) { return layer.activation == Activation::identity ? 1 : 2; }

}  // namespace

void ArchiveWriter::put(const std::string& key, std::vector<Index> shape, std::span<const double> values,
                        Element element) {
  const std::string_view type = type_names.at(static_cast<std::size_t>(element));
  std::string& bytes = bytes_.emplace_back(values.size() * element_bytes(element), '\0');
  kernels::with_type(element, [&]<class T>(T) {
    for (std::size_t k = 0; k < values.size(); ++k) {
      const T stored = kernels::convert<T>(values[k]);
      if (!std::isfinite(kernels::widen(stored)))
        refuse("the tensor '{}' holds {}, which is not finite in {}", key, values[k], type);
      std::memcpy(&bytes[k * sizeof stored], &stored, sizeof stored);
    }
  });
  content_.tensors[key] = {std::string(type), std::move(shape), bytes};
}

Json ArchiveWriter::put(const std::string& prefix, const Mlp& network, std::optional<Element> element) {
  check_mlp(network);
  if (!element) element = fits_f32(network) ? Element::f32 : Element::f64;
  Json layers = Json::array();
  int module = 0;
  for (const Layer& layer : network.layers) {
    const std::string stem = prefix + std::to_string(module);
    put(stem + ".weight", {layer.outputs, layer.inputs}, layer.weight, *element);
    if (!layer.bias.empty()) put(stem + ".bias", {layer.outputs}, layer.bias, *element);
    layers.push_back(
        {{"activation", name(layer.activation)}, {"bias", !layer.bias.empty()}, {"skip", layer.skip}});
    module += modules_of(layer);
  }
  return {{"layers", layers}, {"leak", network.leak}};
}

std::string ArchiveWriter::bytes(const std::string& kind, const Json& description) {
  content_.metadata = {{format_key, std::to_string(model_format)}, {"fusefit_" + kind, description.dump()}};
  content_.metadata[checksum_key] = checksum(content_, kind);
  return to_bytes(content_);
}

ArchiveReader::ArchiveReader(const std::string& path, std::string_view bytes)
    : path_(path), content_(parse_safetensors(path, bytes)) {
  require_memory(path, 2.0 * static_cast<double>(bytes.size()));  // as f64
  const auto& metadata = content_.metadata;
  for (const std::string kind : {"model", "network", "checkpoint"}) {
    if (metadata.contains("fusefit_" + kind)) kind_ = kind;
  }
  if (kind_.empty() && !metadata.contains(format_key)) return;
  const Index format = metadata.contains(format_key) ? parse_integer(metadata.at(format_key)).value_or(0) : 0;
  if (format > model_format) {
    refuse("{}: has model format {}, and this fusefit reads up to {}; it needs a newer version", path, format,
           model_format);
  }
  if (format < 1 || kind_.empty()) refuse("{}: is corrupt: its format or description is missing", path);
  if (metadata.contains(checksum_key) && metadata.at(checksum_key) != checksum(content_, kind_)) {
    refuse("{}: is corrupt: its content does not match its checksum", path);
  }
}

void ArchiveReader::expect(const std::string& kind) const {
  if (kind_.empty()) refuse("{}: is a safetensors file, but not a fusefit {}", path_, kind);
  if (kind_ != kind) refuse("{}: is a fusefit {}, not a {}", path_, kind_, kind);
}

void ArchiveReader::fail(const std::string& cause) const {
  refuse("{}: is not a valid {}: {}", path_, kind_.empty() ? "nn.Sequential of Linear layers" : kind_, cause);
}

int ArchiveReader::position(const char* key, const std::string& word,
                            std::span<const std::string_view> known) const {
  const auto found = std::ranges::find(known, word);
  if (found == known.end())
    fail(fmt::format("its {} is {}, which this version does not know", key, quote(word)));
  return static_cast<int>(found - known.begin());
}

const Tensor& ArchiveReader::tensor(const std::string& key) const {
  const auto found = content_.tensors.find(key);
  if (found == content_.tensors.end()) fail(fmt::format("the tensor {} is missing", quote(key)));
  return found->second;
}

std::vector<double> ArchiveReader::values(const std::string& key, const std::vector<Index>& shape) const {
  const Tensor& found = tensor(key);
  const auto type = std::ranges::find(type_names, found.type);
  if (type == type_names.end())
    fail(fmt::format("the tensor {} is {}, not F64, F32, BF16 or F16", quote(key), quote(found.type)));
  const auto element = static_cast<Element>(type - type_names.begin());
  // In floating point, a hostile shape cannot wrap round to the right size.
  double size = element_bytes(element);
  for (const Index extent : shape) size *= static_cast<double>(std::max<Index>(extent, 0));
  if (found.shape != shape || size == 0 || size != static_cast<double>(found.bytes.size())) {
    fail(fmt::format("the tensor {} has the wrong shape or size", quote(key)));
  }
  std::vector<double> result(found.bytes.size() / element_bytes(element));
  kernels::with_type(element, [&]<class T>(T stored) {
    for (std::size_t k = 0; k < result.size(); ++k) {
      std::memcpy(&stored, &found.bytes[k * sizeof stored], sizeof stored);
      result[k] = kernels::widen(stored);
    }
  });
  if (!std::ranges::all_of(result, [](double value) { return std::isfinite(value); })) {
    fail(fmt::format("the tensor {} holds a value that is not finite", quote(key)));
  }
  return result;
}

Layer ArchiveReader::layer(const std::string& stem, bool biased, std::optional<Index> inputs) const {
  const std::string key = stem + ".weight";
  const std::vector<Index>& shape = tensor(key).shape;
  if (shape.size() != 2) fail(fmt::format("the tensor {} is not a matrix", quote(key)));
  if (shape[1] != inputs.value_or(shape[1]))
    fail(fmt::format("the tensor {} takes {} inputs from {} outputs", quote(key), shape[1], *inputs));
  return {shape[1], shape[0], values(key, shape),
          biased ? values(stem + ".bias", {shape[0]}) : std::vector<double>()};
}

Mlp ArchiveReader::network(const std::string& prefix, const Json& description) const {
  Mlp network{.leak = description.at("leak")};
  int module = 0;
  std::optional<Index> width;
  for (const Json& about : description.at("layers")) {
    Layer& added =
        network.layers.emplace_back(layer(prefix + std::to_string(module), about.at("bias"), width));
    added.activation = choice<Activation>(about, "activation", activation_names);
    added.skip = about.at("skip");
    module += modules_of(added);
    width = added.outputs;
  }
  check(network);
  return network;
}

void ArchiveReader::check(const Mlp& network) const {
  try {
    check_mlp(network);
  } catch (const Error& error) {
    fail(error.what());
  }
}

}  // namespace fusefit::io
