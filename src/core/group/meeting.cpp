#include "core/group/meeting.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <thread>

#include "core/base/error.h"
#include "core/base/http.h"
#include "core/base/log.h"
#include "core/base/loopback.h"
#include "core/base/machine.h"
#include "core/base/process.h"
#include "core/base/stopwatch.h"
#include "core/base/strings.h"

namespace hone::group {
namespace {

constexpr double kPause = 0.05;
constexpr double kQuietSeconds = 10;
constexpr size_t kMostStrangers = 256;

void explain_wait(const Launch& launch, const std::string& whom) {
  log::info(fmt::format("Rank {} of {} (by {}) waits for {}. To work alone, set trainer.launcher=none.", launch.rank,
                        launch.size, launch.launcher, whom));
}

// What all ranks of a job have in common.
std::string password(const Launch& launch) { return fmt::format("hone {} {}", version(), launch.job); }

Json introduction() { return {{"host", host_name()}, {"machine", machine_identity()}, {"cpus", allowed_cpus()}}; }

Member member_from(const BigJson& json) {
  return {json.at("host"), json.at("machine"), json.at("cpus"), json.value("address", "")};
}

class Host {
 public:
  Host(const Launch& launch, Socket listener) : launch_(launch), listener_(std::move(listener)), links_(launch.size) {
    members_[0] = introduction();
  }

  Meeting gather(double seconds) {
    bool has_explained = false;
    for (const Stopwatch clock; std::ssize(members_) < launch_.size;) {
      if (clock.seconds() > seconds) {
        give_up<std::runtime_error>(
            fmt::format("{} did not join within {:g} s. Check that it started and can reach port {} of {}, or raise "
                        "trainer.wait_timeout",
                        missing(), seconds, listener_.port(), host_name()),
            {});
      }
      if (clock.seconds() > kQuietSeconds && !std::exchange(has_explained, true)) explain_wait(launch_, missing());
      std::vector<const Socket*> watched{&listener_};
      for (const Socket& link : strangers_) watched.push_back(&link);
      wait_for(watched, kPause);
      while (std::optional<Socket> link = listener_.accept()) strangers_.push_back(std::move(*link));
      for (Socket& link : strangers_) hear(link);
      std::erase_if(strangers_, [](const Socket& link) { return link.is_closed() || link.descriptor() < 0; });
      if (strangers_.size() > kMostStrangers) strangers_.erase(strangers_.begin(), strangers_.end() - kMostStrangers);
    }
    return welcome();
  }

 private:
  void hear(Socket& link) {
    const std::optional<BigJson> hello = link.receive();
    if (!hello) return;
    Socket taken = std::move(link);
    if (hello->value("password", BigJson()) != password(launch_))
      return taken.send({{"refusal", "another job, or another version of Hone, listens there. Set MASTER_PORT"}});
    const int64_t rank = hello->at("rank");
    if (hello->at("size") != launch_.size || rank <= 0 || rank >= launch_.size)
      give_up<UserError>(fmt::format("rank {} counts {} ranks, and rank 0 counts {}. Start all with the same keys",
                                     rank, hello->at("size").dump(), launch_.size),
                         taken);
    if (links_[rank].descriptor() >= 0 && !links_[rank].receive() && !links_[rank].is_closed())
      give_up<UserError>(fmt::format("two processes say that they are rank {}. Check the launcher's variables", rank),
                         taken);
    members_[rank] = *hello;
    links_[rank] = std::move(taken);
  }

  // A host's own name often stands for a loopback address there, which other machines cannot use.
  Meeting welcome() {
    std::string address = kLoopback;
    for (int64_t rank = 1; rank < launch_.size; ++rank) {
      if (!is_loopback(links_[rank].address())) address = links_[rank].address();
    }
    Meeting meeting{.roster = {.members = {}}, .store_listener = Socket::listen(is_loopback(address))};
    meeting.store_port = meeting.store_listener.port();
    Json everyone = Json::array();
    for (auto& [rank, json] : members_) {
      if (rank == 0 || is_loopback(json.at("address").get<std::string>())) json["address"] = address;
      everyone.push_back(Json(json));
      meeting.roster.members.push_back(member_from(json));
    }
    links_.erase(links_.begin());
    for (const Socket& link : links_) link.send({{"members", everyone}, {"store_port", meeting.store_port}});
    meeting.links = std::move(links_);
    return meeting;
  }

  std::string missing() const {
    std::vector<int64_t> ranks;
    for (int64_t rank = 0; rank < launch_.size && ranks.size() < 8; ++rank) {
      if (!members_.contains(rank)) ranks.push_back(rank);
    }
    return fmt::format("rank {}", fmt::join(ranks, ", rank "));
  }

  template <class Error>
  [[noreturn]] void give_up(const std::string& cause, const Socket& newcomer) const {
    newcomer.send({{"refusal", cause}});
    for (const Socket& link : links_) link.send({{"refusal", cause}});
    throw Error(cause + ".");
  }

  const Launch& launch_;
  Socket listener_;
  std::vector<Socket> links_;  // by rank
  std::vector<Socket> strangers_;
  std::map<int64_t, BigJson> members_;
};

// Nothing if rank 0 is not there yet, or has gone; `trouble` then says why.
std::optional<BigJson> knock(const Launch& launch, const std::optional<Board>& board, double seconds, Socket& link,
                             std::string& trouble) try {
  std::string host = launch.host;
  int port = launch.port;
  if (board) {
    const std::optional<std::string> posted = board->read();
    if (!posted) throw std::runtime_error("it has not said where it listens");
    const std::vector<std::string_view> words = split(*posted, " ");
    if (!words.front().empty()) host = words.front();
    port = static_cast<int>(parse_integer(words.back()).value_or(0));
  }
  link = Socket::connect(host, port, std::min(seconds, 5.0));
  Json hello = introduction();
  hello.update(
      {{"password", password(launch)}, {"rank", launch.rank}, {"size", launch.size}, {"address", link.address()}});
  link.send(hello);
  for (const Stopwatch clock; clock.seconds() < seconds + 1 && !link.is_closed(); wait_for({&link}, kPause)) {
    if (std::optional<BigJson> answer = link.receive()) return answer;
  }
  throw std::runtime_error("it does not answer");
} catch (const std::runtime_error& error) {
  trouble = error.what();
  return std::nullopt;
}

Meeting visit(const Launch& launch, const std::optional<Board>& board, double seconds) {
  std::string trouble;
  bool has_explained = false;
  for (const Stopwatch clock; clock.seconds() < seconds; wait_for({}, std::min(1.0, kPause + clock.seconds() / 20))) {
    if (clock.seconds() > kQuietSeconds && !std::exchange(has_explained, true))
      explain_wait(launch, fmt::format("rank 0 at {}:{}", launch.host, launch.port));
    Socket link;
    const std::optional<BigJson> answer = knock(launch, board, seconds - clock.seconds(), link, trouble);
    if (!answer) continue;
    if (!answer->contains("members"))
      throw std::runtime_error(fmt::format("rank {} cannot join rank 0 at {}:{}: {}.", launch.rank, launch.host,
                                           launch.port, printable(answer->value("refusal", "it is not Hone"), 300)));
    Meeting meeting{.roster = {launch.rank, {}}, .store_port = answer->at("store_port")};
    for (const BigJson& member : answer->at("members")) meeting.roster.members.push_back(member_from(member));
    meeting.links.push_back(std::move(link));
    return meeting;
  }
  throw std::runtime_error(
      fmt::format("rank {} did not reach rank 0 at {}:{} within {:g} s ({}). Check MASTER_ADDR and MASTER_PORT, or "
                  "raise trainer.wait_timeout.",
                  launch.rank, launch.host, launch.port, seconds, trouble));
}

}  // namespace

std::vector<int64_t> Roster::local_ranks() const {
  std::vector<int64_t> ranks;
  for (int64_t other = 0; other < size(); ++other) {
    if (members[other].machine == own().machine) ranks.push_back(other);
  }
  return ranks;
}

int64_t Roster::local_rank() const {
  return std::ranges::count_if(local_ranks(), [&](int64_t other) { return other < rank; });
}

int64_t Roster::machines() const {
  std::set<std::string> seen;
  for (const Member& member : members) seen.insert(member.machine);
  return std::ssize(seen);
}

std::string Roster::name_of(int64_t other) const {
  return fmt::format("rank {}{}", other, machines() > 1 ? " on " + printable(members[other].host) : "");
}

Board Board::of_horovod(const Launch& launch) {
  const http::Request request{.url = fmt::format("http://{}:{}/hone/port", launch.host, launch.port),
                              .is_direct = true};
  const auto post = [request](const std::string& value) {
    if (http::send("PUT", request, http::Body::of(value, "text/plain")).status != 200)
      throw std::runtime_error("horovodrun's store refuses rank 0's port.");
  };
  const auto read = [request] {
    std::string body;
    const auto keep = [&](const http::Response& /*response*/, std::string_view bytes) { body += bytes; };
    return http::get(request, 0, keep).status == 200 ? std::optional(body) : std::nullopt;
  };
  return {post, read};
}

Meeting Meeting::hold(const Launch& launch, Socket listener, const std::optional<Board>& board, double seconds) {
  if (launch.rank > 0) return visit(launch, board, seconds);
  const bool on_loopback = launch.is_local() || (!board && is_loopback(launch.host));
  if (listener.descriptor() < 0) listener = Socket::listen(on_loopback, board ? 0 : launch.port);
  if (board) {  // with no address, it is on the board's own host
    const std::string address = on_loopback ? kLoopback : address_towards(launch.host);
    board->post(fmt::format("{} {}", on_loopback || !is_loopback(address) ? address : "", listener.port()));
  }
  return Host(launch, std::move(listener)).gather(seconds);
}

}  // namespace hone::group
