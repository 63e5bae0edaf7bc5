// The ranks within one call, and all that they can do together.
//
// No rank is ever left waiting, by one rule: every exchange of data directly follows a vote, with nothing
// between them that can throw. So a rank that throws, wherever that is, has a vote as its peers' next step.
// It joins that vote with its error, and all throw.
#pragma once

#include <optional>

#include "distributed/message.hpp"
#include "fusefit/communicator.hpp"
#include "trace.hpp"

namespace fusefit::distributed {

struct Least {
  template <class T>
  T operator()(const T& a, const T& b) const {
    return b < a ? b : a;
  }
};

struct Greatest {
  template <class T>
  T operator()(const T& a, const T& b) const {
    return a < b ? b : a;
  }
};

class Group {
 public:
  /// `call` is a literal. Ranks that meet in calls of different names throw.
  Group(Communicator& communicator, const char* call);

  /// Throws if another rank has failed.
  void vote() { vote("", 0); }
  /// For a catch block. Tells the others, unless they know.
  [[noreturn]] void share_failure();

  template <class... T>
  void require_same(const char* name, const T&... values) {
    vote(name, fingerprint(values...));
  }
  /// What the ranks that have a value agree on; unset if none has. `kinds` says what the values are.
  std::optional<Index> common(const char* name, const char* kinds, std::optional<Index> value);

  /// Combines the ranks' values place by place, in an order that depends only on the number of ranks. If
  /// Combine commutes, every rank gets the same bits.
  template <class Combine, class T>
  void all_reduce(std::span<T> values) {
    if (size > 1 && inbox_.size() < values.size_bytes()) inbox_.resize(values.size_bytes());
    require_same("the size of a sum", values.size_bytes());
    reduce(std::as_writable_bytes(values), inbox_.data(), reducer<Combine, T>);
  }
  template <class Combine, class T>
  T combined(T value) {
    all_reduce<Combine>(std::span<T>(&value, 1));
    return value;
  }
  std::vector<Index> all_gather(Index value);
  /// Where each rank's rows start, and where the last one's end.
  std::vector<Index> starts(Index rows);

  /// Sends to the rank `distance` further round the ring, and returns what arrives.
  Message pass_on(const Message& message, int distance);
  void broadcast(Message& message, int root);
  /// Up a binary tree to `root`: a rank absorbs its children's messages in a fixed order, and then sends its
  /// own.
  void funnel(int root, const std::function<Message()>& own, const std::function<void(Message&&)>& absorb);

  std::size_t max_message_bytes() const { return max_message_bytes_; }

  const int rank, size;

 private:
  struct Reducer {
    std::size_t item_bytes;
    void (*combine)(std::span<std::byte> values, const std::byte* others);
  };

  template <class Combine, class T>
  static constexpr Reducer reducer = {sizeof(T), [](std::span<std::byte> values, const std::byte* others) {
                                        T* const own = reinterpret_cast<T*>(values.data());
                                        const T* const other = reinterpret_cast<const T*>(others);
                                        for (std::size_t i = 0; i < values.size() / sizeof(T); ++i)
                                          own[i] = Combine()(own[i], other[i]);
                                      }};

  struct Failure;

  /// Throws if a rank has failed, or is in another call, or has other terms.
  void vote(const char* name, std::size_t terms, const Failure* own = nullptr);
  Message send_and_receive(const Message& message, int to, int from);

  // These take no vote.
  void exchange(std::span<const std::byte> out, int to, std::span<std::byte> in, int from);
  void reduce(std::span<std::byte> values, std::byte* inbox, const Reducer& how);
  void reduce_on_cube(std::span<std::byte> values, std::byte* inbox, const Reducer& how, int bit);

  Communicator& communicator_;
  const char* call_;
  std::size_t max_message_bytes_;
  Message inbox_;
};

/// Runs work(group) as one public call: it ends on all ranks or throws on all.
template <class Work>
auto collective(Communicator& communicator, const char* call, const Work& work) {
  const kernels::TraceRange range(call);
  Group group(communicator, call);
  try {
    if constexpr (std::is_void_v<decltype(work(group))>) {
      work(group);
      group.vote();
    } else {
      auto result = work(group);
      group.vote();
      return result;
    }
  } catch (...) {
    group.share_failure();
  }
}

}  // namespace fusefit::distributed
