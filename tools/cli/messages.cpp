#include "messages.hpp"

#include <algorithm>

namespace fusefit::cli {
namespace {

/// Empty for a name that no option or file stands for.
std::string users_term(std::string name, const Arguments& arguments) {
  const auto first_of = [](const std::string& a, const std::string& b) { return a.empty() ? b : a; };
  const std::pair<std::string_view, std::string> others[] = {
      {"x", arguments.data},
      {"a", arguments.data},
      {"queries", arguments.data},
      {"b", first_of(arguments.pairs.other, arguments.data)},
      {"points", first_of(arguments.pairs.other, arguments.data)},
      {"y", first_of(arguments.read.labels, arguments.data)},
      {"count", arguments.command == Command::distance ? "--neighbours" : "--features"},
      {"network", first_of(arguments.model_path, "--hidden")}};
  for (const auto& [library, user] : others) {
    if (name == library) return user;
  }
  if (!arguments.model_path.empty() && (name == "model" || name == "features")) return arguments.model_path;
  std::ranges::replace(name, '_', '-');
  return std::ranges::count(arguments.options, name.insert(0, "--")) > 0 ? name : "";
}

}  // namespace

std::string in_users_terms(const std::string& message, const Arguments& arguments) {
  const std::size_t colon = message.find(": ");
  if (colon == std::string::npos) return message;
  std::vector<std::string> files = arguments.inputs();
  files.push_back(arguments.out);
  std::string terms;
  for (std::size_t start = 0, end = 0; start < colon; start = end + 2) {
    end = std::min(message.find(", ", start), colon);
    const std::string name = message.substr(start, end - start), term = users_term(name, arguments);
    if (term.empty() || std::ranges::count(files, name) > 0) return message;
    terms.append(terms.empty() ? "" : ", ").append(term);
  }
  return terms + message.substr(colon);
}

}  // namespace fusefit::cli
