// The REST API as a table of routes. Checks of callers and their input, and the OpenAPI description, follow from it.
#pragma once

#include <array>
#include <atomic>

#include "core/base/error.h"
#include "platform/control/controller.h"
#include "platform/control/folder_index.h"
#include "platform/control/reports.h"
#include "platform/control/views.h"
#include "platform/server/accounts.h"
#include "platform/server/tickets.h"

namespace hone::server {

inline constexpr std::string_view kPrefix = "/api/v1";
inline constexpr int64_t kMostJsonBytes = 1 << 20;

struct Request {
  using Sink = std::function<void(std::string_view)>;

  std::string method, path;
  std::multimap<std::string, std::string> query;
  std::string host, origin, authorization, content_type;  // headers
  std::string address;
  int64_t length = 0;                     // of the body, if it is announced
  std::function<void(const Sink&)> read;  // the body, if there is one
};

struct Reply {
  enum class Use : uint8_t { data, page, lasting_page };  // only Hone's own files may run in a browser
  Reply(const Json& value, int status = 200) : status(status), type("application/json"), body(json_line(value)) {}
  Reply(std::string text, std::string type) : type(std::move(type)), body(std::move(text)) {}
  explicit Reply(File opened) : type("application/octet-stream"), file(std::make_shared<File>(std::move(opened))) {}

  int status = 200;
  std::string type, body;
  std::shared_ptr<File> file;                        // in place of a body
  std::function<void(const Request::Sink&)> stream;  // likewise; it runs after the route has returned
  std::string file_name;                             // to save either under
  Use use = Use::data;
};

struct Service {
  const control::Home& home;
  control::Controller& controller;
  control::FolderIndex* index = nullptr;  // that of `hone ui`, which changes nothing
  Tickets tickets;
  control::Reports reports{home, controller.settings()};
  SignIns sign_ins;
  // Held from reading a config to storing it, so that no patch undoes another. Experiments are spread over several,
  // since continuing one may wait for object storage.
  std::array<std::mutex, 64> editing;
  std::array<std::atomic<int64_t>, 6> replies{};  // by their status's first digit
};

struct Call;

// `type` is string, integer, number, boolean, object or a schema's name, then perhaps [], and ? if it may be absent or
// null.
struct Field {
  std::string name, type, help;
};

struct Route {
  std::string method, path;  // with {id} for a whole number, and any other {name} for text
  Role role;                 // the least that may call it
  std::string summary;
  std::string result;  // a type; or with page: in front, a page of them; or bytes, or text
  Reply (*answer)(Call&);
  std::vector<Field> fields;  // of its JSON body, or else of its query
  std::string body_type;      // if its body is no JSON, and `answer` reads it
  int64_t most_bytes = kMostJsonBytes;
  // Whether that trial's token may make the call.
  bool (*admits_trial)(Call&, int64_t trial) = nullptr;

  bool has_json_body() const { return body_type.empty() && method != "GET" && method != "DELETE"; }
};

struct Call {
  int64_t id() const { return in.at("id"); }
  control::Views views() const { return {service.home, database, /*masks=*/true}; }
  void read(const Request::Sink& sink) const;  // the body, within the route's limit
  std::string body() const;                    // all of that
  void require_owner(const Json& owner, std::string_view thing) const;
  std::pair<int64_t, int64_t> limit_and_offset() const;  // of a page
  // `from` is the query from its FROM on, and `order` its ORDER BY.
  Json page(const std::string& columns, const std::string& from, const std::string& order,
            store::Database::Cells values, const std::function<Json(const Json&)>& view) const;
  Json page(const Json& all) const;

  Service& service;
  store::Database& database;
  const Request& request;
  const Route& route;
  Caller caller;
  Json in = Json::object();  // from path, query and body, each of its field's type; what is null is absent
};

[[noreturn]] void refuse_missing(std::string_view thing);

// Each is in its own routes_*.cpp.
std::vector<Route> account_routes();
std::vector<Route> experiment_routes();
std::vector<Route> trial_routes();
std::vector<Route> chart_routes();
std::vector<Route> result_routes();
std::vector<Route> pod_routes();
std::vector<Route> model_routes();
std::vector<Route> service_routes();
const std::vector<Route>& all_routes();

Json openapi_description();
Reply web_page(const std::string& path);

class Api {
 public:
  // Besides addresses and localhost, a request's Host may be one of `host_names`.
  Api(Service& service, std::vector<std::string> host_names) : service_(service), host_names_(std::move(host_names)) {}

  Reply answer(const Request& request);  // never throws

 private:
  void check_host(const Request& request) const;
  Reply dispatch(Request request);
  std::shared_ptr<store::Database> borrow_connection();

  Service& service_;
  std::vector<std::string> host_names_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<store::Database>> idle_;
};

}  // namespace hone::server
