// A parcel is a label and then the arrays as kernels read them, so one upload unpacks it.
#include "distributed/parcel.hpp"

namespace fusefit::distributed {
namespace {

using kernels::DevicePtr;

struct Label {
  Index rows, columns, value_columns;
  Index entries;  ///< the coordinates that are stored
  Element element;
  bool sparse;
};

/// Where each array lies, in bytes.
struct Layout {
  struct Array {
    Index start, bytes;

    Index next() const { return kernels::round_up<Index>(start + bytes, 256); }
  };

  explicit Layout(const Label& label)
      : coordinates{Array{0, sizeof label}.next(), label.entries * element_bytes(label.element)},
        values{coordinates.next(), label.rows * label.value_columns * Index{sizeof(double)}},
        indices{values.next(), label.sparse ? label.entries * Index{sizeof(std::int32_t)} : 0},
        offsets{indices.next(), label.sparse ? (label.rows + 1) * Index{sizeof(Index)} : 0} {}

  Array coordinates, values, indices, offsets;
};

/// With zeros for its arrays.
Message labelled(const Label& label) {
  Message message(Layout(label).offsets.next());
  std::memcpy(message.data(), &label, sizeof label);
  return message;
}

Label label_of(const Message& message) {
  Label label;
  std::memcpy(&label, message.data(), sizeof label);
  return label;
}

/// Leaves out the gaps between the rows.
void download(Backend& backend, std::byte* target, const kernels::Matrix<const Any>& source) {
  const auto& [data, rows, columns, stride] = source;
  const Index bytes = rows * columns * element_bytes(data.element());
  if (stride == columns) return backend.download(target, data, bytes);
  const Buffer<std::byte> packed(backend, bytes);
  backend.pack({rows, columns, data, stride, 1, {raw(packed.data()), data.element()}, columns, 1});
  backend.download(target, packed.data(), bytes);
}

}  // namespace

Message pack_side(Backend& backend, const PairSide& side) {
  const kernels::AnyRows& points = side.points;
  if (points.count == 0) return {};
  std::vector<Index> offsets(points.sparse() ? points.count + 1 : 0);
  backend.download(offsets.data(), points.offsets, offsets.size() * sizeof(Index));
  const Index entries = points.sparse() ? offsets.back() - offsets.front() : points.count * points.columns;
  const Label label{points.count, points.columns,          side.values.columns,
                    entries,      points.values.element(), points.sparse()};
  const Layout at(label);
  Message message = labelled(label);
  std::byte* const start = message.data();
  if (label.value_columns > 0) download(backend, start + at.values.start, side.values);
  if (!label.sparse) {
    download(backend, start + at.coordinates.start,
             {points.values, points.count, points.columns, points.stride});
    return message;
  }
  const Index first = offsets.front();
  for (Index& offset : offsets) offset -= first;
  std::memcpy(start + at.offsets.start, offsets.data(), at.offsets.bytes);
  download(backend, start + at.coordinates.start, {points.values + first, 1, entries});
  backend.download(start + at.indices.start, points.indices + first, at.indices.bytes);
  return message;
}

Message join_sides(const Message& first, const Message& second) {
  if (first.empty() || second.empty()) return first.empty() ? second : first;
  const Label front = label_of(first), back = label_of(second);
  Label both = front;
  both.rows += back.rows;
  both.entries += back.entries;
  Message message = labelled(both);
  const Layout in_first(front), in_second(back), at(both);
  for (const auto array : {&Layout::coordinates, &Layout::values, &Layout::indices, &Layout::offsets}) {
    const Layout::Array a = in_first.*array, b = in_second.*array, joined = at.*array;
    // The second's offsets begin with a 0, which the first's last one overwrites.
    std::copy_n(second.data() + b.start, b.bytes, message.data() + joined.start + joined.bytes - b.bytes);
    std::copy_n(first.data() + a.start, a.bytes, message.data() + joined.start);
  }
  auto* const offsets = reinterpret_cast<Index*>(message.data() + at.offsets.start);
  for (Index row = front.rows + 1; both.sparse && row <= both.rows; ++row) offsets[row] += front.entries;
  return message;
}

Parcel::Parcel(Backend& backend, Message&& message) {
  const Message arrival = std::move(message);
  if (arrival.empty()) return;
  const Label label = label_of(arrival);
  const Layout at(label);
  bytes_ = Buffer<std::byte>(backend, arrival);
  const auto array = [&](const Layout::Array& place) -> const void* {
    return raw(bytes_.data() + place.start);
  };
  side_.points = {{array(at.coordinates), label.element}, label.rows, label.columns};
  side_.values = {DevicePtr(static_cast<const double*>(array(at.values))), label.rows, label.value_columns};
  if (!label.sparse) return;
  side_.points.offsets = DevicePtr(static_cast<const Index*>(array(at.offsets)));
  side_.points.indices = DevicePtr(static_cast<const std::int32_t*>(array(at.indices)));
}

}  // namespace fusefit::distributed
