// A small HTTP client over libcurl. It honours the proxy variables, SSL_CERT_FILE and CURL_CA_BUNDLE.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <vector>

namespace hone::http {

// No complete response came.
class ConnectionError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Request {
  std::string url;
  std::optional<std::string> bearer_token;  // never follows a redirect to another host
  int64_t patience_seconds = 10;            // for a connection, and for any pause in the data
  bool is_direct = false;                   // past any proxy
  std::vector<std::string> headers;         // as in "Name: value"; for send alone
  std::string user, password;               // for basic authentication
  std::stop_token stop;                     // ends it within a second
};

struct Response {
  int64_t status = 0;
  std::map<std::string, std::string> headers;  // names in lower case
  std::string redirect;                        // an absolute URL, if the response points elsewhere

  std::string header(const std::string& name) const;  // empty if absent
};

// Does not follow redirects.
Response head(const Request& request);
// Follows redirects, asks for the bytes from `offset` on, and hands each piece of the body to `sink`.
using Sink = std::function<void(const Response&, std::string_view bytes)>;
Response get(const Request& request, int64_t offset, const Sink& sink);

// Any method, with a body of `size` bytes that `source` copies out piece by piece. Does not follow redirects.
struct Body {
  static Body of(std::string bytes, std::string type);

  std::string type;
  int64_t size = 0;
  std::function<void(int64_t offset, char* into, size_t count)> source;
};
Response send(const std::string& method, const Request& request, const Body& body, const Sink& sink = {});

std::string escape(std::string_view path_segment);

}  // namespace hone::http
