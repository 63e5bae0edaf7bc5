#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "commands.hpp"
#include "fusefit/error.hpp"
#include "fusefit/io/printable.hpp"
#include "messages.hpp"
#include "reproduce.hpp"

namespace fusefit::cli {
namespace {

/// glibc learns to reuse large blocks only as they are freed, and until then each comes as new pages for the
/// system to clear. A short run would end before that, so it starts with the limits that a long one reaches.
void reuse_large_blocks() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

std::string run(const Arguments& arguments) try {
  reuse_large_blocks();
  const auto render = [&](const auto& result) { return arguments.json ? to_json(result) : to_text(result); };
  if (arguments.command == Command::fit) return render(run_fit(arguments));
  if (arguments.command == Command::predict) return render(run_predict(arguments));
  if (arguments.command == Command::distance) return render(run_distance(arguments));
  if (arguments.command == Command::lipschitz) {
    return arguments.model_path.empty() ? render(run_data_lipschitz(arguments))
                                        : render(run_model_lipschitz(arguments));
  }
  if (arguments.command == Command::reproduce) return run_reproduce(arguments);
  return render(run_info(arguments));
} catch (const Error& error) {
  throw Error(error.code(), in_users_terms(error.what(), arguments));
}

int complain(std::string_view message, int status) {
  std::fprintf(stderr, "fusefit: %s\n", io::printable(message).c_str());
  return status;
}

/// Large inputs are mapped, and reading a page that a file no longer has raises SIGBUS, on any thread.
void end_on_lost_page(int) {
  static std::atomic_flag ending;
  while (ending.test_and_set()) pause();
  constexpr std::string_view message =
      "fusefit: an input file was cut short, or its disk failed, while in use\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
  _exit(1);
}

}  // namespace
}  // namespace fusefit::cli

int main(int count, char** words) try {
  // Past a file-size limit a write then fails, and its draft is removed, where the signal would leave it.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGBUS, fusefit::cli::end_on_lost_page);
  const auto arguments = fusefit::cli::parse_arguments(count, words);
  if (arguments) std::fputs(fusefit::cli::run(*arguments).c_str(), stdout);
  if (std::fflush(stdout) == 0 && !std::ferror(stdout)) return 0;
  return fusefit::cli::complain(std::string("standard output: ") + std::strerror(errno), 1);
} catch (const fusefit::Error& error) {
  return fusefit::cli::complain(error.what(), error.code() == fusefit::ErrorCode::bad_input ? 2 : 1);
} catch (const std::bad_alloc&) {
  return fusefit::cli::complain("out of memory", 1);
} catch (const std::exception& error) {
  return fusefit::cli::complain(error.what(), 1);
}
