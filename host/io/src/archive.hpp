// What model, network and checkpoint files share: a safetensors file of floating-point tensors, with one JSON
// description and a checksum in its metadata.
#pragma once

#include <deque>
#include <optional>
#include <span>

#include "fusefit/network.hpp"
#include "json.hpp"
#include "safetensors.hpp"

namespace fusefit::io {

class ArchiveWriter {
 public:
  /// Refuses a value that is not finite in that type.
  void put(const std::string& key, std::vector<Index> shape, std::span<const double> values,
           Element element = Element::f64);
  void put(const std::string& key, std::span<const double> values) { put(key, {std::ssize(values)}, values); }
  /// Under nn.Sequential's keys, after `prefix`; by default in f32 if that is exact, and otherwise in f64.
  /// Returns the network's description.
  Json put(const std::string& prefix, const Mlp& network, std::optional<Element> element = {});

  /// `kind` is "model", "network" or "checkpoint".
  std::string bytes(const std::string& kind, const Json& description);

 private:
  Safetensors content_;
  std::deque<std::string> bytes_;
};

/// Any safetensors file. One of fusefit's is refused if it is corrupt or of a later format.
class ArchiveReader {
 public:
  /// Borrows the bytes. Messages start with `path`.
  ArchiveReader(const std::string& path, std::string_view bytes);

  const std::map<std::string, Tensor>& tensors() const { return content_.tensors; }
  /// Empty for a file that another program wrote.
  const std::string& kind() const { return kind_; }

  /// Refuses a file of another kind. Returns read(description), and turns what JSON throws into a refusal.
  template <class Read>
  auto read_as(const std::string& kind, const Read& read) const {
    expect(kind);
    try {
      return read(Json::parse(content_.metadata.at("fusefit_" + kind)));
    } catch (const Json::exception& error) {
      fail(error.what());
    }
  }

  /// Finite numbers of any floating-point type.
  std::vector<double> values(const std::string& key, const std::vector<Index>& shape) const;
  /// The weight under `stem`, and its bias if asked for. `inputs`, if set, is the width that it must take.
  Layer layer(const std::string& stem, bool biased, std::optional<Index> inputs) const;
  Mlp network(const std::string& prefix, const Json& description) const;
  /// Refuses what check_mlp does, in the file's name.
  void check(const Mlp& network) const;

  /// The position among `known` of the word at `key`.
  template <class Enum>
  Enum choice(const Json& object, const char* key, std::span<const std::string_view> known) const {
    return static_cast<Enum>(position(key, object.at(key), known));
  }
  [[noreturn]] void fail(const std::string& cause) const;

 private:
  void expect(const std::string& kind) const;
  int position(const char* key, const std::string& word, std::span<const std::string_view> known) const;
  const Tensor& tensor(const std::string& key) const;

  std::string path_;
  Safetensors content_;
  std::string kind_;
};

/// JSON writes a number that is not finite as null.
inline double number_or_nan(const Json& value) { return value.is_null() ? NAN : value.get<double>(); }

struct SavedModel;
SavedModel read_model(const ArchiveReader& archive);

}  // namespace fusefit::io
