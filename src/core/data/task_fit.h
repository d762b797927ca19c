// Whether a split, and which of its rows, a task can learn from or score.
#pragma once

#include "core/data/labels.h"

namespace hone::data {

// Refuses a split whose kind of input or label is not the task's.
void check_fits(Task task, const Split& split);

// The rows that a task can score or learn from. It warns of the others, saying that they are `outcome`.
Split usable_rows(const Split& split, const Head& head, const Usage& usage, std::string_view outcome);

// Warns of the rows that have no label, unless none has one. Returns whether any has.
bool report_unlabelled(const Split& split, std::span<const float> targets, std::string_view outcome);
[[noreturn]] void refuse_unlabelled(const Split& split);

}  // namespace hone::data
