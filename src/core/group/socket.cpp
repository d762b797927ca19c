#include "core/group/socket.h"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <memory>
#include <system_error>

#include "core/base/error.h"

namespace hone::group {
namespace {

constexpr int kFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;
constexpr size_t kLongestMessage = size_t{16} << 20;

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Addresses resolve(const std::string& host, int port) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found); code != 0)
    throw std::runtime_error(gai_strerror(code));
  return {found, freeaddrinfo};
}

std::pair<std::string, int> name_of(int descriptor) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  char host[NI_MAXHOST] = {};
  char port[NI_MAXSERV] = "0";
  getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &size);
  getnameinfo(reinterpret_cast<sockaddr*>(&address), size, host, sizeof host, port, sizeof port,
              NI_NUMERICHOST | NI_NUMERICSERV);
  constexpr std::string_view kMapped = "::ffff:";
  return {host + (std::string_view(host).starts_with(kMapped) ? kMapped.size() : 0), std::stoi(port)};
}

bool becomes_writable(int descriptor, double seconds) {
  pollfd request{.fd = descriptor, .events = POLLOUT};
  return TEMP_FAILURE_RETRY(poll(&request, 1, static_cast<int>(seconds * 1000))) == 1;
}

}  // namespace

Socket& Socket::operator=(Socket&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(received_, other.received_);
  std::swap(closed_, other.closed_);
  return *this;
}

Socket::~Socket() {
  if (descriptor_ >= 0) close(descriptor_);
}

Socket Socket::listen(bool on_loopback, int port) {
  for (const char* host : {on_loopback ? kLoopback : "::", on_loopback ? kLoopback : "0.0.0.0"}) {
    const Addresses address = resolve(host, port);
    Socket listener(socket(address->ai_family, SOCK_STREAM | kFlags, 0));
    const int yes = 1;
    const int no = 0;
    setsockopt(listener.descriptor_, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    if (address->ai_family == AF_INET6) setsockopt(listener.descriptor_, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
    if (bind(listener.descriptor_, address->ai_addr, address->ai_addrlen) == 0 &&
        ::listen(listener.descriptor_, SOMAXCONN) == 0)
      return listener;
  }
  throw std::runtime_error(fmt::format(
      "cannot listen for the other ranks on port {}: {}. Set MASTER_PORT to a free one.", port, std::strerror(errno)));
}

std::pair<Socket, Socket> Socket::pair() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | kFlags, 0, ends) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot make a socket");
  return {Socket(ends[0]), Socket(ends[1])};
}

Socket Socket::connect(const std::string& host, int port, double seconds) {
  int failure = 0;
  const Addresses addresses = resolve(host, port);
  for (const addrinfo* address = addresses.get(); address != nullptr; address = address->ai_next) {
    Socket link(socket(address->ai_family, SOCK_STREAM | kFlags, 0));
    failure = ::connect(link.descriptor_, address->ai_addr, address->ai_addrlen) == 0 ? 0 : errno;
    if (socklen_t size = sizeof failure; failure == EINPROGRESS) {
      failure = ETIMEDOUT;
      if (becomes_writable(link.descriptor_, seconds))
        getsockopt(link.descriptor_, SOL_SOCKET, SO_ERROR, &failure, &size);
    }
    if (failure == 0) return link;
  }
  throw std::runtime_error(std::strerror(failure));
}

std::optional<Socket> Socket::accept() const {
  const int link = accept4(descriptor_, nullptr, nullptr, kFlags);
  return link >= 0 ? std::optional(Socket(link)) : std::nullopt;
}

int Socket::port() const { return name_of(descriptor_).second; }
std::string Socket::address() const { return name_of(descriptor_).first; }

void Socket::send(const Json& message) const {
  const std::string line = json_line(message);
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t count = TEMP_FAILURE_RETRY(::send(descriptor_, rest.data(), rest.size(), MSG_NOSIGNAL));
    if (count >= 0) {
      rest.remove_prefix(count);
    } else if (errno != EAGAIN || rest.size() == line.size() || !becomes_writable(descriptor_, 5)) {
      return;
    }
  }
}

std::optional<BigJson> Socket::receive() {
  size_t end = received_.find('\n');
  while (end == std::string::npos && !closed_) {
    char buffer[1 << 14];
    const ssize_t count = TEMP_FAILURE_RETRY(recv(descriptor_, buffer, sizeof buffer, 0));
    if (count < 0 && errno == EAGAIN) return std::nullopt;
    closed_ = count <= 0 || received_.size() > kLongestMessage;
    if (closed_) break;
    received_.append(buffer, count);
    end = received_.find('\n', received_.size() - count);
  }
  if (end == std::string::npos) return std::nullopt;
  BigJson message;
  try {
    message = parse_json(std::string_view(received_).substr(0, end), "a message");
  } catch (const UserError&) {
    message = nullptr;
  }
  closed_ = closed_ || !message.is_object();
  received_.erase(0, message.is_object() ? end + 1 : std::string::npos);
  return message.is_object() ? std::optional(message) : std::nullopt;
}

void wait_for(const std::vector<const Socket*>& sockets, double seconds) {
  std::vector<pollfd> requests;
  for (const Socket* each : sockets) {
    if (!each->is_closed()) requests.push_back({.fd = each->descriptor(), .events = POLLIN});
  }
  poll(requests.data(), requests.size(), static_cast<int>(seconds * 1000));
}

// Connecting a datagram socket chooses the route, and sends nothing.
std::string address_towards(const std::string& host) try {
  const Addresses address = resolve(host, 9);
  const Socket probe(socket(address->ai_family, SOCK_DGRAM | kFlags, 0));
  return ::connect(probe.descriptor(), address->ai_addr, address->ai_addrlen) == 0 ? probe.address() : "";
} catch (const std::runtime_error&) {
  return "";
}

}  // namespace hone::group
