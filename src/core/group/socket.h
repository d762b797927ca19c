// TCP connections that carry lines of JSON, and never block.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "core/base/json.h"

namespace hone::group {

inline constexpr const char* kLoopback = "127.0.0.1";

class Socket {
 public:
  Socket() = default;
  explicit Socket(int descriptor) : descriptor_(descriptor) {}
  Socket(Socket&& other) noexcept { *this = std::move(other); }
  Socket& operator=(Socket&& other) noexcept;
  ~Socket();

  static Socket listen(bool on_loopback, int port = 0);  // 0 takes any free port
  static std::pair<Socket, Socket> pair();
  // Throws std::runtime_error with the reason.
  static Socket connect(const std::string& host, int port, double seconds);
  std::optional<Socket> accept() const;

  int descriptor() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }
  int port() const;
  std::string address() const;  // of this end

  void send(const Json& message) const;  // the other end's silence shows a failure
  // The next whole message. Anything but a JSON object of at most 16 MiB closes the connection.
  std::optional<BigJson> receive();
  bool is_closed() const { return closed_; }  // as receive has found

 private:
  int descriptor_ = -1;
  std::string received_;
  bool closed_ = false;
};

// Until one of them has something to read, or a signal comes.
void wait_for(const std::vector<const Socket*>& sockets, double seconds);

std::string address_towards(const std::string& host);  // this machine's, or nothing if there is no route

}  // namespace hone::group
