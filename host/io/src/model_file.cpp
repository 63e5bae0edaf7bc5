// Arrays are tensors; all else is the archive's description.
#include "fusefit/io/model_file.hpp"

#include <set>

#include "archive.hpp"
#include "fusefit/io/names.hpp"
#include "fusefit/io/output.hpp"
#include "input_file.hpp"
#include "report_file.hpp"
#include "text.hpp"

namespace fusefit::io {
namespace {

/// JSON holds only UTF-8, so any other name is kept as an array of its bytes.
Json write_names(const std::vector<std::string>& names) {
  Json list = Json::array();
  for (const std::string& name : names) {
    const bool is_utf8 = to_utf8(from_utf8(name)) == name;
    list.push_back(is_utf8 ? Json(name) : Json(std::vector<std::uint8_t>(name.begin(), name.end())));
  }
  return list;
}

Json write_deviation(const Deviation& deviation) { return {{"rms", deviation.rms}, {"max", deviation.max}}; }

Json describe(const Model& model, const Source& source) {
  Json description = {{"kind", name(model.kind)},
                      {"task", name(model.task)},
                      {"preparation", name(model.preparation.kind)},
                      {"feature_names", write_names(model.feature_names)},
                      {"target_names", write_names(model.target_names)},
                      {"class_names", write_names(model.class_names)},
                      {"target_columns", source.target_columns},
                      {"ignored_columns", source.ignored_columns}};
  if (source.index_base) description["index_base"] = *source.index_base;
  if (model.deviations) {
    description["deviations"] = {{"network", write_deviation(model.deviations->network)},
                                 {"function", write_deviation(model.deviations->function)},
                                 {"delta", model.deviations->delta}};
  }
  return description;
}

class Loader {
 public:
  Loader(const ArchiveReader& archive, const Json& description)
      : archive_(archive), description_(description) {}

  SavedModel load() const {
    Model model{.kind = archive_.choice<ModelKind>(description_, "kind", model_names),
                .task = archive_.choice<Task>(description_, "task", task_names)};
    model.network = archive_.network("", description_.at("network"));
    if (description_.contains("features")) model.features = features(description_["features"], model.network);
    const Index inputs = model.features ? model.features->inputs : model.network.layers.front().inputs,
                outputs = model.network.layers.back().outputs;
    model.preparation = {archive_.choice<Preparation::Kind>(description_, "preparation", preparation_names),
                         archive_.values("preparation.offset", {inputs}),
                         archive_.values("preparation.scale", {inputs}),
                         archive_.values("preparation.knee", {inputs})};
    model.output_offset = archive_.values("output.offset", {outputs});
    model.output_scale = archive_.values("output.scale", {outputs});
    if (description_.contains("deviations")) {
      const Json& all = description_["deviations"];
      model.deviations = {deviation(all.at("network")), deviation(all.at("function")),
                          number_or_nan(all.at("delta"))};
    }
    if (description_.contains("report")) model.report = read_report(archive_, description_["report"], model);
    const bool classes = model.task == Task::classification;
    model.feature_names = names("feature_names", inputs);
    model.target_names = names("target_names", classes ? 1 : outputs);
    model.class_names = names("class_names", classes ? outputs : 0);
    return {std::move(model), source(inputs)};
  }

 private:
  static Deviation deviation(const Json& value) {
    return {number_or_nan(value.at("rms")), number_or_nan(value.at("max"))};
  }

  fusefit::Features features(const Json& about, const Mlp& readout) const {
    fusefit::Features features{.kind = archive_.choice<FeatureKind>(about, "kind", feature_kind_names),
                               .inputs = about.at("inputs"),
                               .count = readout.layers.front().inputs,
                               .gamma = about.at("gamma"),
                               .degree = about.at("degree")};
    features.weights = archive_.values("features.weights", {features.inputs, features.count});
    if (features.kind != FeatureKind::gaussian)
      features.biases = archive_.values("features.biases", {features.count});
    return features;
  }

  std::vector<std::string> names(const char* key, Index count) const {
    std::vector<std::string> result;
    for (const Json& name : description_.at(key)) {
      const auto bytes =
          name.is_array() ? name.get<std::vector<std::uint8_t>>() : std::vector<std::uint8_t>();
      result.push_back(name.is_array() ? std::string(bytes.begin(), bytes.end()) : name.get<std::string>());
    }
    if (!result.empty() && std::ssize(result) != count) {
      archive_.fail(fmt::format("it has {} {} where its network needs {}", result.size(), key, count));
    }
    return result;
  }

  Source source(Index inputs) const {
    Source source{.target_columns = description_.at("target_columns"),
                  .ignored_columns = description_.at("ignored_columns")};
    if (description_.contains("index_base")) source.index_base = description_["index_base"].get<int>();
    if (source.index_base && source.index_base != 0 && source.index_base != 1)
      archive_.fail("its index_base is not 0 or 1");
    std::set<Index> columns(source.target_columns.begin(), source.target_columns.end());
    columns.insert(source.ignored_columns.begin(), source.ignored_columns.end());
    const Index count = std::ssize(source.target_columns) + std::ssize(source.ignored_columns);
    if (std::ssize(columns) != count ||
        (count > 0 && (*columns.begin() < 0 || *columns.rbegin() >= inputs + count))) {
      archive_.fail("its target_columns and ignored_columns do not fit its network");
    }
    return source;
  }

  const ArchiveReader& archive_;
  const Json& description_;
};

}  // namespace

std::string model_to_bytes(const Model& model, const Source& source) {
  ArchiveWriter archive;
  Json description = describe(model, source);
  description["network"] = archive.put("", model.network);
  if (const auto& features = model.features) {
    description["features"] = {{"kind", name(features->kind)},
                               {"inputs", features->inputs},
                               {"gamma", features->gamma},
                               {"degree", features->degree}};
    archive.put("features.weights", {features->inputs, features->count}, features->weights);
    if (!features->biases.empty()) archive.put("features.biases", features->biases);
  }
  archive.put("preparation.offset", model.preparation.offset);
  archive.put("preparation.scale", model.preparation.scale);
  archive.put("preparation.knee", model.preparation.knee);
  archive.put("output.offset", model.output_offset);
  archive.put("output.scale", model.output_scale);
  if (model.report) description["report"] = write_report(archive, *model.report);
  return archive.bytes("model", description);
}

void save_model(const std::string& path, const Model& model, const Source& source) {
  write_file(path, {model_to_bytes(model, source)});
}

SavedModel read_model(const ArchiveReader& archive) {
  return archive.read_as("model",
                         [&](const Json& description) { return Loader(archive, description).load(); });
}

SavedModel model_from_bytes(std::string_view bytes) { return read_model({"bytes", bytes}); }

SavedModel load_model(const std::string& path) { return read_model({path, InputFile(path).bytes()}); }

}  // namespace fusefit::io
