#include <torch/types.h>

#include <cmath>

#include "engine/models/architecture.h"

namespace hone::models {
namespace {

struct Options {
  int64_t stem;
  std::vector<int64_t> widths, depths;  // of each stage
  bool bottleneck;
  bool halves_first_stage;
  bool halves_on_entry;  // of a bottleneck; otherwise in its middle
};

// A convolution and its batch norm.
class Convolution : public torch::nn::Module {
 public:
  Convolution(int64_t inputs, int64_t outputs, int64_t size, int64_t stride)
      : kernel_(register_parameter("kernel", torch::empty({outputs, inputs, size, size}))),
        scale_(register_parameter("scale", torch::empty({outputs}))),
        shift_(register_parameter("shift", torch::empty({outputs}))),
        mean_(register_buffer("running_mean", torch::empty({outputs}))),
        variance_(register_buffer("running_var", torch::empty({outputs}))),
        stride_(stride) {}

  at::Tensor forward(const at::Tensor& x) const {
    constexpr double kMomentum = 0.1;
    constexpr double kEpsilon = 1e-5;
    const at::Tensor y = at::conv2d(x, kernel_, {}, stride_, kernel_.size(2) / 2);
    // A frozen layer keeps its statistics too, and a single value has none.
    const bool uses_batch = is_training() && scale_.requires_grad() && y.numel() > y.size(1);
    return at::batch_norm(y, scale_, shift_, mean_, variance_, uses_batch, kMomentum, kEpsilon, /*cudnn_enabled=*/true);
  }

  void list_weights(WeightList& list, const std::string& name) const {
    using enum WeightList::Start;
    list.add(name + ".convolution.weight", kernel_, normal).deviation =
        std::sqrt(2.0 / static_cast<double>(kernel_.size(0) * kernel_.size(2) * kernel_.size(3)));
    list.add(name + ".normalization.weight", scale_, ones);
    list.add(name + ".normalization.bias", shift_, zeros);
    list.add(name + ".normalization.running_mean", mean_, zeros).is_buffer = true;
    list.add(name + ".normalization.running_var", variance_, ones).is_buffer = true;
  }

 private:
  at::Tensor kernel_, scale_, shift_, mean_, variance_;
  int64_t stride_;
};

struct Block : torch::nn::Module {
  Block(const Options& options, int64_t inputs, int64_t outputs, int64_t stride) {
    if (inputs != outputs || stride != 1) shortcut = nn::add<Convolution>(this, "shortcut", inputs, outputs, 1, stride);
    const auto add = [&](int64_t to, int64_t size, int64_t own_stride) {
      path.push_back(
          nn::add<Convolution>(this, std::to_string(path.size()), std::exchange(inputs, to), to, size, own_stride));
    };
    if (options.bottleneck) {
      add(outputs / 4, 1, options.halves_on_entry ? stride : 1);
      add(outputs / 4, 3, options.halves_on_entry ? 1 : stride);
    } else {
      add(outputs, 3, stride);
    }
    add(outputs, options.bottleneck ? 1 : 3, 1);
  }

  at::Tensor forward(const at::Tensor& x) const {
    at::Tensor y = x;
    for (size_t i = 0; i + 1 < path.size(); ++i) y = path[i]->forward(y).relu_();
    return path.back()->forward(y).add_(shortcut ? shortcut->forward(x) : x).relu_();
  }

  std::shared_ptr<Convolution> shortcut;  // may be null
  std::vector<std::shared_ptr<Convolution>> path;
};

class ResNet : public HubModel, public ImageNetwork {
 public:
  ResNet(const Options& options, int64_t outputs)
      : HubModel("resnet", 1 / std::sqrt(3 * options.widths.back())),
        stem_(nn::add<Convolution>(this, "stem", 3, options.stem, 7, 2)) {
    int64_t width = options.stem;
    for (size_t stage = 0; stage < options.depths.size(); ++stage) {
      auto& blocks = stages_.emplace_back();
      for (int64_t i = 0; i < options.depths[stage]; ++i) {
        const int64_t stride = i == 0 && (stage > 0 || options.halves_first_stage) ? 2 : 1;
        blocks.push_back(nn::add<Block>(this, c10::str("block", stage, "_", i), options,
                                        std::exchange(width, options.widths[stage]), options.widths[stage], stride));
      }
    }
    output_ = nn::add<nn::Linear>(this, "output", width, outputs);
  }

  at::Tensor forward(const at::Tensor& pixels, const nn::PackedRows& images) const override {
    at::Tensor x = at::max_pool2d(stem_->forward(pixels.contiguous(at::MemoryFormat::ChannelsLast)).relu_(), 3, 2, 1);
    for (const auto& blocks : stages_) {
      for (const std::shared_ptr<Block>& block : blocks) x = block->forward(x);
    }
    return output_->forward(x.mean({2, 3}, /*keepdim=*/false, at::kFloat), images);
  }

  // transformers expects each batch norm to count its batches, though with a fixed momentum nothing reads that.
  Tensors exported() const override {
    constexpr std::string_view kMean = "running_mean";
    Tensors tensors = HubModel::exported();
    for (const HubWeight& weight : hub_weights()) {
      if (weight.name.ends_with(kMean))
        tensors[weight.name.substr(0, weight.name.size() - kMean.size()) + "num_batches_tracked"] =
            at::zeros({}, at::kLong);
    }
    return tensors;
  }

 private:
  void list_weights(WeightList& list) const override {
    stem_->list_weights(list, "resnet.embedder.embedder");
    for (size_t stage = 0; stage < stages_.size(); ++stage) {
      list.begin_layer();
      for (size_t number = 0; number < stages_[stage].size(); ++number) {
        const Block& block = *stages_[stage][number];
        const std::string name = c10::str("resnet.encoder.stages.", stage, ".layers.", number);
        if (block.shortcut) block.shortcut->list_weights(list, name + ".shortcut");
        for (size_t i = 0; i < block.path.size(); ++i) block.path[i]->list_weights(list, c10::str(name, ".layer.", i));
      }
    }
    list.begin_head();
    list.linear("classifier.1", *output_, WeightList::Part::output);
  }

  std::shared_ptr<Convolution> stem_;
  std::vector<std::vector<std::shared_ptr<Block>>> stages_;
  std::shared_ptr<nn::Linear> output_;
};

}  // namespace

Architecture resnet(const HubConfig& config) {
  config.integer("num_channels", 3, 3, 3);
  if (config.text("hidden_act", "relu") != "relu") config.refuse("hidden_act", "must be relu");
  const std::string type = config.text("layer_type", "bottleneck");
  if (type != "basic" && type != "bottleneck") config.refuse("layer_type", "must be basic or bottleneck");
  Options options{.stem = config.integer("embedding_size", 64),
                  .bottleneck = type == "bottleneck",
                  .halves_first_stage = config.flag("downsample_in_first_stage"),
                  .halves_on_entry = config.flag("downsample_in_bottleneck")};
  for (int stage = 0; stage == 0 || config.values.contains(c10::str("depths.", stage)); ++stage) {
    options.depths.push_back(config.layers(c10::str("depths.", stage), 0));
    options.widths.push_back(config.integer(c10::str("hidden_sizes.", stage), 0, 4));
  }
  return {.kind = Architecture::Kind::vision,
          .name = "ResNetForImageClassification",
          .tokenizer = "ConvNextImageProcessor",
          .hidden = options.widths.back(),
          .patch_size = 32,
          .pretrained_rate = 3e-4,
          .fresh_rate = 1e-3,
          .build = [options](const Build& build) { return std::make_shared<ResNet>(options, build.outputs); }};
}

}  // namespace hone::models
