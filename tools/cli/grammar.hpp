// How a command declares its options. Ranges are the library's to check; here a value only has to be of its
// kind. CLI11 does the parsing, and takes so long to compile that only grammar.cpp includes it.
#pragma once

#include <charconv>
#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fusefit/view.hpp"

namespace fusefit::cli {

/// An option's value, as it was typed.
struct Value {
  std::string option;
  std::string text;

  [[noreturn]] void refuse(std::string_view cause) const;

  // CLI11's own conversions read 010 as eight, and -1 as the largest seed.
  template <class T>
  T number(std::string_view kind) const {
    T result{};
    const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), result);
    if (error == std::errc::result_out_of_range) refuse("is out of range");
    if (error != std::errc{} || stop != text.data() + text.size())
      refuse(std::string("is not ").append(kind));
    return result;
  }

  Index whole() const { return number<Index>("a whole number"); }
  /// The parts between commas.
  std::vector<Value> items() const;
  /// The position among `known`.
  int one_of(std::span<const std::string_view> known) const;
};

struct Option {
  enum class Takes { nothing, a_value, a_value_each_time, a_list };

  std::string names;  ///< as in "--name,-n"; a positional one has no dash
  std::string kind;   ///< of its value, for the help
  std::string help, group;
  std::function<void(const Value&)> store;
  Takes takes = Takes::a_value;
  bool required = false;
  std::string needs, excludes;  ///< an earlier option, if any
};

/// An option that the command line has.
struct Given {
  std::string name, group;
  std::string value;  ///< the first
};

/// What a grammar's functions refer to must outlive the parse.
struct Grammar {
  std::deque<Option> options;
  std::string group = "Options";  ///< the heading of those that are added next
  /// Once all are stored, it may refuse options that do not go together.
  std::function<void(std::span<const Given>)> check;

  Option& add(std::string names, std::string kind, std::string help, std::function<void(const Value&)> store);
  Option& add_text(std::string names, std::string kind, std::string help, std::string& text);
  Option& add_columns(std::string names, std::string help, std::vector<std::string>& columns);
  Option& add_flag(std::string names, std::string help, const std::function<void()>& raise);
};

struct Subcommand {
  std::string name, help;
  std::function<void(Grammar&)> declare;
};

struct Parsed {
  std::size_t subcommand;
  std::vector<std::string> options;  ///< all that it has, as "--name"
};

/// Stores the options. Empty where the words asked for help or the version, which has then been printed.
std::optional<Parsed> parse(std::span<const Subcommand> subcommands, std::span<const char* const> words);

}  // namespace fusefit::cli
