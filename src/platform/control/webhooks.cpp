#include "platform/control/webhooks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sodium.h>

#include "core/base/http.h"
#include "core/base/log.h"
#include "core/base/loopback.h"
#include "platform/control/views.h"
#include "platform/store/tokens.h"

namespace hone::control {
namespace {

constexpr int64_t kMostTries = 12;  // over 34 minutes

std::string signature(const std::string& secret, const std::string& text) {
  crypto_auth_hmacsha256_state state;
  std::array<uint8_t, crypto_auth_hmacsha256_BYTES> code{};
  crypto_auth_hmacsha256_init(&state, reinterpret_cast<const uint8_t*>(secret.data()), secret.size());
  crypto_auth_hmacsha256_update(&state, reinterpret_cast<const uint8_t*>(text.data()), text.size());
  crypto_auth_hmacsha256_final(&state, code.data());
  return fmt::format("{:02x}", fmt::join(code, ""));
}

// Returns what went wrong. Receivers that were written for Determined find its headers too.
std::string post(const std::string& url, const std::string& secret, const std::string& body) try {
  const std::string time = std::to_string(static_cast<int64_t>(store::now()));
  http::Request request{.url = url, .is_direct = has_loopback_host(url)};
  for (const char* sender : {"Hone", "Determined-AI"}) {
    request.headers.push_back(
        fmt::format("X-{}-Signature: {}", sender, signature(secret, fmt::format("{},{}", time, body))));
    request.headers.push_back(fmt::format("X-{}-Signature-Timestamp: {}", sender, time));
  }
  const int64_t status = http::send("POST", request, http::Body::of(body, "application/json")).status;
  return status / 100 == 2 ? "" : fmt::format("status {}", status);
} catch (const http::ConnectionError& error) {
  return error.what();
}

}  // namespace

void announce_end(const Home& home, store::Database& database, int64_t experiment) {
  const Json view =
      Views(home, database, /*masks=*/true).summary(database.row(select_experiments() + " AND e.id = ?", {experiment}));
  const Json event = {{"event_id", store::random_hex()},
                      {"event_type", "EXPERIMENT_STATE_CHANGE"},
                      {"timestamp", static_cast<int64_t>(store::now())},
                      {"condition",
                       {{"state", view["state"] == "completed" ? "COMPLETED"
                                  : view["state"] == "failed"  ? "ERROR"
                                                               : "CANCELED"}}},
                      {"event_data", {{"experiment", view}}}};
  for (const Json& hook : database.rows("SELECT id FROM webhooks"))
    database.insert("deliveries", {{"webhook", hook["id"]}, {"body", event}});
}

bool deliver_next(store::Database& database) {
  const Json due = database.row(
      "SELECT d.*, url, secret FROM deliveries d JOIN webhooks w ON w.id = webhook WHERE due <= ? ORDER BY due, d.id "
      "LIMIT 1",
      {store::now()});
  if (due.is_null()) return false;
  const std::string fault = post(due["url"], due["secret"], due["body"]);
  const int64_t tries = due["tries"];
  if (!fault.empty() && tries + 1 < kMostTries) {
    database.update("deliveries", due["id"],
                    {{"tries", tries + 1}, {"due", store::now() + std::ldexp(1, static_cast<int>(tries))}});
    return true;
  }
  if (!fault.empty())
    log::warn(fmt::format("webhook {} has not taken a message in {} tries ({}), so it is dropped.",
                          due["webhook"].dump(), kMostTries, fault));
  database.run("DELETE FROM deliveries WHERE id = ?", {due["id"]});
  return true;
}

}  // namespace hone::control
