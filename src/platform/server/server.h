#pragma once

#include "platform/control/settings.h"

namespace hone::server {

struct Options {
  std::string home, database_url, url;
  std::string host = "127.0.0.1";
  int64_t port = 8080;
  std::string certificate, key;
  std::vector<std::string> host_names;        // that requests may use, besides the machine's
  std::vector<std::string> passed_variables;  // that trials get, besides the usual
  control::Settings settings;
  bool json = false;
};

std::string usual_home();

// Until a signal stops it. Its trials go on, and the next start finds them.
void serve(Options options);

}  // namespace hone::server
