#include "platform/schedule/cluster.h"

#include <algorithm>

#include "core/base/strings.h"

namespace hone::schedule {

Json node_launch(const Launch& launch, const ClusterJob& job) {
  Variables own = launch.variables;
  std::erase_if(own, [&](const auto& entry) {
    return job.inherited.contains(entry.first) && job.inherited.at(entry.first) == entry.second;
  });
  if (job.gpus == 0) own["CUDA_VISIBLE_DEVICES"] = "";
  if (job.pool.is_offline) own["HF_HUB_OFFLINE"] = "1";
  own.try_emplace("OMP_NUM_THREADS", std::to_string(job.cpus / std::max<int64_t>(1, job.gpus)));
  return {{"command", launch.command},
          {"variables", own},
          {"folder", launch.working_folder},
          {"log", launch.log},
          {"most_log_bytes", launch.most_log_bytes},
          {"grace", launch.grace},
          {"nodes", job.nodes},
          {"slots", job.slots},
          {"is_built_in", job.is_built_in},
          {"luggage", job.luggage}};
}

bool mentions_any(std::string_view text, std::string_view phrases) {
  const std::string said = lower(text);
  return std::ranges::any_of(split(phrases, "|"),
                             [&](std::string_view phrase) { return said.find(lower(phrase)) != std::string::npos; });
}

}  // namespace hone::schedule
