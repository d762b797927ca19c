// What the platform reads of a run's folder, which is somebody else's.
#pragma once

#include "core/base/files.h"
#include "core/base/json.h"

namespace hone::control {

// Printable and short; empty unless there is a text at that key.
std::string text_at(const Json& tree, std::string_view dotted);

Json run_state(const fs::path& run);   // run.json, or an empty object
Json run_config(const fs::path& run);  // config.yaml. Throws UserError if it is no YAML.
bool is_compliant(const fs::path& run);

// A process that writes a run holds a lock. Trying it could turn away a resume, so call this seldom.
bool may_be_held(const fs::path& folder, const std::string& name);
// If the state says running and nothing writes the run, this makes it say failed.
void note_if_gone(const fs::path& run, Json& state);

// The columns of an experiment that stands for one run of `hone train`.
Json experiment_columns(const Json& state, const Json& config);
// The few keys of a config that tell runs apart in a table, by their dotted names.
Json main_settings(const Json& config);

}  // namespace hone::control
