#include "engine/nn/transformer.h"

#include <ATen/ATen.h>

#include <cmath>

#include "engine/ops/activation.h"
#include "engine/ops/kernels.h"
#include "engine/ops/recompute.h"

namespace hone::nn {
namespace {

at::Tensor rows_of(const at::Tensor& x, const at::Tensor& read) {
  return read.defined() ? x.index_select(0, ops::beside(x, read)) : x;
}

at::Tensor rotated(const at::Tensor& x, const ops::Angles& angles, int64_t heads, const at::Tensor& read = {}) {
  return angles.cos.defined() ? ops::rotate(x, {rows_of(angles.cos, read), rows_of(angles.sin, read)}, heads) : x;
}

at::Tensor with_recomputation(const std::shared_ptr<TransformerLayer>& layer, const at::Tensor& x, Pass pass) {
  const std::vector<at::Tensor> inputs = {x, std::exchange(pass.bias, {}), std::exchange(pass.memory.states, {})};
  const auto run = [layer, pass](const std::vector<at::Tensor>& given) {
    Pass whole = pass;
    whole.bias = given[1];
    whole.memory.states = given[2];
    return layer->forward(given[0], whole);
  };
  const auto has_gradient = [](const at::Tensor& t) { return t.defined() && t.requires_grad(); };
  const bool has_backward =
      std::ranges::any_of(inputs, has_gradient) || std::ranges::any_of(layer->parameters(), has_gradient);
  return has_backward ? ops::recomputed(run, inputs) : run(inputs);
}

}  // namespace

TransformerLayer::TransformerLayer(const StackOptions& options, DropoutSites& sites) : options_(options) {
  const auto block = [&](const std::string& name, int64_t outputs, int64_t inner, bool has_bias,
                         std::optional<double> inner_rate, std::optional<double> output_rate) {
    return Block{add<Linear>(this, name + "_input", options.hidden, outputs, has_bias),
                 add<Linear>(this, name + "_output", inner, options.hidden, has_bias),
                 add<LayerNorm>(this, name + "_norm", options.hidden, options.norm_epsilon, options.rms_norm),
                 sites.add(inner_rate), sites.add(output_rate)};
  };
  const auto attention_block = [&](const std::string& name) {
    return block(name, queries().count + 2 * keys().count, queries().count, options.attention_bias,
                 options.attention_dropout, options.attention_output_dropout);
  };
  attention = attention_block("attention");
  if (options.cross_attention) cross_attention = attention_block("cross_attention");
  feed_forward = block("feed_forward", (options.gated ? 2 : 1) * options.feed_forward, options.feed_forward,
                       options.feed_forward_bias, options.inner_dropout, options.output_dropout);
}

ops::Outputs TransformerLayer::queries() const { return {0, options_.heads * options_.size_of_head()}; }
ops::Outputs TransformerLayer::keys() const { return {queries().count, queries().count / options_.group}; }
ops::Outputs TransformerLayer::values() const { return {keys().first + keys().count, keys().count}; }

ops::AttentionOptions TransformerLayer::attention_options(const Block& block, const PackedRows& queries,
                                                          const at::Tensor& key_offsets) const {
  return {.query_offsets = queries.offsets,
          .key_offsets = key_offsets,
          .heads = options_.heads,
          .scale = options_.scale.value_or(std::sqrt(1 / static_cast<double>(options_.size_of_head()))),
          .dropout = block.inner_dropout.over(queries, is_training()),
          .group = options_.group};
}

at::Tensor TransformerLayer::enter(const Block& block, const at::Tensor& x) const {
  return options_.pre_norm ? block.norm->forward(x) : x;
}

at::Tensor TransformerLayer::project(const Block& block, const at::Tensor& inner, const PackedRows& rows) const {
  return options_.pre_norm ? block.output->forward(inner, rows) : block.output->product(inner, rows);
}

at::Tensor TransformerLayer::leave(const Block& block, const at::Tensor& x, const at::Tensor& projected,
                                   const PackedRows& rows) const {
  const ops::Dropout dropout = block.output_dropout.over(rows, is_training());
  if (options_.pre_norm) return ops::add_residual(projected, {.dropout = dropout, .residual = x});
  return block.norm->forward(projected, {block.output->bias, dropout, x});
}

at::Tensor TransformerLayer::attend(const at::Tensor& x, const Pass& pass, const PackedRows& read_rows) const {
  ops::AttentionOptions options =
      attention_options(attention, read_rows, pass.past != nullptr ? pass.past->offsets() : pass.rows.offsets);
  options.causal = options_.causal;
  options.bias = pass.bias;
  const int64_t key_heads = options_.heads / options_.group;
  if (!pass.read.defined() && pass.past == nullptr)
    return ops::attention(rotated(attention.input->forward(x, pass.rows), pass.angles, options_.heads + key_heads),
                          options);

  const at::Tensor query = rotated(attention.input->forward(rows_of(x, pass.read), read_rows, queries()), pass.angles,
                                   options_.heads, pass.read);
  const at::Tensor key_value =
      rotated(attention.input->forward(x, pass.rows, keys_and_values()), pass.angles, key_heads);
  return ops::attention(query, pass.past != nullptr ? pass.past->extend(&attention, key_value) : key_value, options);
}

at::Tensor TransformerLayer::attend_memory(const at::Tensor& x, const Pass& pass, const PackedRows& rows) const {
  const Memory& memory = pass.memory;
  at::Tensor unkept;
  at::Tensor& key_value = pass.past != nullptr ? pass.past->constant(&cross_attention) : unkept;
  if (!key_value.defined()) key_value = cross_attention.input->forward(memory.states, memory.rows, keys_and_values());
  ops::AttentionOptions options = attention_options(cross_attention, rows, memory.rows.offsets);
  if (memory.query_offsets.defined()) options.query_offsets = memory.query_offsets;
  return ops::attention(cross_attention.input->forward(x, rows, queries()), key_value, options);
}

at::Tensor TransformerLayer::expand_and_project(const at::Tensor& x, const PackedRows& rows) const {
  const Linear& up = *feed_forward.input;
  const Linear& down = *feed_forward.output;
  const ops::Dropout dropout = feed_forward.inner_dropout.over(rows, is_training());
  if (!options_.gated && dropout.rate == 0 && !down.is_adapted())
    return ops::activated_linear(up.product(x, rows), up.bias, options_.activation, down.weight,
                                 options_.pre_norm ? down.bias : at::Tensor());
  const at::Tensor inner = options_.gated ? ops::gated_activation(up.forward(x, rows), options_.activation)
                                          : ops::bias_activation(up.product(x, rows), up.bias, options_.activation);
  return project(feed_forward, ops::dropout(inner, dropout), rows);
}

at::Tensor TransformerLayer::forward(const at::Tensor& x, const Pass& pass) const {
  const PackedRows rows = pass.rows.some(pass.read);
  at::Tensor y = project(attention, attend(enter(attention, x), pass, rows), rows);
  y = leave(attention, rows_of(x, pass.read), y, rows);
  if (options_.cross_attention) {
    const at::Tensor recalled = attend_memory(enter(cross_attention, y), pass, rows);
    y = leave(cross_attention, y, project(cross_attention, recalled, rows), rows);
  }
  return leave(feed_forward, y, expand_and_project(enter(feed_forward, y), rows), rows);
}

Stack::Stack(const StackOptions& options, DropoutSites& sites) {
  for (int64_t i = 0; i < options.layers; ++i)
    layers.push_back(add<TransformerLayer>(this, "layer" + std::to_string(i), options, sites));
  if (options.pre_norm)
    final_norm = add<LayerNorm>(this, "final_norm", options.hidden, options.norm_epsilon, options.rms_norm);
}

at::Tensor Stack::forward(at::Tensor x, const Pass& pass, std::vector<at::Tensor>* states) const {
  // A bias is indexed by the query's place among its example's queries, so with one no row can be left out.
  const bool cuts = states == nullptr && !pass.bias.defined() && ops::kernels() == ops::Kernels::fused;
  for (const std::shared_ptr<TransformerLayer>& layer : layers) {
    Pass own = pass;
    if (!cuts || layer != layers.back()) own.read.reset();
    x = recomputes && at::GradMode::is_enabled() ? with_recomputation(layer, x, own) : layer->forward(x, own);
    if (states != nullptr) states->push_back(x);
  }
  if (!cuts) x = rows_of(x, pass.read);
  return final_norm ? final_norm->forward(x) : x;
}

at::Tensor relative_buckets(const at::Tensor& distances, int64_t buckets, int64_t max_distance, bool both_ways) {
  const int64_t each_way = both_ways ? buckets / 2 : buckets;
  const int64_t exact = each_way / 2;
  TORCH_CHECK(exact > 0 && max_distance > exact, "relative positions: ", buckets,
              " buckets do not fit a largest distance of ", max_distance);
  const at::Tensor size = both_ways ? distances.abs() : distances.neg().clamp_min(0);
  // In fp32 and in this order, as transformers computes it: a distance on a border goes by the rounding.
  const at::Tensor share = (size.clamp_min(exact).to(at::kFloat) / exact).log() /
                           std::log(static_cast<double>(max_distance) / static_cast<double>(exact));
  const at::Tensor far = ((share * (each_way - exact)).to(at::kLong) + exact).clamp_max(each_way - 1);
  const at::Tensor bucket = at::where(size < exact, size, far);
  return both_ways ? bucket + distances.gt(0) * each_way : bucket;
}

}  // namespace hone::nn
