// Ranks as threads. A send waits for its receive, as the strictest MPI's does, so an order of calls that
// needs buffers hangs here too.
#include <condition_variable>
#include <mutex>
#include <thread>

#include "distributed/ranks.hpp"

namespace fusefit::test {
namespace {

struct Board {
  struct Offer {
    std::span<const std::byte> bytes;
    int to = Communicator::nobody;
  };

  std::vector<Offer> offers;
  std::mutex mutex;
  std::condition_variable changed;
};

class ThreadRank : public Communicator {
 public:
  ThreadRank(Board& board, int rank) : board_(board), rank_(rank) {}

  int rank() const override { return rank_; }
  int size() const override { return static_cast<int>(board_.offers.size()); }
  void exchange(std::span<const std::byte> out, int to, std::span<std::byte> in, int from) override {
    std::unique_lock lock(board_.mutex);
    board_.offers[rank_] = {out, to};
    board_.changed.notify_all();
    if (from != nobody) {
      Board::Offer& offer = board_.offers[from];
      board_.changed.wait(lock, [&] { return offer.to == rank_; });
      EXPECT_EQ(offer.bytes.size(), in.size());
      std::copy_n(offer.bytes.data(), std::min(offer.bytes.size(), in.size()), in.data());
      offer = {};
      board_.changed.notify_all();
    }
    board_.changed.wait(lock, [&] { return board_.offers[rank_].to == nobody; });
  }

 private:
  Board& board_;
  int rank_;
};

}  // namespace

void run_ranks(int size, const std::function<void(Communicator&)>& body) {
  Board board{std::vector<Board::Offer>(size)};
  std::vector<std::jthread> threads(size);
  for (int rank = 0; rank < size; ++rank) {
    threads[rank] = std::jthread([&, rank] {
      ThreadRank own(board, rank);
      body(own);
    });
  }
}

}  // namespace fusefit::test
