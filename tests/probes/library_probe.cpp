// A program on the public API that registers one of everything, for tests/python/test_library.py.
#include <ATen/ATen.h>
#include <hone/hone.h>
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/dropout.h>
#include <torch/nn/modules/linear.h>

#include <algorithm>
#include <csignal>

namespace {

struct Keys {
  int64_t rows = 200;
  int64_t width = 16;
  bool batch_norm = false;
  double dropout = 0;
  double torch_dropout = 0;
  int64_t most_examples = 1'000'000;
  std::string fault = "none";
  int64_t fault_step = 3;
  int64_t stop_step = 0;
  int64_t signal_step = 0;
  std::string start_from;
};

// Counts the steps and validations that it has seen, over all attempts.
struct Counter : hone::Callback {
  explicit Counter(const Keys& options) : keys(options) {}

  void attach(torch::nn::Module& /*model*/, const hone::State& state) override {
    state.add("steps", &steps);
    state.add("validations", &validations);
  }
  void before_update(hone::Step& step) override {
    step.figures = {{"counted_steps", ++steps}, {"counted_validations", validations}};
  }
  void after_step(const hone::Step& step) override {
    if (step.number == keys.signal_step) static_cast<void>(std::raise(SIGUSR1));
  }
  void after_validation(const hone::Step& /*step*/, const hone::Metrics& /*scores*/) override { ++validations; }
  bool wants_stop() const override { return keys.stop_step > 0 && steps >= keys.stop_step; }

  const Keys& keys;
  int64_t steps = 0;
  int64_t validations = 0;
};

struct Net : torch::nn::Module {
  explicit Net(const Keys& keys)
      : first(register_module("first", torch::nn::Linear(2, keys.width))),
        norm(keys.batch_norm ? register_module("norm", torch::nn::BatchNorm1d(keys.width)) : nullptr),
        dropout(register_module("dropout", hone::Dropout(keys.dropout))),
        torch_dropout(register_module("torch_dropout", torch::nn::Dropout(keys.torch_dropout))),
        middle(register_module("middle", torch::nn::Linear(keys.width, keys.width))),
        last(register_module("last", torch::nn::Linear(keys.width, 2))) {}

  at::Tensor forward(at::Tensor x, const std::string& fault) {
    x = first(x);
    x = middle(torch_dropout(dropout((norm ? norm(x) : x).tanh())));
    if (fault == "forward") x = x * NAN;
    if (fault == "backward") x = x + (x * 0).sqrt();
    return last(x.tanh());
  }

  torch::nn::Linear first;
  torch::nn::BatchNorm1d norm;
  hone::Dropout dropout;
  torch::nn::Dropout torch_dropout;
  torch::nn::Linear middle, last;
};

// Is the product of a point's two coordinates positive? Point i is (sin(i + 1), cos(3i)).
hone::Dataset points(int64_t first, int64_t count) {
  const at::Tensor i = at::arange(first, first + count, at::kDouble);
  const at::Tensor x = at::stack({(i + 1).sin(), (3 * i).cos()}, 1).to(at::kFloat);
  return hone::Dataset::of({{"x", x}, {"y", x.prod(1).gt(0).to(at::kLong)}});
}

hone::Experiment quadrants(const Keys& keys, const Counter& counter) {
  const auto net = std::make_shared<Net>(keys);
  if (!keys.start_from.empty()) hone::load_model(*net, keys.start_from);
  const auto step = [&keys, &counter, net](const hone::Tensors& batch) {
    const at::Tensor& y = batch.at("y");
    const bool is_faulty = net->is_training() && counter.steps + 1 == keys.fault_step;
    const at::Tensor logits = net->forward(batch.at("x"), is_faulty ? keys.fault : "");
    if (net->is_training() && y.size(0) > keys.most_examples) throw std::bad_alloc();
    const at::Tensor loss =
        at::cross_entropy_loss(logits, y, {}, keys.fault == "mean" ? at::Reduction::Mean : at::Reduction::None);
    return hone::Output{loss, {{"accuracy", logits.argmax(1).eq(y)}}, {{"outputs", logits}, {"targets", y}}};
  };
  return {.model = net,
          .step = step,
          .train = points(0, keys.rows),
          .validation = points(1000, 50),
          .test = points(2000, 50),
          .more_validation = {{"far", points(3000, 30)}}};
}

struct Bag : hone::TextModel {
  Bag(const Shape& shape, int64_t width)
      : table(register_parameter("table", 0.1 * at::randn({shape.vocabulary, width}))),
        output(register_module("output", torch::nn::Linear(width, shape.outputs))) {}

  at::Tensor forward(const hone::Tokens& tokens) override {
    return output(at::segment_reduce(table.index_select(0, tokens.ids), "mean", {}, {}, tokens.offsets));
  }

  at::Tensor table;
  torch::nn::Linear output;
};

}  // namespace

int main(int argc, char** argv) try {
  Keys keys;
  const auto counter = std::make_shared<Counter>(keys);
  hone::Program program;
  program.keys = {
      {"probe.rows", &keys.rows, "Training examples."},
      {"probe.width", &keys.width, "Of the hidden layers, and of the bag's table."},
      {"probe.batch_norm", &keys.batch_norm, "After the first layer."},
      {"probe.dropout", &keys.dropout, "Hone's."},
      {"probe.torch_dropout", &keys.torch_dropout, "LibTorch's."},
      {"probe.most_examples", &keys.most_examples, "A larger training pass runs out of memory."},
      {"probe.fault", &keys.fault, "forward or backward: a NaN after the middle layer. mean: a reduced loss."},
      {"probe.fault_step", &keys.fault_step, "When that NaN comes."},
      {"probe.stop_step", &keys.stop_step, "The callback stops the run here."},
      {"probe.signal_step", &keys.signal_step, "The callback raises SIGUSR1 here."},
      {"probe.start_from", &keys.start_from, "A run or a model, whose weights the network starts with."}};
  program.defaults = {"data.batch_size=16"};
  program.tasks["quadrants"] = [&](const hone::Context& /*context*/) { return quadrants(keys, *counter); };
  program.models["bag"] = [&](const hone::TextModel::Shape& shape) { return std::make_shared<Bag>(shape, keys.width); };
  program.losses["doubled"] = [](const at::Tensor& outputs, const at::Tensor& targets) {
    return 2 * at::cross_entropy_loss(outputs, targets, {}, at::Reduction::None);
  };
  program.optimizers["signum"] = {{"velocity"}, [](const hone::Update& u) {
                                    u.weight.add_(u.state[0].lerp_(u.gradient, 0.1).sign(), -u.learning_rate);
                                  }};
  program.schedules["halving"] = [](int64_t done, int64_t /*steps*/) { return std::pow(0.5, done); };
  program.cleaning_steps["no_digits"] = [](std::string text) {
    std::erase_if(text, [](char c) { return c >= '0' && c <= '9'; });
    return text;
  };
  program.metrics["errors"] = [](const hone::Tensors& all) {
    return all.at("outputs").argmax(1).ne(all.at("targets")).sum().item<double>();
  };
  program.callbacks["counter"] = counter;
  return hone::main(argc, argv, program);
} catch (...) {
  return 1;
}
