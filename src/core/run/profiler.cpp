#include "core/run/profiler.h"

#include <dlfcn.h>
#include <fcntl.h>

#include <cmath>
#include <set>

#include "core/base/json.h"
#include "core/base/process_table.h"
#include "core/base/strings.h"

namespace hone::run {
namespace {

// Of NVIDIA's management library, which comes with the driver. Each function gives 0 for success.
template <class... Arguments>
bool nvml(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  return function != nullptr && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

std::vector<void*> nvml_devices(const std::optional<std::string>& gpus) {
  static const bool is_ready = nvml("nvmlInit_v2");
  unsigned count = 0;
  if (!is_ready || !nvml("nvmlDeviceGetCount_v2", &count)) return {};
  std::vector<std::string> names;
  for (unsigned index = 0; !gpus && index < count; ++index) names.push_back(std::to_string(index));
  for (const std::string_view name : gpus ? split(*gpus, ",") : std::vector<std::string_view>())
    names.emplace_back(name);
  std::vector<void*> devices;
  for (const std::string& name : names) {
    const std::optional<int64_t> index = parse_integer(name);
    void* device = nullptr;
    if (index ? nvml("nvmlDeviceGetHandleByIndex_v2", static_cast<unsigned>(*index), &device)
              : nvml("nvmlDeviceGetHandleByUUID", name.c_str(), &device))
      devices.push_back(device);
  }
  return devices;
}

double in_hundredths(double value) { return std::round(value * 100) / 100; }

// gpu, their mean share of busy time, and gpu_memory_bytes, their sum. Empty without NVIDIA's driver.
Json gpu_use(const std::optional<std::string>& gpus) {
  struct Shares {
    unsigned gpu, memory;
  };
  struct Memory {
    uint64_t total, free, used;
  };
  double percent = 0, count = 0;
  uint64_t bytes = 0;
  for (void* device : gpus == "" ? std::vector<void*>() : nvml_devices(gpus)) {
    Shares shares{};
    Memory memory{};
    if (!nvml("nvmlDeviceGetUtilizationRates", device, &shares) || !nvml("nvmlDeviceGetMemoryInfo", device, &memory))
      continue;
    percent += shares.gpu;
    bytes += memory.used;
    ++count;
  }
  return count == 0 ? Json::object() : Json{{"gpu", in_hundredths(percent / count / 100)}, {"gpu_memory_bytes", bytes}};
}

}  // namespace

Profiler::Profiler(fs::path file, Subject subject)
    : file_(std::move(file)), subject_(std::move(subject)), cpu_seconds_(measure().cpu_seconds) {}

Profiler::Use Profiler::measure() const try {
  const std::vector<ProcessFacts> all = all_processes();
  Use use;
  std::set<int> family;
  for (size_t known = SIZE_MAX; std::exchange(known, family.size()) != family.size();) {
    for (const ProcessFacts& each : all) {
      if ((each.id != subject_.process && !family.contains(each.parent)) || !family.insert(each.id).second) continue;
      use.cpu_seconds += each.cpu_seconds;
      use.bytes += each.resident_bytes;
    }
  }
  return use;
} catch (const std::exception&) {
  return {};
}

void Profiler::sample_if_due() try {
  const double now = clock_.seconds();
  if (now - sampled_at_ < std::max(1.0, now / 1000)) return;
  const double span = now - std::exchange(sampled_at_, now);
  const Use use = measure();
  const std::chrono::duration<double> time = std::chrono::system_clock::now().time_since_epoch();
  Json sample = {
      {"time", in_hundredths(time.count())},
      {"cpu", in_hundredths(std::max(0.0, use.cpu_seconds - std::exchange(cpu_seconds_, use.cpu_seconds)) / span)},
      {"memory_bytes", use.bytes}};
  sample.update(gpu_use(subject_.gpus));
  File(file_, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK).write(json_line(sample));
} catch (const std::exception&) {
  return;
}

}  // namespace hone::run
