// From files and a command line to one tree, by Hydra's rules.
#pragma once

#include "core/config/overrides.h"
#include "core/config/schema.h"
#include "core/config/search_path.h"

namespace hone::config {

// Merges the primary file's defaults list, applies the overrides and interpolates. What is left is for the schema:
// `hydra` and the top-level keys that only serve as variables are gone. If it fails on keys that ask for
// logging.compliant, it leaves that mode on.
Node compose(const ConfigFile& primary, const SearchPath& path, const std::vector<Override>& overrides,
             const Schema& schema, Budget& budget);

}  // namespace hone::config
