#include "engine/dist/backends.h"

#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#ifdef USE_C10D_NCCL
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
#endif

#include "core/base/loopback.h"
#include "core/base/process.h"
#include "engine/dist/world.h"

namespace hone::dist {
namespace {

constexpr std::chrono::days kNever(20);  // the watch decides how long is too long

// c10d warns of each address that has no name, and logs each broken connection with a stack trace.
void quiet_c10d() {
  if (!environment("TORCH_CPP_LOG_LEVEL")) FLAGS_caffe2_log_level = c10::GLOG_FATAL;
}

}  // namespace

Backends::Backends(const group::Roster& roster, group::Socket store_listener, int store_port) {
  quiet_c10d();
  c10d::TCPStoreOptions store{
      .port = static_cast<uint16_t>(store_port), .isServer = roster.rank == 0, .waitWorkers = false, .timeout = kNever};
  if (store.isServer) store.masterListenFd = store_listener.release();
  store_ = c10::make_intrusive<c10d::TCPStore>(roster.members.front().address, store);

  using Gloo = c10d::ProcessGroupGloo;
  const auto options = Gloo::Options::create(kNever);
  const std::optional<std::string> interface = environment("GLOO_SOCKET_IFNAME");
  const bool is_local = is_loopback(roster.own().address);
  options->devices = {interface && !is_local
                          ? Gloo::createDeviceForInterface(interface->substr(0, interface->find(',')))
                          : Gloo::createDeviceForHostname(roster.own().address)};
  gloo_ = c10::make_intrusive<Gloo>(c10::make_intrusive<c10d::PrefixStore>("gloo", store_), roster.rank, roster.size(),
                                    options);
  if (is_local) setenv("NCCL_SOCKET_IFNAME", "lo", /*replace=*/1);
}

c10d::Backend& Backends::for_tensor(const at::Tensor& x) {
  if (x.is_cpu()) return *gloo_;
#ifdef USE_C10D_NCCL
  if (!nccl_) {
    const auto options = c10d::ProcessGroupNCCL::Options::create();
    options->timeout = kNever;
    nccl_ = c10::make_intrusive<c10d::ProcessGroupNCCL>(c10::make_intrusive<c10d::PrefixStore>("nccl", store_),
                                                        gloo_->getRank(), gloo_->getSize(), options);
  }
#endif
  TORCH_CHECK(nccl_, "this build has no collectives for ", x.device());
  return *nccl_;
}

void Backends::finish() {
  if (nccl_) nccl_->shutdown();
}

group::Board torch_board(const group::Launch& launch, double seconds) {
  quiet_c10d();
  const auto timeout = std::chrono::milliseconds(static_cast<int64_t>(std::min(seconds, 1e6) * 1000));
  const auto store = c10::make_intrusive<c10d::TCPStore>(
      launch.host,
      c10d::TCPStoreOptions{.port = static_cast<uint16_t>(launch.port), .waitWorkers = false, .timeout = timeout});
  const std::string name = "hone/port";
  return {
      [store, name](const std::string& value) { store->set(name, std::vector<uint8_t>(value.begin(), value.end())); },
      [store, name] { return store->check({name}) ? std::optional(store->get_to_str(name)) : std::nullopt; }};
}

}  // namespace hone::dist
