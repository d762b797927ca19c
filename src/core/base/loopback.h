// Whether an address stays on this machine, by its spelling alone.
#pragma once

#include <string>

namespace hone {

bool is_loopback(const std::string& host);
bool has_loopback_host(const std::string& url);  // as libcurl reads it

}  // namespace hone
