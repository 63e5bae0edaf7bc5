#pragma once

#include <nlohmann/json.hpp>
#include <utility>

namespace fusefit::io {

/// The library would cast any number to an integer type, 0.5 and 1e300 too.
template <class T, class = void>
struct ExactIntegers : nlohmann::adl_serializer<T> {
  struct Inexact : nlohmann::json::exception {
    Inexact() : exception(0, "it has a number that should be whole and is not, or is out of range") {}
  };

  template <class Value>
  static void from_json(const Value& json, T& value) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      const auto fits = [](const auto* number) { return number != nullptr && std::in_range<T>(*number); };
      if (json.is_number_unsigned() ? !fits(json.template get_ptr<const std::uint64_t*>())
                                    : !fits(json.template get_ptr<const std::int64_t*>()))
        throw Inexact();
    }
    nlohmann::adl_serializer<T>::from_json(json, value);
  }
};

using Json = nlohmann::basic_json<std::map, std::vector, std::string, bool, std::int64_t, std::uint64_t,
                                  double, std::allocator, ExactIntegers>;

}  // namespace fusefit::io
