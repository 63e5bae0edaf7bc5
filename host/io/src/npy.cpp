#include "npy.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstring>

#include "bytes.hpp"
#include "fusefit/io/output.hpp"
#include "in_order.hpp"
#include "jobs.hpp"
#include "memory.hpp"
#include "numbers.hpp"
#include "rows.hpp"

namespace fusefit::io {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";

struct Array {
  std::string_view type;  // as in "<f8": byte order, kind, size
  bool fortran_order = false;
  Index rows = 0;
  Index columns = 1;
  Index item_bytes = 0;
  std::string_view data;

  const char* item(Index i, Index j) const {
    return data.data() + (fortran_order ? j * rows + i : i * columns + j) * item_bytes;
  }
};

template <class T>
T load(const char* item, bool big_endian) {
  std::array<char, sizeof(T)> bytes;
  std::memcpy(bytes.data(), item, sizeof(T));
  if (big_endian) std::reverse(bytes.begin(), bytes.end());
  return std::bit_cast<T>(bytes);
}

struct Half {
  std::uint16_t bits;

  explicit operator double() const {
    const int exponent = (bits >> 10) & 31, fraction = bits & 1023;
    double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
    return bits >> 15 ? -size : size;
  }
};

/// What follows "'key':" in the header.
std::string_view value_of(const std::string& path, std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) refuse("{}: the .npy header lacks '{}'", path, key);
  return trim(header.substr(colon + 1));
}

void read_shape(const std::string& path, std::string_view value, Array& array) {
  const std::string_view shape = value.substr(0, value.find(')') + 1);
  if (!shape.starts_with('(')) refuse("{}: the .npy header has no valid shape", path);
  std::string numbers(shape.substr(1, shape.size() - 2));
  // Python 2 wrote an L after each.
  std::replace_if(
      numbers.begin(), numbers.end(), [](char c) { return c == ',' || c == 'L'; }, ' ');
  std::vector<Index> sizes;
  for (std::string_view rest = numbers; !trim(rest).empty();) {
    sizes.push_back(parse_integer(take_token(rest)).value_or(-1));
    if (sizes.back() < 0) refuse("{}: the .npy header has the impossible shape {}", path, quote(shape));
  }
  if (sizes.empty() || sizes.size() > 2) {
    refuse("{}: the array has shape {}; reshape it to rows x columns", path, quote(shape));
  }
  array.rows = sizes[0];
  if (sizes.size() == 2) array.columns = sizes[1];
  if (array.columns == 0 || array.columns > max_table_columns) {
    refuse("{}: the array has {} columns; 1 to {} are allowed", path, array.columns, max_table_columns);
  }
}

void read_type(const std::string& path, std::string_view value, Array& array) {
  if (value.starts_with('[')) refuse("{}: holds records; save a plain array of numbers", path);
  if (!value.empty()) array.type = value.substr(1, value.find(value.front(), 1) - 1);
  if (array.type.starts_with("|O")) {
    refuse("{}: holds pickled Python objects; save it after .astype(float), or .astype(str) for labels",
           path);
  }
  const Index size = array.type.size() < 3 ? 0 : parse_integer(array.type.substr(2)).value_or(0);
  if (size <= 0 || size > (1 << 20))
    refuse("{}: the element type {} is not a real number", path, quote(array.type));
  array.item_bytes = array.type[1] == 'U' ? 4 * size : size;
}

/// `unseen` more bytes follow in the file.
Array read_header(const std::string& path, std::string_view bytes, Index unseen = 0) {
  constexpr std::size_t length_at = npy_magic.size() + 2;
  if (bytes.size() < length_at + 4) refuse("{}: the .npy file is cut short in its header", path);
  const int version = static_cast<unsigned char>(bytes[npy_magic.size()]);
  if (version < 1 || version > 3) refuse("{}: .npy version {} is not one of 1 to 3", path, version);
  const char* field = bytes.data() + length_at;
  const std::size_t length =
      version == 1 ? load<std::uint16_t>(field, false) : load<std::uint32_t>(field, false);
  bytes.remove_prefix(length_at + (version == 1 ? 2 : 4));
  if (bytes.size() < length) refuse("{}: the .npy file is cut short in its header", path);

  const std::string_view header = bytes.substr(0, length);
  Array array{.fortran_order = value_of(path, header, "fortran_order").starts_with("True"),
              .data = bytes.substr(length)};
  read_type(path, value_of(path, header, "descr"), array);
  read_shape(path, value_of(path, header, "shape"), array);
  const Index row_bytes = array.columns * array.item_bytes, size = std::ssize(array.data) + unseen;
  if (size / row_bytes != array.rows || size % row_bytes != 0) {
    refuse("{}: the header promises {} x {} elements of {} bytes, but {} bytes follow; the file is {}", path,
           array.rows, array.columns, array.item_bytes, size,
           size / row_bytes < array.rows ? "cut short" : "more than one array");
  }
  return array;
}

template <class T>
bool all_finite(std::span<const T> values) {
  // An exponent of all ones carries into the sign; written so, the loop is vectorised.
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  constexpr auto exponent = std::bit_cast<Bits>(std::numeric_limits<T>::infinity());
  constexpr auto one = std::bit_cast<Bits>(std::numeric_limits<T>::min());
  Bits carries = 0;
  const auto carry = [&](std::size_t k) { return (std::bit_cast<Bits>(values[k]) & exponent) + one; };
  // Memory delivers four streams faster than one.
  const std::size_t quarter = values.size() / 4;
  for (std::size_t k = 0; k < quarter; ++k)
    carries |= carry(k) | carry(k + quarter) | carry(k + 2 * quarter) | carry(k + 3 * quarter);
  for (std::size_t k = 4 * quarter; k < values.size(); ++k) carries |= carry(k);
  return carries >> (8 * sizeof(T) - 1) == 0;
}

/// The file's own elements. Null unless it is mapped, and they are aligned and finite.
template <class T>
std::shared_ptr<const Table> view_in_place(const InputFile& file, const Array& array, int threads) {
  if (!file.mapping() || (array.data.data() - file.bytes().data()) % sizeof(T) != 0) return nullptr;
  require_memory(file.name(), static_cast<double>(array.data.size()));
  const std::span<const T> values(reinterpret_cast<const T*>(array.data.data()), array.rows * array.columns);
  // A millisecond's work, which is about what starting a thread takes.
  constexpr Index least_part = (1 << 24) / sizeof(T);
  const Index parts = std::max<Index>(std::ssize(values) / least_part, 1),
              part = (std::ssize(values) + parts - 1) / parts;
  std::atomic<bool> finite = true;
  run_jobs(kernels::cpu_threads({.threads = threads}), parts, [&](Index k) {
    if (!all_finite(values.subspan(k * part, std::min(part, std::ssize(values) - k * part)))) finite = false;
  });
  if (!finite) return nullptr;
  const MatrixView<const T> view{values.data(), array.rows, array.columns,
                                 array.fortran_order ? 1 : array.columns,
                                 array.fortran_order ? array.rows : 1};
  const auto both = std::make_shared<std::pair<Table, std::shared_ptr<const void>>>(view, file.mapping());
  return {both, &both->first};
}

/// Any one of them refuses a column, so only a band's first becomes a word.
void set_aside_non_finite(Rows& band) {
  std::vector<double>& values = band.cells.values;
  const Index columns = band.cells.columns;
  if (all_finite<double>(values)) return;
  std::vector<bool> seen(columns);
  for (Index e = 0; e < std::ssize(values); ++e) {
    if (std::isfinite(values[e])) continue;
    if (!seen[e % columns])
      band.remarks.push_back({Remark::word, e % columns, {e / columns, std::to_string(values[e])}});
    seen[e % columns] = true;
    values[e] = 0;
  }
}

template <class T>
void read_numbers(const Array& array, Index first, Rows& band) {
  const bool big_endian = array.type[0] == '>';
  const Index rows = band.cells.rows;
  // `count` elements that lie side by side in the file, from (first, j) on.
  const auto convert = [&](Index j, Index count, Index stride) {
    const char* items = array.item(first, j);
    double* values = &band.cells.values[j];
    for (Index k = 0; k < count; ++k)
      values[k * stride] = static_cast<double>(load<T>(items + k * sizeof(T), big_endian));
  };
  if (array.fortran_order) {
    for (Index j = 0; j < array.columns; ++j) convert(j, rows, array.columns);
  } else {
    convert(0, rows * array.columns, 1);
  }
  if constexpr (!std::is_integral_v<T>) {
    set_aside_non_finite(band);
  } else if (sizeof(T) == 8 && array.columns == 1) {
    for (Index i = 0; i < rows; ++i) {
      if (std::abs(band.cells.values[i]) < 0x1p53) continue;
      const std::string digits = std::to_string(load<T>(array.item(first + i, 0), big_endian));
      band.remarks.push_back({Remark::code, 0, {i, digits}});
    }
  }
}

void read_strings(const Array& array, Index first, Rows& band) {
  std::u32string characters(array.item_bytes / 4, 0);
  const Index rows = band.cells.rows;
  for (Index& i = band.cells.rows = 0; i < rows; ++i) {
    for (Index j = 0; j < array.columns; ++j) {
      const char* item = array.item(first + i, j);
      std::string text(item, array.item_bytes);
      if (array.type[1] == 'U') {
        for (Index k = 0; k < std::ssize(characters); ++k) {
          characters[k] = load<char32_t>(item + 4 * k, array.type[0] == '>');
        }
        text = to_utf8(characters);
      }
      text.erase(text.find_last_not_of('\0') + 1);
      band.cells.values[i * array.columns + j] = band.read(j, trim(text));
    }
  }
}

template <class T>
void convert_numbers(const char* items, Index step, bool big_endian, std::span<double> values) {
  for (Index k = 0; k < std::ssize(values); ++k)
    values[k] = static_cast<double>(load<T>(items + k * step, big_endian));
}

struct Reader {
  void (*read)(const Array&, Index, Rows&);
  decltype(NpyLayout::convert) convert;
};

template <class T>
constexpr Reader of_numbers{read_numbers<T>, convert_numbers<T>};

Reader reader_of(const std::string& path, std::string_view type) {
  constexpr std::pair<std::string_view, Reader> readers[] = {
      {"f8", of_numbers<double>},
      {"f4", of_numbers<float>},
      {"f2", of_numbers<Half>},
      {"i8", of_numbers<std::int64_t>},
      {"i4", of_numbers<std::int32_t>},
      {"i2", of_numbers<std::int16_t>},
      {"i1", of_numbers<std::int8_t>},
      {"u8", of_numbers<std::uint64_t>},
      {"u4", of_numbers<std::uint32_t>},
      {"u2", of_numbers<std::uint16_t>},
      {"u1", of_numbers<std::uint8_t>},
      {"b1", of_numbers<std::uint8_t>},
      {sizeof(long double) == 16 ? "f16" : "", of_numbers<long double>}};
  if (type[1] == 'U' || type[1] == 'S') return {read_strings, nullptr};
  for (const auto& [name, reader] : readers) {
    if (type.substr(1) == name) return reader;
  }
  refuse("{}: the element type {} is not a real number", path, quote(type));
}

}  // namespace

bool is_npy(std::string_view bytes) { return bytes.starts_with(npy_magic); }

Sheet read_npy(InputFile& file, const Hints& hints) {
  const Array array = read_header(file.name(), file.bytes());
  const auto read = reader_of(file.name(), array.type).read;
  Sheet sheet{.path = file.name(), .format = Format::npy, .cells = {array.rows, array.columns}};
  if (array.rows == 0) return sheet;
  if (hints.takes_whole && hints.takes_whole(array.columns)) {
    if (array.type == "<f4") sheet.cells.mapped = view_in_place<float>(file, array, hints.threads);
    if (array.type == "<f8") sheet.cells.mapped = view_in_place<double>(file, array, hints.threads);
  }
  sheet.columns.resize(array.columns);
  if (sheet.cells.mapped) return sheet;
  const bool words = array.type[1] == 'U' || array.type[1] == 'S';
  const Index count = array.rows * array.columns;
  require_memory(file.name(), static_cast<double>(count * (sizeof(double) + words * sizeof(Word))));
  reserve_large(sheet.cells.values, count);
  // A band stays in cache while it is transposed and checked.
  const Index band_rows = std::max<Index>((1 << 15) / array.columns, array.fortran_order ? 16 : 1);
  const auto convert = [&](Index number, Rows& band) {
    band.cells.rows = std::min(band_rows, array.rows - number * band_rows);
    band.cells.columns = array.columns;
    band.cells.values.resize(band.cells.rows * array.columns);
    read(array, number * band_rows, band);
  };
  const auto append = [&](Index number, Rows& band) {
    sheet.cells.values.insert(sheet.cells.values.end(), band.cells.values.begin(), band.cells.values.end());
    band.pass_remarks(sheet.columns, number * band_rows);
    if (!array.fortran_order) file.release_before(array.item(number * band_rows, 0));
  };
  run_in_order<Rows>(hints.threads, (array.rows + band_rows - 1) / band_rows, convert, append);
  return sheet;
}

std::optional<NpyLayout> layout_of_numbers(const std::string& path, std::string_view head, Index file_bytes) {
  const Array array = read_header(path, head, file_bytes - std::ssize(head));
  const auto convert = reader_of(path, array.type).convert;
  if (convert == nullptr) return {};
  return NpyLayout{
      array.rows,          array.columns,        array.item_bytes, array.data.data() - head.data(),
      array.fortran_order, array.type[0] == '>', convert};
}

std::string npy_header(std::string_view type, Index rows, Index columns) {
  const std::string shape =
      columns == 1 ? fmt::format("({},)", rows) : fmt::format("({}, {})", rows, columns);
  const std::string dictionary =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': {}, }}", type, shape);
  // Version 1.0, and a header so long that the elements start at byte 128.
  constexpr std::array<std::uint8_t, 4> version_and_length = {1, 0, 118, 0};
  return fmt::format("{}{}{:117}\n", npy_magic, bytes_of(version_and_length), dictionary);
}

void write_npy(const std::string& path, std::string_view type, Index rows, Index columns,
               std::string_view elements) {
  write_file(path, {npy_header(type, rows, columns), elements});
}

}  // namespace fusefit::io
