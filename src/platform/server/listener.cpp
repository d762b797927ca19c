#include "platform/server/listener.h"

#define CPPHTTPLIB_OPENSSL_SUPPORT
#define CPPHTTPLIB_LISTEN_BACKLOG 256
#include <fmt/format.h>
#include <httplib.h>

#include "core/base/loopback.h"
#include "core/base/machine.h"

namespace hone::server {
namespace {

constexpr size_t kLongestPath = 1024;
constexpr size_t kMostThreads = 64;

Request request_of(const httplib::Request& in) {
  return {in.method,
          in.path,
          {in.params.begin(), in.params.end()},
          in.get_header_value("Host"),
          in.get_header_value("Origin"),
          in.get_header_value("Authorization"),
          in.get_header_value("Content-Type"),
          in.remote_addr,
          static_cast<int64_t>(std::min<size_t>(INT64_MAX, in.get_header_value_u64("Content-Length")))};
}

void read_body(const httplib::ContentReader& reader, const Request::Sink& sink) {
  std::exception_ptr refusal;
  const bool is_whole = reader([&](const char* data, size_t size) {
    try {
      sink({data, size});
    } catch (...) {
      refusal = std::current_exception();
    }
    return !refusal;
  });
  if (refusal) std::rethrow_exception(refusal);
  if (!is_whole) throw UserError("the body is cut short, or has a Content-Encoding.");
}

std::string attachment(std::string name) {
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  return fmt::format("attachment; filename=\"{}\"", name);
}

// A failure drops the connection, so that no client takes a part for the whole.
void stream(Reply reply, httplib::Response& out) {
  out.set_header("Content-Disposition", attachment(reply.file_name));
  out.set_chunked_content_provider(reply.type, [write = std::move(reply.stream)](size_t, httplib::DataSink& sink) {
    try {
      write([&](std::string_view piece) {
        if (!sink.write(piece.data(), piece.size())) throw std::runtime_error("the client has gone");
      });
    } catch (const std::exception&) {
      return false;
    }
    sink.done();
    return true;
  });
}

// Nothing that users store is ever shown by a browser as a page of this site.
void respond(Reply reply, httplib::Response& out) {
  out.set_header("X-Content-Type-Options", "nosniff");
  out.set_header("Referrer-Policy", "no-referrer");
  out.set_header("Content-Security-Policy",
                 reply.use == Reply::Use::data
                     ? "default-src 'none'; sandbox; frame-ancestors 'none'"
                     : "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src "
                       "'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
  out.set_header("Cache-Control", reply.use == Reply::Use::lasting_page ? "max-age=31536000, immutable" : "no-store");
  if (reply.stream) return stream(std::move(reply), out);
  if (reply.file) out.set_header("Content-Disposition", attachment(reply.file_name));
  if (reply.status == 401) out.set_header("WWW-Authenticate", "Bearer");
  if (reply.status == 429) out.set_header("Retry-After", "60");
  if (!reply.file || reply.file->size() == 0) {
    out.status = reply.status;
    return out.set_content(std::move(reply.body), reply.type);
  }
  out.set_content_provider(
      reply.file->size(), reply.type, [file = reply.file](size_t offset, size_t length, httplib::DataSink& sink) {
        std::string piece(std::min<size_t>(length, 1 << 18), '\0');
        const ssize_t count = pread(file->descriptor(), piece.data(), piece.size(), static_cast<off_t>(offset));
        return count > 0 && sink.write(piece.data(), count);
      });
}

}  // namespace

Listener::Listener(const std::string& host, int port, const std::string& certificate, const std::string& key)
    : is_private_(!certificate.empty() || is_loopback(host)) {
  server_ = certificate.empty() ? std::make_unique<httplib::Server>()
                                : std::make_unique<httplib::SSLServer>(certificate.c_str(), key.c_str());
  if (!server_->is_valid())
    throw UserError(fmt::format("{} and {} are not a certificate and its key, in PEM.", certificate, key));
  server_->set_socket_options([](socket_t socket) {  // the library's own would let two servers share a port
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server_->set_tcp_nodelay(true)
      .set_keep_alive_max_count(10'000)
      .set_keep_alive_timeout(2)
      .set_read_timeout(30)
      .set_write_timeout(30);
  server_->set_payload_max_length(SIZE_MAX);  // each route has its own
  server_->new_task_queue = [] { return new httplib::ThreadPool(2, kMostThreads); };
  const int bound = port == 0 ? server_->bind_to_any_port(host) : server_->bind_to_port(host, port) ? port : -1;
  if (bound < 0)
    throw UserError(
        fmt::format("cannot listen on port {} of {}. Is it taken? Choose another with --port.", port, host));
  const bool is_any = host == "0.0.0.0" || host == "::";
  const std::string name = is_any ? host_name() : host.find(':') != std::string::npos ? "[" + host + "]" : host;
  url_ = fmt::format("{}://{}:{}", certificate.empty() ? "http" : "https", name, bound);
}

Listener::~Listener() { stop(); }

// The library would read any body into memory. Here only a route does, once it has checked the caller.
void Listener::start(Handler handler) {
  server_->set_pre_routing_handler([handler](const httplib::Request& in, httplib::Response& out) {
    const bool has_body = in.get_header_value_u64("Content-Length") > 0 || in.has_header("Transfer-Encoding");
    // Or the library would drain a body that has no length, and so swallow the connection's next request.
    if (!has_body && !in.has_header("Content-Length"))
      const_cast<httplib::Request&>(in).set_header("Content-Length", "0");
    if (in.path.size() > kLongestPath) {
      respond({Json{{"error", "the path is too long."}}, 414}, out);
    } else if (has_body &&
               (in.is_multipart_form_data() || (in.method != "POST" && in.method != "PUT" && in.method != "PATCH"))) {
      respond({Json{{"error", "the API takes no such body."}}, 415}, out);
    } else if (has_body) {
      return httplib::Server::HandlerResponse::Unhandled;
    } else {
      respond(handler(request_of(in)), out);
    }
    return httplib::Server::HandlerResponse::Handled;
  });
  const httplib::Server::HandlerWithContentReader with_body = [handler = std::move(handler)](
                                                                  const httplib::Request& in, httplib::Response& out,
                                                                  const httplib::ContentReader& reader) {
    Request request = request_of(in);
    request.read = [&](const Request::Sink& sink) { read_body(reader, sink); };
    respond(handler(request), out);
  };
  constexpr const char* kAnyPath = R"([\s\S]*)";
  server_->Post(kAnyPath, with_body).Put(kAnyPath, with_body).Patch(kAnyPath, with_body);
  thread_ = std::thread([this] { server_->listen_after_bind(); });
  server_->wait_until_ready();
}

void Listener::stop() {
  server_->stop();
  if (thread_.joinable()) thread_.join();
}

}  // namespace hone::server
