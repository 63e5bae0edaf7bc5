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

/// Where each array starts, in bytes.
struct Layout {
  explicit Layout(const Label& label)
      : coordinates(after(0, sizeof label)),
        values(after(coordinates, label.entries * element_bytes(label.element))),
        offsets(after(values, label.rows * label.value_columns * sizeof(double))),
        indices(after(offsets, label.sparse ? (label.rows + 1) * sizeof(Index) : 0)),
        end(after(indices, label.sparse ? label.entries * sizeof(std::int32_t) : 0)) {}

  static Index after(Index start, Index bytes) { return kernels::round_up<Index>(start + bytes, 256); }

  Index coordinates, values, offsets, indices, end;
};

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
  Message message(at.end);
  std::byte* const start = message.data();
  std::memcpy(start, &label, sizeof label);
  if (label.value_columns > 0) download(backend, start + at.values, side.values);
  if (!label.sparse) {
    download(backend, start + at.coordinates, {points.values, points.count, points.columns, points.stride});
    return message;
  }
  const Index first = offsets.front();
  for (Index& offset : offsets) offset -= first;
  std::memcpy(start + at.offsets, offsets.data(), offsets.size() * sizeof(Index));
  download(backend, start + at.coordinates, {points.values + first, 1, entries});
  backend.download(start + at.indices, points.indices + first, entries * sizeof(std::int32_t));
  return message;
}

Parcel::Parcel(Backend& backend, Message&& message) {
  const Message arrival = std::move(message);
  if (arrival.empty()) return;
  Label label;
  std::memcpy(&label, arrival.data(), sizeof label);
  const Layout at(label);
  bytes_ = Buffer<std::byte>(backend, arrival);
  const auto array = [&](Index start) -> const void* { return raw(bytes_.data() + start); };
  side_.points = {{array(at.coordinates), label.element}, label.rows, label.columns};
  side_.values = {DevicePtr(static_cast<const double*>(array(at.values))), label.rows, label.value_columns};
  if (!label.sparse) return;
  side_.points.offsets = DevicePtr(static_cast<const Index*>(array(at.offsets)));
  side_.points.indices = DevicePtr(static_cast<const std::int32_t*>(array(at.indices)));
}

}  // namespace fusefit::distributed
