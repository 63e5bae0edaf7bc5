// Reads CSV/TSV, .npy, LIBSVM and ARFF files, told apart by their content. The path "-" is standard input.
// docs/files.md has the rules.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fusefit/model.hpp"
#include "fusefit/stored_table.hpp"
#include "fusefit/view.hpp"

#pragma GCC visibility push(default)
namespace fusefit::io {

inline constexpr Index max_table_columns = Index{1} << 22;
inline constexpr Index max_libsvm_index = Index{1} << 24;
inline constexpr Index max_classes = 4096;

/// A matrix that owns its values: row-major, or CSR where `offsets` is not empty.
struct Matrix {
  Index rows = 0;
  Index columns = 0;
  std::vector<double> values;
  std::vector<std::int32_t> indices;
  std::vector<Index> offsets;
  /// In place of `values`, a view of a file that stays on the disk. Only view() reads it.
  std::shared_ptr<const Table> mapped;
  /// In place of both, a file that is read on demand; see ParseOptions::stored_values. Only table() reads it.
  std::shared_ptr<const StoredTable> stored;

  bool sparse() const { return !offsets.empty(); }
  MatrixView<const double> dense() const { return {values.data(), rows, columns}; }
  Table view() const {
    if (mapped) return *mapped;
    if (!sparse()) return dense();
    return CsrView<double>{values.data(), indices.data(), offsets.data(), rows, columns};
  }
  AnyTable table() const { return stored ? AnyTable(*stored) : AnyTable(view()); }
};

/// How a file is turned into cells. What is unset, its content decides; where it cannot, the file is refused.
struct ParseOptions {
  std::optional<bool> header = {};        ///< CSV: whether there is a line of column names
  std::optional<char> decimal_mark = {};  ///< CSV: '.' or ','
  std::optional<int> index_base = {};     ///< LIBSVM: the index of the first feature, 0 or 1
  int threads = 0;                        ///< 0 takes all that the process may use
  /// A .npy file of at least this many numbers is left on the disk, as Matrix::stored. Its values are then
  /// checked as they are read.
  std::optional<Index> stored_values = {};
};

/// A column is given by its name, by its number from 1, or by a negative number from the end; "a,b" gives
/// two.
struct ReadOptions {
  std::string labels = {};                ///< a file that holds the targets; then every column is a feature
  std::vector<std::string> targets = {};  ///< unless given, a table's last column
  std::vector<std::string> ignore = {};   ///< columns to leave out
  std::optional<Task> task = {};          ///< unset, classification for text, nominal or two-valued targets
  ParseOptions parse = {};
};

/// How the training file was laid out, so that new data can be read the same way.
struct Source {
  std::optional<int> index_base;  ///< LIBSVM only: the index of the first feature, 0 or 1
  // Tables only: the columns, counted from 0, that were not features.
  std::vector<Index> target_columns;
  std::vector<Index> ignored_columns;
};

/// What a reader skipped or assumed, one sentence each, for the user to see.
using Notes = std::vector<std::string>;

struct Dataset {
  Matrix x;
  Matrix y;  ///< dense; for classification, one column of positions in `class_names`
  Task task = Task::regression;
  std::vector<std::string> feature_names;  ///< empty where the file has none
  std::vector<std::string> target_names;   ///< likewise
  std::vector<std::string> class_names;    ///< numbers by value, then words by their bytes
  Source source;
  Notes notes;
};

/// Features and targets for `fit`. Sparse files stay sparse.
Dataset read_dataset(const std::string& path, const ReadOptions& options = {});

struct Features {
  Matrix x;
  Notes notes;
};

/// The columns that a model expects, in its order, from a file that may hold the targets and more besides.
Features read_features(const std::string& path, const Model& model, const Source& source,
                       const ParseOptions& options = {});

}  // namespace fusefit::io
#pragma GCC visibility pop
