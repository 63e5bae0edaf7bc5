#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace fusefit::io {

/// The bytes of a file, a pipe or, for "-", standard input. A large file is mapped; if it shrinks
/// meanwhile, reading the lost part raises SIGBUS, which only the program can handle.
class InputFile {
 public:
  explicit InputFile(const std::string& path);

  /// For messages.
  const std::string& name() const { return name_; }
  std::string_view bytes() const { return mapping_ ? std::string_view(mapping_.get(), size_) : read_; }
  /// The bytes without a byte-order mark.
  std::string_view text() const;
  /// What keeps the bytes of a mapped file alive; null for another.
  std::shared_ptr<const void> mapping() const { return mapping_; }
  /// Lets the bytes before `position` stop counting as the process's memory. They stay readable.
  void release_before(const char* position);

 private:
  void read_all(int descriptor);

  std::string name_, read_;
  std::shared_ptr<char> mapping_;
  std::size_t size_ = 0, released_ = 0;
};

/// Refuses a part of the file that holds a NUL byte.
void require_text(const InputFile& file, std::string_view part);

}  // namespace fusefit::io
