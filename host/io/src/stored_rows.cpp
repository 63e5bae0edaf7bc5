#include "stored_rows.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>

#include "npy.hpp"
#include "sheet.hpp"

namespace fusefit::io {
namespace {

class OpenFile {
 public:
  explicit OpenFile(std::string path)
      : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) refuse("{}: cannot be read: {}", path_, std::strerror(errno));
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { close(descriptor_); }

  void read(Index offset, Index bytes, char* target) const {
    for (Index done = 0; done < bytes;) {
      const ssize_t got = pread(descriptor_, target + done, bytes - done, offset + done);
      if (got == 0) refuse("{}: was cut short while it was being read", path_);
      if (got < 0 && errno != EINTR)
        throw Error(ErrorCode::system, fmt::format("{}: cannot be read: {}", path_, std::strerror(errno)));
      done += std::max<ssize_t>(got, 0);
    }
  }

 private:
  std::string path_;
  int descriptor_;
};

/// The window doubles while the rows that are asked for follow closely, and shrinks at a jump. In Fortran's
/// order it is a piece of each column.
class NpyRows final : public StoredTable {
 public:
  NpyRows(std::unique_ptr<OpenFile> file, const NpyLayout& layout)
      : file_(std::move(file)),
        layout_(layout),
        pieces_(layout.fortran_order ? layout.columns : 1),
        step_(layout.columns / pieces_ * layout.item_bytes),
        values_(layout.columns) {}

  Index rows() const override { return layout_.rows; }
  Index columns() const override { return layout_.columns; }

  std::span<const double> row(Index i) const override {
    if (i < first_ || i >= first_ + count_) move_window(i);
    layout_.convert(window_.data() + (i - first_) * step_,
                    layout_.fortran_order ? pitch_ : layout_.item_bytes, layout_.big_endian, values_);
    return values_;
  }

 private:
  void move_window(Index first) const {
    constexpr Index near = 16 << 10, least_piece = 512, most_piece = 256 << 10, most_window = 16 << 20;
    const Index gap = (first - first_ - count_) * step_;
    const Index piece = gap >= 0 && gap <= near ? std::max(2 * count_ * step_, least_piece) : least_piece;
    const Index count = std::clamp<Index>(std::min({piece, most_piece, most_window / pieces_}) / step_, 1,
                                          layout_.rows - first);
    // An odd number of cache lines spreads a row's values over the cache.
    pitch_ = count * step_ < 64 ? count * step_ : (count * step_ + 63) / 64 * 64 | 64;
    window_.resize(std::max<std::size_t>(window_.size(), pieces_ * pitch_));
    count_ = 0;  // in case a read fails
    for (Index p = 0; p < pieces_; ++p)
      file_->read(layout_.offset + (p * layout_.rows + first) * step_, count * step_, &window_[p * pitch_]);
    first_ = first;
    count_ = count;
  }

  std::unique_ptr<OpenFile> file_;
  NpyLayout layout_;
  Index pieces_, step_;  ///< the window's pieces, and the bytes that a row takes in each
  mutable std::vector<char> window_;
  mutable Index first_ = 0, count_ = 0, pitch_ = 0;
  mutable std::vector<double> values_;
};

class ChosenColumns final : public StoredTable {
 public:
  ChosenColumns(std::shared_ptr<const StoredTable> table, std::string path, std::vector<Index> columns)
      : table_(std::move(table)),
        path_(std::move(path)),
        columns_(std::move(columns)),
        values_(columns_.size()) {}

  Index rows() const override { return table_->rows(); }
  Index columns() const override { return std::ssize(columns_); }

  std::span<const double> row(Index i) const override {
    if (i == held_) return values_;
    held_ = -1;
    const std::span<const double> all = table_->row(i);
    for (std::size_t j = 0; j < columns_.size(); ++j) {
      const double value = values_[j] = all[columns_[j]];
      if (!std::isfinite(value))
        refuse("{}, element [{}, {}]: is {}; every value must be a finite number", path_, i, columns_[j],
               value);
    }
    held_ = i;
    return values_;
  }

 private:
  std::shared_ptr<const StoredTable> table_;
  std::string path_;
  std::vector<Index> columns_;
  mutable std::vector<double> values_;
  mutable Index held_ = -1;
};

class Classes final : public StoredTable {
 public:
  Classes(std::shared_ptr<const StoredTable> column, std::vector<double> labels)
      : column_(std::move(column)), labels_(std::move(labels)) {}

  Index rows() const override { return column_->rows(); }
  Index columns() const override { return 1; }

  std::span<const double> row(Index i) const override {
    const double label = column_->row(i)[0];
    const auto found = std::ranges::lower_bound(labels_, label);
    if (found == labels_.end() || *found != label)
      refuse("the label of row {} changed while it was being read", i);
    position_ = static_cast<double>(found - labels_.begin());
    return {&position_, 1};
  }

 private:
  std::shared_ptr<const StoredTable> column_;
  std::vector<double> labels_;
  mutable double position_ = 0;
};

}  // namespace

std::shared_ptr<const StoredTable> open_stored_npy(const std::string& path, Index least_values) {
  constexpr Index longest_header = 1 << 17;
  struct stat status {};
  // Opening a pipe to find out would use it up.
  if (path == "-" || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_size < least_values)
    return nullptr;
  auto file = std::make_unique<OpenFile>(path);
  std::string head(std::min<Index>(status.st_size, longest_header), 0);
  file->read(0, std::ssize(head), head.data());
  const std::optional<NpyLayout> layout =
      is_npy(head) ? layout_of_numbers(path, head, status.st_size) : std::nullopt;
  if (!layout || layout->rows * layout->columns < std::max<Index>(least_values, 1)) return nullptr;
  return std::make_shared<NpyRows>(std::move(file), *layout);
}

std::shared_ptr<const StoredTable> stored_columns(std::shared_ptr<const StoredTable> table, std::string path,
                                                  std::vector<Index> columns) {
  return std::make_shared<ChosenColumns>(std::move(table), std::move(path), std::move(columns));
}

std::shared_ptr<const StoredTable> stored_classes(std::shared_ptr<const StoredTable> column,
                                                  std::vector<double> labels) {
  return std::make_shared<Classes>(std::move(column), std::move(labels));
}

}  // namespace fusefit::io
