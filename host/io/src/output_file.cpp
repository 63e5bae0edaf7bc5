#include "output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "fusefit/io/output.hpp"
#include "text.hpp"

namespace fusefit::io {

namespace fs = std::filesystem;

template <class Create>
bool Draft::take_name(const Create& create) {
  for (int attempt = 0;; ++attempt) {
    const fs::path name = destination_.parent_path() / fmt::format(".fusefit-{}-{}.tmp", getpid(), attempt);
    if (create(name.c_str())) {
      name_ = name;
      return true;
    }
    if (errno != EEXIST) return false;
  }
}

Draft::Draft(const std::string& path) : path_(path) {
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists ? access(path.c_str(), W_OK) != 0 : errno != ENOENT) refuse_path();
  if (path == "-" || !fs::path(path).has_filename() || (exists && !S_ISREG(old.st_mode)))
    refuse("{}: is a folder, a pipe or a device; name a file", path);
  // Through a symbolic link it is the linked file that is replaced.
  std::error_code error;
  destination_ = fs::weakly_canonical(fs::absolute(path), error);
  if (error) refuse("{}: cannot be written: {}", path, error.message());

  const mode_t mode = exists ? old.st_mode & 0777 : 0666;
#ifdef O_TMPFILE
  // A file without a name leaves nothing behind when the process is killed. Not every file system has them.
  if (access("/proc/self/fd", X_OK) == 0)
    descriptor_ = open(destination_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
#endif
  const auto create = [&](const char* name) {
    descriptor_ = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return descriptor_ >= 0;
  };
  if (descriptor_ < 0 && !take_name(create)) refuse_path();
}

Draft::~Draft() {
  close(descriptor_);
  if (!name_.empty()) unlink(name_.c_str());
}

void Draft::append(std::string_view bytes) {
  constexpr std::size_t step = 1 << 21;
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), std::min(bytes.size(), step));
    if (written < 0 && errno != EINTR) fail();
    if (written < 0) continue;
    bytes.remove_prefix(written);
    size_ += written;
#ifdef SYNC_FILE_RANGE_WRITE
    // The disk starts on these bytes while the next are made, and commit() has less to wait for.
    if (size_ >= flushed_ + step) {
      sync_file_range(descriptor_, flushed_, step, SYNC_FILE_RANGE_WRITE);
      flushed_ += step;
    }
#endif
  }
}

void Draft::commit() {
  const std::string unnamed = fmt::format("/proc/self/fd/{}", descriptor_);
  const auto link = [&](const char* name) {
    return linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
  };
  if (fsync(descriptor_) != 0 || (name_.empty() && !take_name(link)) ||
      rename(name_.c_str(), destination_.c_str()) != 0)
    fail();
  name_.clear();
}

void Draft::refuse_path() const {
  if (errno == ENOSPC || errno == EDQUOT) fail();
  refuse("{}: cannot be written: {}", path_,
         errno == ENOENT ? "its folder does not exist" : std::strerror(errno));
}

void Draft::fail() const {
  throw Error(ErrorCode::system, fmt::format("{}: was not written: {}", path_, std::strerror(errno)));
}

void check_output(const std::string& path, const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    std::error_code absent;
    if (fs::equivalent(path, input == "-" ? "/dev/stdin" : input, absent))
      refuse("{}: is also an input; write to another file", path);
  }
  const Draft trial(path);
}

void write_file(const std::string& path, const std::vector<std::string_view>& parts) {
  Draft draft(path);
  for (const std::string_view part : parts) draft.append(part);
  draft.commit();
}

}  // namespace fusefit::io
