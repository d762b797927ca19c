#include "platform/server/api.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include "core/base/log.h"
#include "core/base/strings.h"
#include "platform/server/input.h"

namespace hone::server {
namespace {

bool shows_runs(const Route& route) {
  const std::string_view noun = split(route.path, "/")[1];
  return noun == "tickets" ||
         (route.method == "GET" && route.role <= Role::viewer &&
          std::ranges::count(split("experiments trials curves trial-table health openapi.json me", " "), noun) > 0);
}

void authorize(Call& call) {
  if (call.route.role == Role::anyone) return;
  constexpr std::string_view kScheme = "bearer ";
  const std::string& header = call.request.authorization;
  if (!lower(header).starts_with(kScheme))
    throw Refusal(401, "this needs a token. Set HONE_TOKEN, or run `hone user login`.");
  call.caller = identify(call.database, std::string(trim(header.substr(kScheme.size()))));
  if (call.caller.trial) {
    if (call.route.admits_trial == nullptr || !call.route.admits_trial(call, *call.caller.trial))
      throw Refusal(403, "a trial's token is good for its own trial alone.");
  } else if (call.caller.role < call.route.role) {
    throw Refusal(403, fmt::format("this needs the role {}, and {} is a {}.", name_of(call.route.role),
                                   call.caller.name, name_of(call.caller.role)));
  }
}

}  // namespace

void refuse_missing(std::string_view thing) { throw Refusal(404, fmt::format("there is no {}.", thing)); }

void Call::read(const Request::Sink& sink) const {
  const auto check = [&](int64_t size) {
    if (size > route.most_bytes)
      throw Refusal(413, fmt::format("the body may have {} MiB at most.", route.most_bytes >> 20));
  };
  check(request.length);
  if (!request.read) return;
  int64_t total = 0;
  request.read([&](std::string_view piece) {
    check(total += std::ssize(piece));
    sink(piece);
  });
}

std::string Call::body() const {
  std::string whole;
  read([&](std::string_view piece) { whole += piece; });
  return whole;
}

void Call::require_owner(const Json& owner, std::string_view thing) const {
  if (caller.role != Role::admin && owner != caller.user)
    throw Refusal(403, fmt::format("{} is somebody else's. Only its owner or an admin may do that.", thing));
}

std::pair<int64_t, int64_t> Call::limit_and_offset() const {
  constexpr int64_t kMostItems = 1000;
  if (in.value<int64_t>("limit", 0) > kMostItems)
    throw UserError("limit may be 1000 at most. Ask for the rest with offset.");
  return {in.value<int64_t>("limit", 100), in.value<int64_t>("offset", 0)};
}

Json Call::page(const std::string& columns, const std::string& from, const std::string& order,
                store::Database::Cells values, const std::function<Json(const Json&)>& view) const {
  const auto [limit, offset] = limit_and_offset();
  Json result = {{"items", Json::array()}, {"total", database.value("SELECT COUNT(*) " + from, values)}};
  values.insert(values.end(), {limit, offset});
  for (const Json& row :
       database.rows(fmt::format("SELECT {} {} ORDER BY {} LIMIT ? OFFSET ?", columns, from, order), values))
    result["items"].push_back(view(row));
  return result;
}

Json Call::page(const Json& all) const {
  const auto [limit, offset] = limit_and_offset();
  Json items = Json::array();
  for (int64_t i = offset; i < std::ssize(all) && i - offset < limit; ++i) items.push_back(all[i]);
  return {{"items", items}, {"total", all.size()}};
}

const std::vector<Route>& all_routes() {
  static const std::vector<Route> routes = [] {
    std::vector<Route> all;
    for (const auto part : {experiment_routes, trial_routes, chart_routes, result_routes, pod_routes, model_routes,
                            account_routes, service_routes})
      std::ranges::move(part(), std::back_inserter(all));
    return all;
  }();
  return routes;
}

// A page of another site can make a browser call this server, under that site's name (by DNS) or under its own.
void Api::check_host(const Request& request) const {
  const std::string host = lower(request.host);
  const std::string name = host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':'));
  in6_addr unused{};
  if (name != "localhost" && inet_pton(AF_INET, name.c_str(), &unused) != 1 &&
      inet_pton(AF_INET6, name.c_str(), &unused) != 1 && std::ranges::count(host_names_, name) == 0)
    throw Refusal(403, fmt::format("this server does not go by the name {}. Start it with --allow-host to add that.",
                                   quote(name)));
  if (const std::string origin = lower(request.origin);
      !origin.empty() && origin != "http://" + host && origin != "https://" + host)
    throw Refusal(403, "this server takes no requests from other sites' pages.");
}

std::shared_ptr<store::Database> Api::borrow_connection() {
  constexpr size_t kMostIdle = 4;
  std::unique_ptr<store::Database> connection;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    connection = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!connection) connection = service_.home.connect();
  return {connection.release(), [this](store::Database* used) {
            std::unique_ptr<store::Database> owned(used);
            if (const std::scoped_lock lock(mutex_); idle_.size() < kMostIdle) idle_.push_back(std::move(owned));
          }};
}

Reply Api::dispatch(Request request) {
  check_host(request);
  if (request.method == "HEAD") request.method = "GET";
  if (request.method == "GET" && !(request.path + "/").starts_with("/api/")) return web_page(request.path);
  if (const auto ticket = request.query.find("ticket"); ticket != request.query.end() && request.method == "GET") {
    request.authorization = service_.tickets.redeem(ticket->second, request.path);
    request.query.erase(ticket);
  }
  bool knows_path = false;
  for (const Route& route : all_routes()) {
    std::optional<Json> values = request.path.starts_with(kPrefix)
                                     ? match_path(route.path, std::string_view(request.path).substr(kPrefix.size()))
                                     : std::nullopt;
    knows_path = knows_path || values;
    if (!values || route.method != request.method) continue;
    if (service_.index != nullptr && !shows_runs(route))
      throw Refusal(403, "`hone ui` only shows runs. `hone server` does the rest.");
    const std::shared_ptr<store::Database> database = borrow_connection();
    Call call{service_, *database, request, route, {}, std::move(*values)};
    authorize(call);
    read_input(call);
    return route.answer(call);
  }
  throw Refusal(knows_path ? 405 : 404, fmt::format("there is no route {} {}. {}/openapi.json lists them.",
                                                    printable(request.method), printable(request.path), kPrefix));
}

Reply Api::answer(const Request& request) {
  Reply reply = [&]() -> Reply {
    try {
      return dispatch(request);
    } catch (const Refusal& refusal) {
      return {Json{{"error", refusal.what()}}, refusal.status};
    } catch (const control::Conflict& conflict) {
      return {Json{{"error", conflict.what()}}, 409};
    } catch (const UserError& error) {
      return {Json{{"error", error.what()}}, 400};
    } catch (const std::exception& error) {
      log::warn(fmt::format("{} {}: {}", printable(request.method), printable(request.path, 200), error.what()));
      return {Json{{"error", "the server has failed at that. Its log says why."}}, 500};
    }
  }();
  ++service_.replies.at(reply.status / 100);
  return reply;
}

}  // namespace hone::server
