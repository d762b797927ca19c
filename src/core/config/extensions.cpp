#include "core/config/extensions.h"

#include <algorithm>
#include <stdexcept>

namespace hone::config {

Extensions& extensions() {
  static Extensions instance;
  return instance;
}

bool runs_own_code(const std::vector<CleaningStep>& steps) {
  return std::ranges::any_of(steps,
                             [](const CleaningStep& step) { return extensions().cleaning_steps.contains(step.name); });
}

// `built_in` must not grow, or programs that have a new name would be refused. Add a later choice to the result, unless
// the program has it there, and let the program's win where it is used.
std::vector<std::string> with_own(std::vector<std::string> built_in, const std::vector<std::string>& own) {
  for (const std::string& name : own) {
    if (std::ranges::count(built_in, name) > 0)
      throw std::logic_error("the program registers '" + name + "', which is one of Hone's own names. Choose another.");
    built_in.push_back(name);
  }
  return built_in;
}

}  // namespace hone::config
