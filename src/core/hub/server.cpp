#include "core/hub/server.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <mutex>
#include <set>

#include "core/base/digest.h"
#include "core/base/error.h"
#include "core/base/loopback.h"
#include "core/base/process.h"
#include "core/base/strings.h"

namespace hone::hub {
namespace {

fs::path token_file(const std::string& url) {
  return user_path(environment("XDG_CONFIG_HOME").value_or("~/.config")) / "hone/tokens" / sha256(url).substr(0, 16);
}

void fetch_version(const Server& server, const std::string& pinned, const Json& files, const fs::path& folder) {
  const fs::path staged = fmt::format("{}.{}", folder.string(), getpid());
  std::error_code ignored;  // another process may be first
  try {
    server.download(version_path(pinned), files, staged);
  } catch (...) {
    fs::remove_all(staged, ignored);
    throw;
  }
  fs::rename(staged, folder, ignored);
  fs::remove_all(staged, ignored);
}

}  // namespace

Server::Server() : url_(environment("HONE_SERVER").value_or("127.0.0.1:8080")), token_(environment("HONE_TOKEN")) {
  if (url_.find("://") == std::string::npos) url_ = "http://" + url_;
  while (url_.ends_with('/')) url_.pop_back();
  if (!token_ && fs::exists(token_file(url_))) token_ = read_file(token_file(url_), 1 << 20);
  if (token_) token_ = std::string(trim(*token_));
}

void Server::keep_token(const std::optional<std::string>& token) {
  fs::remove(token_file(url_));
  if (!token) return;
  fs::create_directories(token_file(url_).parent_path());
  File(token_file(url_), O_WRONLY | O_CREAT | O_EXCL, 0600).write(*token);
}

void Server::exchange(const std::string& method, const std::string& path, const http::Body& body,
                      const std::function<void(std::string_view)>& take) const try {
  const bool is_local = has_loopback_host(url_);
  std::string refusal;
  const auto sort = [&](const http::Response& response, std::string_view bytes) {
    response.status < 300 ? take(bytes) : static_cast<void>(refusal += bytes);
  };
  const int64_t status = http::send(method, {url_ + "/api/v1" + path, token_, 300, is_local}, body, sort).status;
  if (status < 300) return;
  const Json answer = Json::parse(refusal, nullptr, /*allow_exceptions=*/false);
  const std::string message = answer.is_object() && answer.value("error", Json()).is_string()
                                  ? printable(answer["error"].get<std::string>(), 2000)
                                  : fmt::format("{} answers with status {}. Check HONE_SERVER.", url_, status);
  if (status >= 500) throw ServerFault(message);
  throw UserError(message);
} catch (const http::ConnectionError& error) {
  throw http::ConnectionError(fmt::format(
      "cannot reach the server at {} ({}). Start one with `hone server`, or set HONE_SERVER.", url_, error.what()));
}

Json Server::send(const std::string& method, const std::string& path, const Json& body) const {
  return send(method, path, http::Body::of(json_line(body), "application/json"));
}

Json Server::send(const std::string& method, const std::string& path, const http::Body& body) const {
  std::string text;
  exchange(method, path, body, [&](std::string_view bytes) { text += bytes; });
  return parse_ordered_json(text, url_);
}

Json Server::all_pages(const std::string& path) const {
  Json items = Json::array();
  std::set<std::string> ids;  // an item that is added meanwhile pushes another onto two pages
  for (size_t offset = 0;;) {
    const Json page =
        get(fmt::format("{}{}limit=1000&offset={}", path, path.find('?') == std::string::npos ? '?' : '&', offset));
    for (const Json& item : page.at("items")) {
      if (!item.contains("id") || ids.insert(item["id"].dump()).second) items.push_back(item);
    }
    offset += page["items"].size();
    if (page["items"].empty() || offset >= page.at("total")) return items;
  }
}

void Server::download(const std::string& path, const Json& files, const fs::path& folder,
                      const std::string& under) const {
  for (const Json& file : files) {
    const std::string name = file.at("path");
    if (!stays_inside(name))
      throw std::runtime_error(fmt::format("the server lists {}, which leaves its folder.", quote(name)));
    fs::create_directories((folder / name).parent_path());
    write_file_atomically(folder / name, [&](File& copy) {
      Digest digest;
      exchange("GET", fmt::format("{}/file?path={}", path, http::escape(under + name)), {},
               [&](std::string_view bytes) {
                 copy.write(bytes);
                 if (file.contains("sha256")) digest.add(bytes);
               });
      if (file.contains("sha256") && file["sha256"] != digest.hex())
        throw std::runtime_error(
            fmt::format("{} does not match its checksum. The server's copy is damaged.", printable(name)));
    });
  }
}

std::string version_path(std::string_view reference) {
  const size_t at = reference.find('@');
  return fmt::format("/models/{}/versions/{}", http::escape(reference.substr(0, at)),
                     http::escape(at == std::string::npos ? "latest" : reference.substr(at + 1)));
}

RegisteredModel registered_model(const std::string& reference) {
  static std::mutex mutex;
  static std::map<std::string, RegisteredModel> known;
  const std::scoped_lock lock(mutex);
  if (known.contains(reference)) return known[reference];
  const Server server;
  const Json version = server.get(version_path(reference));
  const std::string pinned = fmt::format("{}@{}", version.at("model").get<std::string>(), version.at("version").dump());
  const fs::path folder = hone_cache_folder() / "registry" / sha256(json_line(version.at("files"))).substr(0, 32);
  if (!fs::exists(folder)) fetch_version(server, pinned, version["files"], folder);
  return known[reference] = known[pinned] = {pinned, folder};
}

}  // namespace hone::hub
