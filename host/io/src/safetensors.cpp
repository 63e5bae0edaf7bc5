#include "safetensors.hpp"

#include <algorithm>
#include <cstring>

#include "bytes.hpp"
#include "json.hpp"
#include "text.hpp"

namespace fusefit::io {

std::string to_bytes(const Safetensors& content) {
  // The format allows no padding between tensors, so the wider types go first to keep each aligned.
  Json header = {{"__metadata__", content.metadata}};
  std::vector<std::string_view> parts;
  std::size_t offset = 0;
  for (const bool wide : {true, false}) {
    for (const auto& [name, tensor] : content.tensors) {
      if (tensor.type.ends_with("64") != wide) continue;
      header[name] = {{"dtype", tensor.type},
                      {"shape", tensor.shape},
                      {"data_offsets", {offset, offset + tensor.bytes.size()}}};
      offset += tensor.bytes.size();
      parts.push_back(tensor.bytes);
    }
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const std::array<std::uint64_t, 1> length = {text.size()};
  std::string bytes = text.insert(0, bytes_of(length));
  bytes.reserve(bytes.size() + offset);
  for (const std::string_view part : parts) bytes += part;
  return bytes;
}

Safetensors parse_safetensors(const std::string& path, std::string_view bytes) try {
  std::uint64_t length = 0;
  if (bytes.size() <= sizeof length || bytes[sizeof length] != '{') {
    refuse("{}: is not a model: it does not start as a safetensors file does", path);
  }
  std::memcpy(&length, bytes.data(), sizeof length);
  bytes.remove_prefix(sizeof length);
  if (length > bytes.size()) refuse("{}: is cut short or corrupt: its header runs past its end", path);
  constexpr std::uint64_t longest_header = 100'000'000;  // the format's own limit
  if (length > longest_header) refuse("{}: is corrupt: its header has over {} bytes", path, longest_header);
  const Json header = Json::parse(bytes.substr(0, length));
  bytes.remove_prefix(length);

  Safetensors content;
  std::size_t used = 0;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") {
      entry.get_to(content.metadata);
      continue;
    }
    const auto [begin, end] = entry.at("data_offsets").get<std::array<std::size_t, 2>>();
    if (begin > end || end > bytes.size()) {
      refuse("{}: is cut short or corrupt: the tensor {} runs past its end", path, quote(name));
    }
    content.tensors[name] = {entry.at("dtype"), entry.at("shape"), bytes.substr(begin, end - begin)};
    used += end - begin;
  }
  if (used != bytes.size())
    refuse("{}: is corrupt: its tensors take {} of its {} bytes of data", path, used, bytes.size());
  return content;
} catch (const Json::exception&) {
  refuse("{}: is corrupt: its header is not the JSON of a safetensors file", path);
}

}  // namespace fusefit::io
