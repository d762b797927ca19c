// T5, and its version 1.1, which Flan-T5 is.
#include <ATen/ATen.h>

#include <cmath>

#include "engine/models/architecture.h"

namespace hone::models {
namespace {

constexpr int64_t kMaxLength = 1 << 14;  // relative positions set no limit, but their bias grows with its square

struct Options {
  int64_t vocabulary;
  nn::StackOptions encoder, decoder;
  int64_t buckets, max_distance;
  double factor;  // of every fresh weight
  bool scales_output;
};

// The encoder or the decoder.
struct Half : torch::nn::Module {
  Half(const Options& all, const nn::StackOptions& own, nn::DropoutSites& sites)
      : input_dropout(sites.add(own.output_dropout)),
        distances(nn::add<nn::Embedding>(this, "distances", all.buckets, own.heads)),
        stack(nn::add<nn::Stack>(this, "stack", own, sites)),
        output_dropout(sites.add(own.output_dropout)),
        max_distance(all.max_distance),
        causal(own.causal) {
    distances->holds_biases = true;
  }

  // [heads, queries, keys], for the last `queries` of `keys` positions.
  at::Tensor bias(int64_t queries, int64_t keys) const {
    const at::Tensor buckets = nn::relative_buckets(at::arange(1 - keys, queries, at::kLong), distances->weight.size(0),
                                                    max_distance, !causal);
    return distances->forward(buckets).t().unfold(1, keys, 1).flip(1).contiguous();
  }

  at::Tensor forward(const at::Tensor& x, nn::Pass pass) const {
    pass.bias = bias(pass.rows.longest(), pass.rows.positions().max().item<int64_t>() + 1);
    const at::Tensor y = stack->forward(ops::dropout(x, input_dropout.over(pass.rows, is_training())), pass);
    return ops::dropout(y, output_dropout.over(pass.rows.some(pass.read), is_training()));
  }

  nn::DropoutSite input_dropout;
  std::shared_ptr<nn::Embedding> distances;
  std::shared_ptr<nn::Stack> stack;
  nn::DropoutSite output_dropout;
  int64_t max_distance;
  bool causal;
};

class T5 : public LanguageModel {
 public:
  T5(const Options& options, bool may_tie)
      : LanguageModel("transformer", options.factor / std::sqrt(options.encoder.hidden)),
        options_(options),
        words_(nn::add<nn::Embedding>(this, "words", options.vocabulary, options.encoder.hidden)),
        encoder_(nn::add<Half>(this, "encoder", options, options.encoder, sites)),
        decoder_(nn::add<Half>(this, "decoder", options, options.decoder, sites)) {
    add_vocabulary(*words_, may_tie);
  }

  nn::Memory encode(const nn::PackedTokens& source) const override {
    return {encoder_->forward(words_->forward(source.ids), {source.rows}), source.rows};
  }

  at::Tensor states(const nn::PackedTokens& tokens, const nn::Memory& memory, nn::Past* past) const override {
    at::Tensor x = decoder_->forward(words_->forward(tokens.ids),
                                     {.rows = tokens.rows, .read = tokens.read, .memory = memory, .past = past});
    return options_.scales_output ? x / std::sqrt(options_.decoder.hidden) : x;
  }

 private:
  void list_half(WeightList& list, const Half& half, const std::string& name) const {
    const auto attention = [](const std::string& layer, const std::string& module) {
      return LayerNames::Attention{layer + module + ".q", layer + module + ".k", layer + module + ".v",
                                   layer + module + ".o", layer + "layer_norm"};
    };
    const std::string last = half.causal ? "layer.2." : "layer.1.";
    const bool gated = options_.encoder.gated;
    const size_t first = list.weights.size();
    list.stack(*half.stack, {.prefix = name + ".block",
                             .attention = attention("layer.0.", "SelfAttention"),
                             .cross_attention = attention("layer.1.", "EncDecAttention"),
                             .gate = gated ? last + "DenseReluDense.wi_0" : "",
                             .up = last + (gated ? "DenseReluDense.wi_1" : "DenseReluDense.wi"),
                             .down = last + "DenseReluDense.wo",
                             .norm = last + "layer_norm",
                             .final_norm = name + ".final_layer_norm"});
    const std::string first_layer = list.weights[first].layer;
    list.embedding(name + ".block.0.layer.0.SelfAttention.relative_attention_bias", *half.distances).layer =
        first_layer;
  }

  void list_weights(WeightList& list) const override {
    list.embedding("shared", *words_).aliases = {"encoder.embed_tokens.weight", "decoder.embed_tokens.weight"};
    list_half(list, *encoder_, "encoder");
    list_half(list, *decoder_, "decoder");
    list_vocabulary(list, "lm_head");

    const nn::StackOptions& stack = options_.encoder;
    const std::pair<std::string_view, int64_t> inputs[] = {{"shared.weight", 1},
                                                           {"lm_head.weight", 1},
                                                           {".q.weight", stack.hidden * stack.size_of_head()},
                                                           {".o.weight", stack.heads * stack.size_of_head()},
                                                           {".wo.weight", stack.feed_forward}};
    for (HubWeight& weight : list.weights) {
      for (const auto& [end, count] : inputs) {
        if (weight.name.ends_with(end)) weight.deviation = options_.factor / std::sqrt(count);
      }
    }
  }

  Options options_;
  std::shared_ptr<nn::Embedding> words_;
  std::shared_ptr<Half> encoder_, decoder_;
};

}  // namespace

Architecture t5(const HubConfig& config) {
  const std::string projection = config.text("feed_forward_proj", "relu");
  const bool gated = projection.starts_with("gated-");
  const double dropout = config.fraction("dropout_rate", 0.1);
  const nn::StackOptions encoder{
      .layers = config.layers("num_layers", 6),
      .hidden = config.integer("d_model", 512),
      .heads = config.integer("num_heads", 8),
      .head_size = config.integer("d_kv", 64),
      .scale = 1,
      .feed_forward = config.integer("d_ff", 2048),
      .activation =
          config.activation("dense_act_fn", projection == "gated-gelu" ? "gelu_new" : projection.substr(gated ? 6 : 0)),
      .gated = gated,
      .attention_bias = false,
      .feed_forward_bias = false,
      .pre_norm = true,
      .rms_norm = true,
      .norm_epsilon = config.fraction("layer_norm_epsilon", 1e-6),
      .attention_dropout = dropout,
      .attention_output_dropout = dropout,
      .inner_dropout = dropout,
      .output_dropout = dropout,
  };
  const int64_t buckets = config.integer("relative_attention_num_buckets", 32, 4);
  // transformers takes tie_word_embeddings to mean the scaling alone. Whether the head is tied shows in the weights.
  Options options{config.integer("vocab_size", 32128),
                  encoder,
                  encoder,
                  buckets,
                  config.integer("relative_attention_max_distance", 128, buckets / 2 + 1),
                  config.positive("initializer_factor", 1),
                  config.flag("scale_decoder_outputs", config.flag("tie_word_embeddings", true))};
  options.decoder.layers = config.layers("num_decoder_layers", encoder.layers);
  options.decoder.causal = options.decoder.cross_attention = true;
  return {.kind = Architecture::Kind::encoder_decoder,
          .name = "T5ForConditionalGeneration",
          .tokenizer = "T5Tokenizer",
          .dropout_keys = {"dropout_rate"},
          .hidden = encoder.hidden,
          .vocabulary = options.vocabulary,
          .max_length = kMaxLength,
          .pretrained_rate = 2e-4,
          .build = [options](const Build& build) { return std::make_shared<T5>(options, build.may_tie); }};
}

}  // namespace hone::models
