#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace fusefit::io {

/// A new file in its destination's folder, which replaces the destination on commit and otherwise vanishes.
class Draft {
 public:
  explicit Draft(const std::string& path);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  void append(std::string_view bytes);
  void commit();

 private:
  /// Calls create(name) with new names until one is free. False if it failed for another reason.
  template <class Create>
  bool take_name(const Create& create);
  [[noreturn]] void refuse_path() const;
  [[noreturn]] void fail() const;

  std::string path_;
  std::filesystem::path destination_, name_;  // the latter is empty while the draft has none
  int descriptor_ = -1;
  std::size_t size_ = 0, flushed_ = 0;
};

}  // namespace fusefit::io
