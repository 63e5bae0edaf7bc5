#include "distributed/group.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <exception>
#include <numeric>

#include "require.hpp"

namespace fusefit::distributed {
namespace {

constexpr int nobody = Communicator::nobody;

/// An error after which there is nothing to tell the communicator's other ranks.
class SharedError : public Error {
 public:
  SharedError(const Communicator& among, ErrorCode code, const std::string& message)
      : Error(code, message), communicator(&among) {}

  const Communicator* communicator;
};

/// The least and the greatest of the ranks' numbers, each with the lowest rank that has it.
struct Range {
  Range() = default;
  Range(std::size_t number, int rank) : least{number, rank}, inverted_greatest{~number, rank} {}

  bool is_one_number() const { return least.first == ~inverted_greatest.first; }
  std::string two_ranks() const {
    const auto [low, high] = std::minmax(least.second, inverted_greatest.second);
    return "ranks " + std::to_string(low) + " and " + std::to_string(high);
  }
  Range join(const Range& other) const {
    Range both;
    both.least = std::min(least, other.least);
    both.inverted_greatest = std::min(inverted_greatest, other.inverted_greatest);
    return both;
  }

  std::pair<std::size_t, int> least, inverted_greatest;
};

struct Ballot {
  Range call, terms;
  int failures;
};

struct Count {
  Ballot operator()(const Ballot& a, const Ballot& b) const {
    return {a.call.join(b.call), a.terms.join(b.terms), a.failures + b.failures};
  }
};

template <class T>
std::span<std::byte> bytes_of(T& value) {
  return {reinterpret_cast<std::byte*>(&value), sizeof value};
}

}  // namespace

/// Of a fixed size, so that a rank that is out of memory can still say so.
struct Group::Failure {
  /// Of the exception that is being handled.
  static Failure current(int rank) {
    const auto make = [&](ErrorCode code, std::string_view message) {
      Failure failure{rank, code};
      message.copy(failure.message.data(), failure.message.size() - 1);
      return failure;
    };
    try {
      throw;
    } catch (const Error& error) {
      return make(error.code(), error.what());
    } catch (const std::bad_alloc&) {
      return make(ErrorCode::out_of_memory, "the host is out of memory");
    } catch (const std::exception& error) {
      return make(ErrorCode::system, error.what());
    } catch (...) {
      return make(ErrorCode::system, "an exception that is no std::exception");
    }
  }

  bool operator<(const Failure& other) const { return rank < other.rank; }

  int rank;
  ErrorCode code = ErrorCode::system;
  std::array<char, 2040> message = {};
};

Group::Group(Communicator& communicator, const char* call)
    : rank(communicator.rank()),
      size(communicator.size()),
      communicator_(communicator),
      call_(call),
      max_message_bytes_(communicator.max_message_bytes()) {
  require(rank >= 0 && rank < size, "communicator: its rank ", rank, " is not within 0 to ", size - 1);
  require(max_message_bytes_ > 0, "communicator: its messages can hold no bytes");
}

void Group::vote(const char* name, std::size_t terms, const Failure* own) {
  Ballot ballot{
      {fingerprint(std::string_view(call_), std::string_view(name)), rank}, {terms, rank}, own ? 1 : 0},
      other;
  reduce(bytes_of(ballot), bytes_of(other).data(), reducer<Count, Ballot>);
  if (ballot.failures > 0) {
    Failure first = own ? *own : Failure{size}, next{size};
    reduce(bytes_of(first), bytes_of(next).data(), reducer<Least, Failure>);
    const bool alike = ballot.failures == size && ballot.terms.is_one_number();
    const std::string origin = alike ? "" : "rank " + std::to_string(first.rank) + ": ";
    const SharedError error(communicator_, first.code, origin + first.message.data());
    if (own) std::throw_with_nested(error);
    throw SharedError(error);
  }
  if (!ballot.call.is_one_number()) {
    throw SharedError(communicator_, ErrorCode::bad_input,
                      std::string(call_) + ": " + ballot.call.two_ranks() + " are not in the same call");
  }
  if (!ballot.terms.is_one_number()) {
    throw SharedError(communicator_, ErrorCode::bad_input,
                      std::string(name) + ": not the same on " + ballot.terms.two_ranks());
  }
}

void Group::share_failure() {
  try {
    throw;
  } catch (const std::exception& error) {
    const auto* shared = dynamic_cast<const SharedError*>(&error);
    if (shared != nullptr && shared->communicator == &communicator_) throw;
  } catch (...) {  // NOLINT(bugprone-empty-catch): it is shared below, as the others are
  }
  const Failure failure = Failure::current(rank);
  vote("", fingerprint(std::string_view(failure.message.data())), &failure);
  std::terminate();  // a vote with a failure in it throws
}

std::optional<Index> Group::common(const char* name, const char* kinds, std::optional<Index> value) {
  constexpr Index none = std::numeric_limits<Index>::min();
  const std::vector<Index> all = all_gather(value.value_or(none));
  const auto first = std::ranges::find_if(all, [](Index each) { return each != none; });
  if (first == all.end()) return std::nullopt;
  const auto other =
      std::find_if(first, all.end(), [&](Index each) { return each != none && each != *first; });
  require(other == all.end(), name, ": ranks ", first - all.begin(), " and ", other - all.begin(),
          " have different ", kinds);
  return *first;
}

std::vector<Index> Group::all_gather(Index value) {
  std::vector<Index> all(size);
  all[rank] = value;
  all_reduce<std::plus<>>(std::span(all));
  return all;
}

std::vector<Index> Group::starts(Index rows) {
  std::vector<Index> found = all_gather(rows);
  found.insert(found.begin(), 0);
  std::partial_sum(found.begin(), found.end(), found.begin());
  return found;
}

Message Group::send_and_receive(const Message& message, int to, int from) {
  std::size_t sent = message.size(), received = 0;
  vote();
  exchange(bytes_of(sent), to, bytes_of(received), from);
  Message arrival(received);
  vote();
  exchange(message, to, arrival, from);
  return arrival;
}

Message Group::pass_on(const Message& message, int distance) {
  return send_and_receive(message, (rank + distance) % size, (rank + size - distance) % size);
}

void Group::broadcast(Message& message, int root) {
  message.resize(combined<Greatest>(rank == root ? message.size() : 0));
  vote();
  const int place = (rank + size - root) % size;
  for (int reached = 1; reached < size; reached *= 2) {
    if (place < reached && place + reached < size) exchange(message, (rank + reached) % size, {}, nobody);
    if (place / reached == 1) exchange({}, nobody, message, (rank + size - reached) % size);
  }
}

void Group::funnel(int root, const std::function<Message()>& own,
                   const std::function<void(Message&&)>& absorb) {
  const int place = (rank + size - root) % size;
  for (int step = 1; step < size; step *= 2) {
    const bool sends = place % (2 * step) == step, receives = place % (2 * step) == 0 && place + step < size;
    Message arrival =
        send_and_receive(sends ? own() : Message(), sends ? (rank + size - step) % size : nobody,
                         receives ? (rank + step) % size : nobody);
    if (receives) absorb(std::move(arrival));
  }
}

void Group::exchange(std::span<const std::byte> out, int to, std::span<std::byte> in, int from) try {
  if (to == nobody) out = {};
  if (from == nobody) in = {};
  while (!out.empty() || !in.empty()) {
    const std::size_t sent = std::min(out.size(), max_message_bytes_),
                      received = std::min(in.size(), max_message_bytes_);
    communicator_.exchange(out.first(sent), sent > 0 ? to : nobody, in.first(received),
                           received > 0 ? from : nobody);
    out = out.subspan(sent);
    in = in.subspan(received);
  }
} catch (...) {
  // A transport that has failed cannot carry the news.
  const Failure failure = Failure::current(rank);
  std::throw_with_nested(
      SharedError(communicator_, failure.code, std::string("communicator: ") + failure.message.data()));
}

// The ranks beyond a power of two leave their values with a partner below it, and get the result from there.
void Group::reduce(std::span<std::byte> values, std::byte* inbox, const Reducer& how) {
  const auto cube = static_cast<int>(std::bit_floor(static_cast<unsigned>(size)));
  const int partner = rank ^ cube;
  if (rank >= cube) {
    exchange(values, partner, {}, nobody);
    return exchange({}, nobody, values, partner);
  }
  if (partner < size) {
    exchange({}, nobody, {inbox, values.size()}, partner);
    how.combine(values, inbox);
  }
  reduce_on_cube(values, inbox, how, cube / 2);
  if (partner < size) exchange(values, partner, {}, nobody);
}

// Partners halve a long array between them (Rabenseifner), so that a rank sends it twice in all.
void Group::reduce_on_cube(std::span<std::byte> values, std::byte* inbox, const Reducer& how, int bit) {
  constexpr std::size_t least_to_halve = 16384;
  if (bit == 0) return;
  const int partner = rank ^ bit;
  const bool halve = values.size() >= least_to_halve;
  std::span<std::byte> kept = values, given = values;
  if (halve) {
    const std::size_t half = values.size() / how.item_bytes / 2 * how.item_bytes;
    kept = values.first(half);
    given = values.subspan(half);
    if (partner < rank) std::swap(kept, given);
  }
  exchange(given, partner, {inbox, kept.size()}, partner);
  how.combine(kept, inbox);
  reduce_on_cube(kept, inbox, how, bit / 2);
  if (halve) exchange(kept, partner, given, partner);
}

}  // namespace fusefit::distributed
