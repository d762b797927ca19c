#include "platform/cli/client.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <iostream>
#include <thread>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/stopwatch.h"
#include "core/base/strings.h"
#include "platform/cli/tables.h"
#include "platform/files/snapshot.h"

namespace hone::cli {

experiment::Experiment read_experiment(const Line& line) {
  auto spec = experiment::Experiment::of(line.config_tree());
  std::ranges::for_each(spec.warnings, log::warn);
  return spec;
}

void show_warnings(const Json& reply) {
  for (const Json& warning : reply.value("warnings", Json::array())) log::warn(cell(warning));
}

void confirm(const std::string& question, bool is_confirmed) {
  if (is_confirmed) return;
  if (isatty(STDIN_FILENO) != 1) throw UserError(question + " That cannot be undone, so add --yes.");
  fmt::print(stderr, "{} That cannot be undone. [y/N] ", question);
  std::string answer;
  if (!std::getline(std::cin, answer) || !lower(answer).starts_with('y')) throw UserError("nothing is changed.");
}

int list(const Line& line, const std::string& path, std::string_view columns) {
  const Json items = hub::Server().all_pages(path);
  return line.print(items, table(items, columns));
}

std::string upload(const hub::Server& server, const std::string& path, const fs::path& folder,
                   const std::vector<files::Entry>& entries) {
  server.get("/me");  // a refusal is quicker before the upload
  File tar(fs::temp_directory_path(), O_RDWR | O_TMPFILE, 0600);
  files::pack(folder, entries, [&](std::string_view piece) { tar.write(piece); });
  const http::Body body{"application/x-tar", tar.size(),
                        [&](int64_t offset, char* into, size_t count) { tar.read_at(offset, into, count); }};
  return server.send("POST", path, body).at("upload");
}

int download(const Line& line, const std::string& path, const Json& listed, const std::string& under,
             const std::string& output, const std::string& usual) {
  const fs::path folder = user_path(output.empty() ? usual : output);
  if (listed.empty())
    throw UserError(fmt::format("the server has no files at {}.", printable(path.substr(1) + "/" + under, 200)));
  if (fs::exists(folder) && (!fs::is_directory(folder) || !fs::is_empty(folder)))
    throw UserError(fmt::format("{} is in the way. Choose another folder with -o.", folder.string()));
  const bool is_new = !fs::exists(folder);
  try {
    hub::Server().download(path, listed, folder, under);
  } catch (...) {  // so that it can be tried again
    std::error_code ignored;
    for (const fs::path& part : std::vector<fs::path>(fs::directory_iterator(folder, ignored), {}))
      fs::remove_all(part, ignored);
    if (is_new) fs::remove(folder, ignored);
    throw;
  }
  return line.print({{"folder", folder}, {"files", listed.size()}}, folder.string());
}

int download_from_trial(const Line& line, const std::string& trial, const std::string& query, const std::string& output,
                        const std::string& usual) {
  const Json listing = hub::Server().get(fmt::format("/trials/{}/files{}", trial, query));
  return download(line, "/trials/" + trial, listing.at("files"), listing.at("under").get<std::string>() + "/", output,
                  usual);
}

LogReader::LogReader(const std::string& trial, std::optional<int64_t> tail, std::string prefix, Sink sink)
    : path_(fmt::format("/trials/{}/logs", trial)),
      query_(tail ? fmt::format("?tail={}", *tail) : ""),
      prefix_(std::move(prefix)),
      sink_(std::move(sink)) {}

bool LogReader::print_news(const hub::Server& server) {
  for (;;) {
    const Json piece = server.get(path_ + query_);
    query_ = "?offset=" + piece.at("offset").dump();
    std::string_view rest = piece.at("text").get_ref<const std::string&>();
    std::string text(prefix_.empty() ? rest : "");
    while (!prefix_.empty() && !rest.empty()) text += fmt::format("{}{}\n", prefix_, take_line(rest));
    sink_(text);
    if (piece.at("more") == false) return piece.at("ended");
  }
}

void keep_asking(const std::function<bool()>& step, bool has_answered) {
  for (auto since_answer = has_answered ? std::optional(Stopwatch()) : std::nullopt;;
       std::this_thread::sleep_for(std::chrono::milliseconds(250))) {
    try {
      if (step()) return;
      since_answer.emplace();
    } catch (const http::ConnectionError&) {
      if (!since_answer || since_answer->seconds() > 60) throw;
    } catch (const hub::ServerFault&) {
      if (!since_answer || since_answer->seconds() > 60) throw;
    }
  }
}

}  // namespace hone::cli
