#include "core/base/loopback.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include <memory>

#include "core/base/strings.h"

namespace hone {

bool is_loopback(const std::string& host) {
  if (lower(host) == "localhost" || host == "::1" || host == "[::1]") return true;
  in_addr address{};
  return inet_aton(host.c_str(), &address) != 0 && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
}

bool has_loopback_host(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  char* host = nullptr;
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK ||
      curl_url_get(parsed.get(), CURLUPART_HOST, &host, 0) != CURLUE_OK)
    return false;
  const std::unique_ptr<char, decltype(&curl_free)> owned(host, curl_free);
  return is_loopback(owned.get());
}

}  // namespace hone
