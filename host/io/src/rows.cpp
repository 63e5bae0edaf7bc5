// A block is first read on the guess that a row starts at its first line, and without knowing that line's
// number. If it then holds a fault, or the block before it ended inside a quoted field, it is read again in
// its turn. So the result, and the fault that is reported, are those of reading the file from top to bottom.
#include "rows.hpp"

#include <bit>

#include "in_order.hpp"
#include "memory.hpp"
#include "numbers.hpp"

namespace fusefit::io {
namespace {

struct Block {
  Rows rows;
  std::vector<Index> lines, skipped;
  const char *start = nullptr, *stop = nullptr;  // no start where the guess failed
  Index line_count = 0;
};

class BodyReader {
 public:
  BodyReader(InputFile& file, const Lines& lines, Sheet& sheet, const std::function<RowReader()>& make_reader)
      : file_(file),
        body_(lines.rest()),
        sheet_(sheet),
        sparse_(sheet.cells.sparse()),
        width_(sheet.cells.columns),
        make_reader_(make_reader),
        block_bytes_(std::max<Index>(1 << 18, 2 * std::ssize(Lines(lines).next().value_or("")))),
        position_(body_.data()),
        lines_before_(lines.number()) {}

  void read(int threads) {
    const auto guess = [&](Index number, Block& block) {
      try {
        read_block(start_of(number), start_of(number + 1), block);
      } catch (const Error&) {
        block.start = nullptr;
      }
    };
    const auto append = [&](Index number, Block& block) {
      if (block.start != position_) {
        block.rows.marks.clear();
        read_block(position_, start_of(number + 1), block, lines_before_);
      }
      take(block, std::has_single_bit(static_cast<std::size_t>(number + 1)));
    };
    run_in_order<Block>(threads, (std::ssize(body_) + block_bytes_ - 1) / block_bytes_, guess, append);
  }

 private:
  const char* end() const { return body_.data() + body_.size(); }

  const char* start_of(Index block) const {
    if (block == 0) return body_.data();
    Lines lines(body_.substr(std::min(block * block_bytes_, std::ssize(body_)) - 1));
    lines.next();
    return lines.rest().data();
  }

  /// The memory that the rows will take in the sheet.
  static double bytes_of(const Block& block) {
    const Rows& rows = block.rows;
    const std::size_t words = rows.cells.values.size() + rows.cells.offsets.size() + rows.labels.size() +
                              block.lines.size() + block.skipped.size();
    return static_cast<double>(8 * words + 4 * rows.cells.indices.size() +
                               sizeof(Word) * rows.remarks.size());
  }

  /// Reads the rows that start before `limit`. The block counts its lines from 1.
  void read_block(const char* start, const char* limit, Block& block, Index lines_before = 0) const {
    Rows& rows = block.rows;
    const auto clear = [](auto&... lists) { (lists.clear(), ...); };
    clear(rows.cells.values, rows.cells.indices, rows.labels, rows.remarks, block.lines, block.skipped);
    rows.cells.offsets.assign(sparse_, 0);
    rows.cells.rows = 0;
    rows.cells.columns = width_;
    rows.has_index_0 = false;
    rows.marks.resize(sheet_.columns.size());
    require_text(file_, {start, std::max(start, limit)});

    const RowReader read_row = make_reader_();
    Lines lines({start, end()}, lines_before);
    // Short lines of a sparse format may stand for many cells.
    for (double checked = 0x1p24; lines.rest().data() < limit;) {
      const std::string_view line = *lines.next();
      const Index number = lines.number() - lines_before;
      read_row(line, lines, rows);
      (rows.cells.rows > std::ssize(block.lines) ? block.lines : block.skipped).push_back(number);
      if (bytes_of(block) > checked) require_memory(file_.name(), checked *= 2);
    }
    block.start = start;
    block.stop = lines.rest().data();
    block.line_count = lines.number() - lines_before;
  }

  /// With `plan`, first foresees from the rows so far what the whole file will take.
  void take(Block& block, bool plan) {
    Rows& rows = block.rows;
    Matrix& cells = sheet_.cells;
    const double growth = static_cast<double>(body_.size()) / static_cast<double>(block.stop - body_.data());
    bytes_ += bytes_of(block);
    if (plan) require_memory(file_.name(), bytes_ * growth);
    const auto append = [&]<class T>(std::vector<T>& all, std::span<const T> more, Index shift = 0) {
      const std::size_t first = all.size(), size = first + more.size();
      const double slack = growth > 1 ? 1.25 : 1;
      if (size > all.capacity())
        reserve_large(all, static_cast<std::size_t>(slack * growth * static_cast<double>(size)));
      all.insert(all.end(), more.begin(), more.end());
      for (std::size_t k = first; shift != 0 && k < size; ++k) all[k] += shift;
    };
    if (sparse_)
      append(cells.offsets, std::span<const Index>(rows.cells.offsets).subspan(1), cells.offsets.back());
    append(cells.values, {rows.cells.values});
    append(cells.indices, {rows.cells.indices});
    append(sheet_.labels, {rows.labels});
    append(sheet_.lines, {block.lines}, lines_before_);
    for (const Index line : block.skipped) sheet_.skipped.push_back(lines_before_ + line);
    rows.pass_remarks(sheet_.columns, cells.rows);
    cells.rows += rows.cells.rows;
    cells.columns = std::max(cells.columns, rows.cells.columns);
    sheet_.has_index_0 |= rows.has_index_0;
    lines_before_ += block.line_count;
    position_ = block.stop;
    file_.release_before(position_);
  }

  InputFile& file_;
  const std::string_view body_;
  Sheet& sheet_;
  const bool sparse_;
  const Index width_;
  const std::function<RowReader()>& make_reader_;
  const Index block_bytes_;
  // How far the sheet has come.
  const char* position_;
  Index lines_before_;
  double bytes_ = 0;
};

}  // namespace

double Rows::read(Index column, std::string_view cell) {
  const std::optional<double> number = parse_number(cell);
  if (!number || is_code(cell))
    remarks.push_back({number ? Remark::code : Remark::word, column, {cells.rows, std::string(cell)}});
  return number.value_or(0);
}

double Rows::read_either_mark(Index column, std::string_view cell) {
  const auto remark_once = [&](Remark::Kind kind) {
    if ((marks[column] & kind) == 0) remarks.push_back({kind, column, {cells.rows, std::string(cell)}});
    marks[column] |= kind;
  };
  if (const auto number = parse_comma_number(cell)) {
    remark_once(may_be_thousands(cell) ? Remark::comma : Remark::decimal_comma);
    return *number;
  }
  if ((marks[column] & Remark::point) == 0 && cell.find('.') != std::string_view::npos && parse_number(cell))
    remark_once(Remark::point);
  return read(column, cell);
}

void Rows::pass_remarks(std::vector<Column>& columns, Index first_row) {
  for (auto& [kind, j, cell] : remarks) {
    Column& column = columns[j];
    cell.row += first_row;
    column.comma_is_decimal |= kind == Remark::decimal_comma;
    if (kind == Remark::word || kind == Remark::code) {
      (kind == Remark::word ? column.words : column.codes).push_back(std::move(cell));
    } else if (std::optional<Word>& first = kind == Remark::point ? column.point : column.comma; !first) {
      first = std::move(cell);
    }
  }
  remarks.clear();
}

void read_rows(InputFile& file, const Lines& lines, int threads, Sheet& sheet,
               const std::function<RowReader()>& make_reader) {
  BodyReader(file, lines, sheet, make_reader).read(threads);
}

}  // namespace fusefit::io
