#pragma once

#include <cstdint>
#include <type_traits>

#pragma GCC visibility push(default)
namespace fusefit {

/// The bits of CUDA's __nv_bfloat16 and __half.
struct Bfloat16 {
  std::uint16_t bits;
};
struct Float16 {
  std::uint16_t bits;
};

/// The number types that views may hold.
enum class Element { f64, f32, bf16, f16 };

template <class T>
concept Number = std::is_same_v<const T, const double> || std::is_same_v<const T, const float> ||
    std::is_same_v<const T, const Bfloat16> || std::is_same_v<const T, const Float16>;

template <Number T>
inline constexpr Element element_of = std::is_same_v<const T, const double>     ? Element::f64
                                      : std::is_same_v<const T, const float>    ? Element::f32
                                      : std::is_same_v<const T, const Bfloat16> ? Element::bf16
                                                                                : Element::f16;

constexpr int element_bytes(Element element) {
  return element == Element::f64 ? 8 : element == Element::f32 ? 4 : 2;
}

}  // namespace fusefit
#pragma GCC visibility pop
