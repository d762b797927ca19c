// The keys of a run with logging.compliant. Some of their values are column names and labels, and so are data.
#pragma once

#include "core/config/config.h"

namespace hone::config {

void begin_compliance(const Config& config);  // if it asks for that
// The same for keys that are still unchecked, since a message about them may quote a label.
void begin_compliance(const Node& tree);
bool asks_for_compliance(const Node& tree, const std::vector<Override>& overrides = {});
// A tree of keys as others may see it. Unless it has logging.compliant, that is all of it.
Json public_keys(Json tree);

}  // namespace hone::config
