// All of Hone's C++ API, and the one header to include. docs/library.md shows its use, and says what stays the same.
#pragma once

#include "hone/callback.h"
#include "hone/dropout.h"
#include "hone/experiment.h"
#include "hone/main.h"
#include "hone/nn.h"
#include "hone/program.h"
#include "hone/state.h"
#include "hone/update_rule.h"
