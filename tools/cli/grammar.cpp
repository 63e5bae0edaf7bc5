#include "grammar.hpp"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "fusefit/context.hpp"
#include "fusefit/error.hpp"

namespace fusefit::cli {
namespace {

void declare(const Option& option, CLI::App& command) {
  using enum Option::Takes;
  const auto store_each = [option](const CLI::results_t& texts) {
    const std::string name = option.names.substr(0, option.names.find(','));
    for (const std::string& text : texts) {
      // Most often an unset shell variable.
      if (text.empty()) throw Error(ErrorCode::bad_input, name + ": the value is empty");
      option.store({name, text});
    }
    return true;
  };
  const auto raise = [store = option.store] { store({}); };
  CLI::Option& added =
      option.takes == nothing
          ? *command.add_flag_callback(option.names, raise, option.help)
          : *command.add_option(option.names, store_each, option.help)->type_name(option.kind);
  added.group(option.group)->required(option.required);
  if (option.takes == a_value_each_time) added.multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (option.takes == a_list) added.expected(1, -1)->allow_extra_args();
  if (!option.needs.empty()) added.needs(command.get_option(option.needs));
  if (!option.excludes.empty()) added.excludes(command.get_option(option.excludes));
}

void declare(const Subcommand& subcommand, CLI::App& command) {
  Grammar grammar;
  subcommand.declare(grammar);
  for (const Option& option : grammar.options) declare(option, command);
  if (!grammar.check) return;
  command.callback([&command, check = grammar.check] {
    std::vector<Given> given;
    for (const CLI::Option* option : command.get_options()) {
      if (!option->empty())
        given.push_back({option->get_name(), option->get_group(), option->results().front()});
    }
    check(given);
  });
}

}  // namespace

void Value::refuse(std::string_view cause) const {
  throw Error(ErrorCode::bad_input, fmt::format("{}: '{}' {}", option, text, cause));
}

std::vector<Value> Value::items() const {
  std::vector<Value> parts;
  for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find(',', start), text.size());
    parts.push_back({option, CLI::detail::trim_copy(text.substr(start, end - start))});
  }
  return parts;
}

int Value::one_of(std::span<const std::string_view> known) const {
  const auto found = std::find(known.begin(), known.end(), text);
  if (found != known.end()) return static_cast<int>(found - known.begin());
  refuse(fmt::format("is not known; choose from {}", fmt::join(known, ", ")));
}

Option& Grammar::add(std::string names, std::string kind, std::string help,
                     std::function<void(const Value&)> store) {
  return options.emplace_back(
      Option{std::move(names), std::move(kind), std::move(help), group, std::move(store)});
}

Option& Grammar::add_text(std::string names, std::string kind, std::string help, std::string& text) {
  return add(std::move(names), std::move(kind), std::move(help),
             [&text](const Value& value) { text = value.text; });
}

Option& Grammar::add_columns(std::string names, std::string help, std::vector<std::string>& columns) {
  Option& option = add(std::move(names), "COLUMNS", std::move(help),
                       [&columns](const Value& value) { columns.push_back(value.text); });
  option.takes = Option::Takes::a_value_each_time;
  return option;
}

Option& Grammar::add_flag(std::string names, std::string help, const std::function<void()>& raise) {
  Option& option = add(std::move(names), "", std::move(help), [raise](const Value&) { raise(); });
  option.takes = Option::Takes::nothing;
  return option;
}

std::optional<Parsed> parse(std::span<const Subcommand> subcommands, std::span<const char* const> words) {
  CLI::App app("Fits small networks to data on fused kernels.", "fusefit");
  app.set_version_flag("--version", fmt::format("fusefit {}", version()));
  app.require_subcommand(0, 1);
  std::vector<std::string_view> names;
  for (const Subcommand& subcommand : subcommands) {
    CLI::App& command = *app.add_subcommand(subcommand.name, subcommand.help);
    names.emplace_back(subcommand.name);
    // Declaring every command's options would take longer than a small job does.
    if (std::find(words.begin(), words.end(), subcommand.name) != words.end()) declare(subcommand, command);
  }
  try {
    app.parse(static_cast<int>(words.size()), words.data());
    if (app.get_subcommands().empty())
      throw CLI::RequiredError(fmt::format("A command ({})", fmt::join(names, ", ")));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw Error(ErrorCode::bad_input, fmt::format("{}; see --help", error.what()));
  }
  const CLI::App& chosen = *app.get_subcommands()[0];
  Parsed parsed{
      static_cast<std::size_t>(std::find(names.begin(), names.end(), chosen.get_name()) - names.begin())};
  for (const CLI::Option* option : chosen.get_options()) parsed.options.push_back(option->get_name());
  return parsed;
}

}  // namespace fusefit::cli
