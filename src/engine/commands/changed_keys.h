// Which keys a resumed run may change.
#pragma once

#include "core/config/command_line.h"

namespace hone::commands {

// ~key takes a key back to its default, as it would in a config file.
void apply_removals(const config::Command& command, config::Config& stored);

// Refuses keys that would make it another run. Says what else has changed.
void check_keys(const config::Config& before, const config::Config& now);

bool makes_other_updates(const config::Config& before, const config::Config& now);

}  // namespace hone::commands
