#include "input_file.hpp"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "memory.hpp"
#include "text.hpp"

namespace fusefit::io {

InputFile::InputFile(const std::string& path) : name_(path == "-" ? "standard input" : path) {
  if (path == "-") {
    read_all(STDIN_FILENO);
    return;
  }
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  struct stat status {};
  if (!file || fstat(fileno(file.get()), &status) != 0) refuse("{}: {}", path, std::strerror(errno));
  if (S_ISDIR(status.st_mode)) refuse("{}: is a folder, not a file", path);
  if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) refuse("{}: is a device, not a file", path);

  constexpr std::size_t least_mapped = 1 << 16;
  size_ = status.st_size;
  void* const start =
      size_ < least_mapped ? MAP_FAILED : mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, fileno(file.get()), 0);
  if (start == MAP_FAILED) {
    read_all(fileno(file.get()));
  } else {
    mapping_.reset(static_cast<char*>(start), [size = size_](char* bytes) { munmap(bytes, size); });
  }
}

void InputFile::read_all(int descriptor) {
  constexpr std::size_t most_a_read = 1 << 16;
  std::string part(most_a_read, 0);
  for (ssize_t got = -1; got != 0;) {
    // A pipe has no size to tell, so its buffer doubles.
    if (read_.size() + most_a_read > read_.capacity()) {
      const std::size_t room = std::max(2 * read_.size(), size_) + 2 * most_a_read;
      require_memory(name_, static_cast<double>(read_.size() + room));
      reserve_large(read_, room);
    }
    got = read(descriptor, part.data(), part.size());
    if (got > 0) read_.append(part, 0, got);
    if (got < 0 && errno != EINTR)
      throw Error(ErrorCode::system, fmt::format("{}: {}", name_, std::strerror(errno)));
  }
}

std::string_view InputFile::text() const {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  return bytes().substr(bytes().starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

void InputFile::release_before(const char* position) {
  constexpr std::size_t step = 1 << 23;
  const std::size_t done = (position - bytes().data()) / step * step;
  if (!mapping_ || done <= released_) return;
  madvise(mapping_.get() + released_, done - released_, MADV_DONTNEED);
  released_ = done;
}

void require_text(const InputFile& file, std::string_view part) {
  const std::size_t nul = part.find('\0');
  if (nul == std::string_view::npos) return;
  Lines lines(file.text().substr(0, &part[nul] + 1 - file.text().data()));
  while (lines.next()) continue;
  refuse(
      "{}, line {}: holds a NUL byte, so it is neither UTF-8 text nor .npy; unpack an archive, and save a "
      "workbook or UTF-16 text as UTF-8 CSV",
      file.name(), lines.number());
}

}  // namespace fusefit::io
