#include "engine/train/backprop.h"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <numeric>

#include "core/base/log.h"
#include "engine/ops/precision.h"
#include "engine/ops/product.h"
#include "engine/train/fault.h"
#include "engine/train/privacy.h"
#include "engine/train/rounding.h"

namespace hone::train {
namespace {

constexpr int64_t kNoLimit = int64_t{1} << 52;  // that a double can hold

bool is_out_of_memory(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
         dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
         std::string_view(error.what()).find("can't allocate memory") != std::string_view::npos;
}

}  // namespace

Backprop::Backprop(Objective& objective, optim::FlatParameters& parameters, const LoopOptions& options,
                   Timeline& timeline)
    : objective_(objective),
      parameters_(parameters),
      options_(options),
      timeline_(timeline),
      loss_scale_(options.loss_scale) {
  if (options.clip_per_example > 0) clipper_.emplace(parameters);
  if (dist::size() > 1) exchange_.emplace(parameters, options.exchange_precision);
}

void Backprop::declare(const State& state) {
  loss_scale_.declare(state.under("loss_scale"));
  state.add("token_limit", &token_limit_);
  state.add("token_limit_from", &limited_from_);
}

void Backprop::compute(Step& step) {
  const std::vector<at::Tensor> buffers = objective_.module().buffers();
  std::vector<at::Tensor> saved_buffers(buffers.size());
  std::ranges::transform(buffers, saved_buffers.begin(),
                         [](const at::Tensor& b) { return b.defined() ? b.detach().clone() : b; });
  const double earlier_products = ops::product_seconds();
  for (;; start_over(buffers, saved_buffers)) {
    const bool has_fit = try_passes(step);
    complete_gradients(step);
    if (!agree(step, has_fit)) continue;
    if (step.is_finite() || !shrink_loss_scale(step)) break;
  }
  timeline_.count("product", ops::product_seconds() - earlier_products);
  if (loss_scale_.is_dynamic()) step.figures["loss_scale"] = loss_scale_.value();
  loss_scale_.count_clean_step();
  if (!step.is_finite()) fault_ = find_fault(step);
}

// Returns false if memory ran out, and there is more for another try.
bool Backprop::try_passes(Step& step) try {
  if (limited_from_ != options_.micro_batch_tokens) token_limit_ = std::numeric_limits<int64_t>::max();
  if (!feed_) feed_.emplace(objective_, options_, step.number, token_limit_);
  std::optional<StochasticRounding> rounding;
  if (options_.stochastic_rounding)
    rounding.emplace(parameters_, derive_key(stream_key(options_.seed, Stream::rounding), step.number));
  losses_.clear();
  step.tokens = 0;
  for (bool done = false; !done;) {
    const Work work = [&] {
      const Timeline::Scope scope(timeline_, "data");
      return feed_->next();
    }();
    done = work.ends_update;
    if (work.batch.has_value()) pass(work, step);
  }
  return true;
} catch (const std::exception& error) {
  if (!is_out_of_memory(error)) throw;
  if (!free_memory() && !shrink_micro_batches(step)) throw std::bad_alloc();
  return false;
}

// After a failed try too, since the other ranks' collectives wait for this one's.
void Backprop::complete_gradients(Step& step) {
  if (clipper_) clipper_->give_back();
  if (exchange_) {
    const Timeline::Scope scope(timeline_, "exchange");
    exchange_->finish();
  }
  const Timeline::Scope scope(timeline_, "update");
  if (loss_scale_.value() != 1) parameters_.gradients().div_(loss_scale_.value());
  dist::while_waiting([&] {  // a step's one wait for a GPU
    if (const Privacy* privacy = options_.privacy) {
      privacy->add_noise(parameters_, step.number, options_.clip_per_example / privacy->expected_batch_size());
      step.figures["epsilon"] = privacy->epsilon(step.number);
    }
    step.gradient_norm = parameters_.gradient_norm();
  });
}

// Gives every rank the same figures, and the smallest limit. Returns whether the update has fit on all.
bool Backprop::agree(Step& step, bool has_fit) {
  const at::Tensor losses =
      losses_.empty() ? at::zeros({1}, at::kDouble) : at::stack(losses_).to(at::kCPU, at::kDouble);
  const double loss = std::accumulate(losses.data_ptr<double>(), losses.data_ptr<double>() + losses.numel(), 0.0);
  const auto limit = static_cast<double>(std::min(token_limit_, kNoLimit));
  const Timeline::Scope scope(timeline_, "exchange");
  const auto reports =
      dist::gather({loss, static_cast<double>(step.tokens), step.gradient_norm, has_fit ? 1.0 : 0.0, limit});
  step.loss = 0;
  step.tokens = 0;
  step.gradient_norm = reports[0][2];  // another kind of processor may round it otherwise
  for (const std::vector<double>& report : reports) {
    step.loss += report[0];
    step.tokens += static_cast<int64_t>(report[1]);
    has_fit = has_fit && report[3] > 0;
    if (report[4] >= static_cast<double>(std::min(token_limit_, kNoLimit))) continue;
    token_limit_ = static_cast<int64_t>(report[4]);
    limited_from_ = options_.micro_batch_tokens;
  }
  return has_fit;
}

// Each rank runs its passes again, up to one whose loss is not finite.
std::string Backprop::find_fault(const Step& step) {
  if (std::isfinite(step.loss)) return backward_fault(parameters_);
  std::string fault;
  Feed& feed = feed_.emplace(objective_, options_, step.number, token_limit_);
  for (bool done = false; !done && fault.empty();) {
    const Work work = feed.next();
    done = work.ends_update;
    const at::Tensor loss = work.batch.has_value() ? forward(work) : at::Tensor();
    if (loss.defined() && !std::isfinite(loss.item<double>()))
      fault = forward_fault(objective_.weights(), [&] { forward(work); });
  }
  for (std::string& found : dist::gather_texts(fault)) {
    if (!found.empty()) return std::move(found);
  }
  return "the loss is not finite";
}

void Backprop::pass(const Work& work, Step& step) {
  pass_examples_ = work.examples;
  pass_tokens_ = work.tokens;
  step.tokens += work.tokens;
  const at::Tensor loss = forward(work);
  if (!loss.defined()) return;
  losses_.push_back(loss.detach());

  const Timeline::Scope scope(timeline_, "backward");
  if (exchange_ && work.ends_update && !clipper_) exchange_->overlap();
  loss.backward(at::full_like(loss, loss_scale_.value()));
  if (clipper_) clipper_->take(loss_scale_.value() / work.batch_size, options_.clip_per_example);
}

// This micro-batch's share of the update's loss; undefined if it has nothing to count.
at::Tensor Backprop::forward(const Work& work) {
  const Timeline::Scope scope(timeline_, "forward");
  const ops::UsingPrecision precision(options_.precision);
  at::manual_seed(work.torch_seed);
  current_pass() = work.pass;
  current_pass().first_term_gradient = loss_scale_.value() / work.term_counts.at(0);
  const std::vector<at::Tensor> sums = objective_.summed_losses(work.batch);
  TORCH_CHECK(sums.size() == work.term_counts.size(), "an objective must give as many losses as counts");
  at::Tensor loss;
  for (size_t term = 0; term < sums.size(); ++term) {
    if (work.term_counts[term] <= 0) continue;
    const at::Tensor mean = sums[term] / work.term_counts[term];
    loss = loss.defined() ? loss + mean : mean;
  }
  return loss;
}

bool Backprop::shrink_micro_batches(const Step& step) {
  if (pass_examples_ <= 1) return false;
  limited_from_ = options_.micro_batch_tokens;
  token_limit_ = std::max<int64_t>(1, pass_tokens_ / 2);
  pass_examples_ = 0;
  log::warn_always(fmt::format("step {} ran out of memory{}, and starts again with trainer.micro_batch_tokens={}.",
                               step.number, dist::size() > 1 ? " on " + dist::roster().name_of(dist::rank()) : "",
                               token_limit_));
  return true;
}

bool Backprop::shrink_loss_scale(const Step& step) {
  if (!std::isfinite(step.loss) || !loss_scale_.shrink()) return false;
  log::info(fmt::format("step {} overflowed fp16, and starts again with a loss scale of {:g}.", step.number,
                        loss_scale_.value()));
  return true;
}

void Backprop::start_over(std::span<const at::Tensor> buffers, std::span<const at::Tensor> saved_buffers) {
  feed_.reset();
  if (clipper_) clipper_->give_back();
  parameters_.gradients().zero_();
  parameters_.mark_gradients_consumed();
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].defined()) buffers[i].detach().copy_(saved_buffers[i]);
  }
}

}  // namespace hone::train
