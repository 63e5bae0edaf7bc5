// Runs a test on several ranks. threads.cpp and processes.cpp each define how.
#pragma once

#include "host/refusal.hpp"
#include "reference/array.hpp"
#include "support/devices.hpp"

namespace fusefit::test {

using distributed::Communicator;
using reference::Array;

/// Calls `body` on each of `size` ranks, if that many can be had.
void run_ranks(int size, const std::function<void(Communicator&)>& body);

/// How rows are dealt out.
enum class Deal { evenly, unevenly, all_to_last };

/// One rank in one run of a test. Its messages are short, so that they go in parts and points in pieces.
class Rank : public Communicator {
 public:
  Rank(Communicator& world, const ContextOptions& options, std::size_t most_bytes = 1000)
      : context(options), world_(world), most_bytes_(most_bytes) {}

  int rank() const override { return world_.rank(); }
  int size() const override { return world_.size(); }
  std::size_t max_message_bytes() const override { return most_bytes_; }
  void exchange(std::span<const std::byte> out, int to, std::span<std::byte> in, int from) override {
    EXPECT_LE(std::max(out.size(), in.size()), most_bytes_);
    EXPECT_TRUE(to != rank() && from != rank() && (to == nobody) == out.empty() &&
                (from == nobody) == in.empty());
    world_.exchange(out, to, in, from);
  }

  bool is_last() const { return rank() + 1 == size(); }

  /// Where a rank's rows start. Dealt unevenly, rank 1 of more than two has none.
  Index first(Index rows, Deal deal, int of) const {
    if (of == size()) return rows;
    if (deal == Deal::evenly) return rows * of / size();
    const Index steps = of == 2 ? 1 : of;
    return deal == Deal::unevenly ? rows * steps * steps / (size() * size()) : 0;
  }
  template <class T>
  Array<T> share(const Array<T>& all, Deal deal) const {
    const Index start = first(all.rows, deal, rank());
    return all.slice(start, first(all.rows, deal, rank() + 1) - start);
  }
  /// Of results that have `places` a row.
  template <class T>
  std::vector<T> share(const std::vector<T>& all, Deal deal, Index places = 1) const {
    return share(Array<T>{std::ssize(all) / places, places, all}, deal).values;
  }

  Context context;

 private:
  Communicator& world_;
  std::size_t most_bytes_;
};

class OnRanks : public OnEveryTarget {
 protected:
  /// The emulator has time for one size.
  void on_ranks(const std::function<void(Rank&)>& body) {
    for (const int size : GetParam().device == "cpu" ? std::vector{1, 2, 3, 5} : std::vector{3}) {
      run_ranks(size, [&](Communicator& world) {
        SCOPED_TRACE(testing::Message() << "rank " << world.rank() << " of " << size);
        Rank rank(world, {.device = GetParam().device, .threads = 1}, most_bytes);
        body(rank);
      });
    }
  }

  std::size_t most_bytes = 1000;
  reference::Random random{7};
};

/// Ranks add no kernels, so one variant a device is enough.
inline std::vector<Target> each_device() {
  std::vector<Target> all;
  for (const DeviceInfo& device : devices()) all.push_back({device.name, ""});
  return all;
}

/// Expects every rank to have the bits that rank 0 has.
inline void expect_same_everywhere(Communicator& ranks, const std::vector<double>& values) {
  Features carrier{.weights = values};
  distributed::broadcast(ranks, carrier);
  EXPECT_EQ(carrier.weights, values);
}

}  // namespace fusefit::test
