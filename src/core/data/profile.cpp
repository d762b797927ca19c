#include "core/data/profile.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "core/base/compliance.h"
#include "core/base/log.h"
#include "core/base/strings.h"

namespace hone::data {
namespace {

constexpr double kMuchTruncated = 0.05;
constexpr size_t kGreatImbalance = 20;

double share(size_t part, size_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

size_t quantile(const std::map<size_t, size_t>& rows_by_length, size_t rows, double level) {
  size_t seen = 0;
  for (const auto& [length, count] : rows_by_length) {
    seen += count;
    if (share(seen, rows) >= level) return length;
  }
  return 0;
}

}  // namespace

void Profile::add_labels(const Split& split, std::span<const float> values, Json& figures) const {
  const auto unlabelled = static_cast<size_t>(std::ranges::count_if(values, has_no_label));
  figures["unlabelled"] = unlabelled;
  if (head_.task == Task::regression && unlabelled < values.size() && !compliance::is_on()) {
    float least = INFINITY, most = -INFINITY;
    double sum = 0;
    for (const float value : values) {
      least = std::fmin(least, value);
      most = std::fmax(most, value);
      sum += std::isnan(value) ? 0 : value;
    }
    figures["values"] = {{"min", json_float(least)},
                         {"mean", sum / static_cast<double>(values.size() - unlabelled)},
                         {"max", json_float(most)}};
  }
  if (head_.classes.size() == 0 || unlabelled == split.size()) return;
  std::vector<size_t> rows(head_.classes.size());
  for (const auto& [name, count] : count_labels(split, usage_)) {
    if (const std::optional<int64_t> index = class_of(name, head_.classes, split, count.first))
      rows[*index] += count.rows;
  }
  const std::vector<std::string>& names = head_.classes.names();
  Json::object_t classes;
  classes.reserve(rows.size());
  for (size_t c = 0; c < rows.size(); ++c) classes.emplace_back(compliance::class_or(c, names[c]), rows[c]);
  figures["classes"] = std::move(classes);
  const auto [rarest, commonest] = std::ranges::minmax_element(rows);
  if (splits_.empty() && !values.empty() && *commonest > kGreatImbalance * *rarest) {
    log::warn(fmt::format("{}: the classes are unbalanced: {} has {}, and {} has {}. macro_f1 says more than accuracy.",
                          split.name(), quote(names[commonest - rows.begin()]), count_of(*commonest, "row"),
                          quote(names[rarest - rows.begin()]), with_commas(static_cast<int64_t>(*rarest))));
  }
}

void Profile::add_repeats(const NamedSplit& named, std::span<const float> values, Json& figures,
                          formats::Notes& findings) {
  const Split& split = named.split;
  const auto conflict = [&](size_t a, size_t b) {
    if (values.empty()) return split.reading().answer != Reading::Answer::target && split[a].label != split[b].label;
    return std::islessgreater(values[a], values[b]);
  };
  RowIndex index(split, RowIndex::by_text);
  const std::string repeated =
      splits_.empty() ? "with a duplicate text" : fmt::format("with a duplicate text in the {} split", named.name);
  size_t duplicates = 0, conflicts = 0;
  for (size_t i = 0; i < split.size(); ++i) {
    const size_t first = index.add(i);
    if (first == i) continue;
    ++duplicates;
    split.note(findings, i, repeated, "kept");
    if (!conflict(first, i)) continue;
    ++conflicts;
    split.note(findings, i, "whose label conflicts with that of the same text before", "kept");
  }
  figures.update({{"duplicates", duplicates}, {"conflicts", conflicts}, {"overlap", Json::object()}});
  for (const auto& [name, other] : earlier_) {
    const std::string what = fmt::format("whose text is also in the {} split", name);
    size_t shared = 0;
    for (size_t i = 0; i < split.size(); ++i) {
      if (!other.has(split[i].text_key)) continue;
      ++shared;
      split.note(findings, i, what, "this overlap makes scores look better than they are");
    }
    figures["overlap"][name] = shared;
  }
  earlier_.emplace_back(named.name, std::move(index));
}

void Profile::add_lengths(const Split& split, const Corpus& corpus, Json& figures) const {
  std::map<size_t, size_t> lengths, histogram;
  size_t rows = 0, tokens = 0, truncated = 0;
  for (size_t i = 0; i < split.size(); ++i) {
    const size_t row = split.row(i);
    if (!corpus.has(row)) continue;
    ++rows;
    ++lengths[corpus.uncut_length(row)];
    tokens += corpus[row].size();
    truncated += corpus.uncut_length(row) > corpus[row].size() ? 1 : 0;
  }
  for (const auto& [length, count] : lengths) histogram[std::bit_ceil(std::max<size_t>(length, 8))] += count;
  Json bars = Json::array();
  for (size_t end = rows == 0 ? 0 : histogram.begin()->first; rows > 0 && end <= histogram.rbegin()->first; end *= 2)
    bars.push_back({{"up_to", end}, {"rows", histogram[end]}});
  figures.update({{"tokens", tokens},
                  {"truncated", truncated},
                  {"truncated_share", share(truncated, rows)},
                  {"lengths",
                   {{"median", quantile(lengths, rows, 0.5)},
                    {"p95", quantile(lengths, rows, 0.95)},
                    {"max", quantile(lengths, rows, 1)},
                    {"histogram", bars}}},
                  {"tokenized", corpus.tokenized()}});
  if (share(truncated, rows) >= kMuchTruncated) {
    log::warn(fmt::format("{}: {:.0f}% of the {} rows are truncated to data.max_length, {} tokens.", split.name(),
                          100 * share(truncated, rows), figures["name"].get<std::string>(), max_length_));
  }
}

void Profile::add(const NamedSplit& named, const Corpus* corpus) {
  const Split& split = named.split;
  const std::vector<float> values =
      head_.task == Task::unknown ? std::vector<float>(split.size(), NAN) : targets(split, head_, usage_);
  Json figures = {{"name", named.name}, {"source", split.name()}, {"rows", split.size()}};
  formats::Notes findings;
  add_labels(split, values, figures);
  add_repeats(named, values, figures, findings);
  split.warn(findings);
  if (corpus != nullptr) add_lengths(split, *corpus, figures);

  formats::Notes notes = split.reading().notes;
  notes.merge(named.notes);
  const bool has_labels = figures["unlabelled"] != split.size();
  for (size_t i = 0; has_labels && i < values.size(); ++i) {
    if (has_no_label(values[i])) split.note(notes, i, "without a label", "neither trained on nor scored");
  }
  notes.merge(findings);
  figures["notes"] = notes.describe(split.origin().files);
  splits_.push_back(std::move(figures));
}

}  // namespace hone::data
