// The fields' numbers are those of TensorBoard's event.proto and summary.proto, and of its hparams plugin.
#include <fcntl.h>
#include <fmt/format.h>

#include "core/base/strings.h"
#include "core/config/yaml.h"
#include "core/track/event_file.h"
#include "core/track/line_follower.h"
#include "core/track/tracker.h"

namespace hone::track {
namespace {

constexpr std::string_view kFilePrefix = "events.out.tfevents.", kFileEnding = ".hone";

Message summary_of(const std::string& tag) { return Message().text(1, tag); }

// Indented, so that Markdown takes none of it as markup.
Message text_summary(const std::string& tag, std::string_view text) {
  constexpr int kStringType = 7;
  std::string block;
  while (!text.empty()) block += fmt::format("    {}\n", take_line(text));
  return summary_of(tag)
      .part(9, Message().part(1, Message().text(1, "text")))
      .part(8, Message().whole(1, kStringType).part(2, {}).text(8, block));
}

Message hparams_summary(const std::string& tag, int field, const Message& info) {
  return summary_of("_hparams_/" + tag)
      .part(9, Message().part(1, Message().text(1, "hparams").part(2, Message().part(field, info))));
}

Message session_start(const Run& run) {
  Message info;
  for (const Json keys = flat_keys(run.config); const auto& [key, value] : keys.items()) {
    if (key.starts_with("logging.") || key.starts_with("predict.") || value == "auto") continue;
    const Message typed = value.is_boolean()  ? Message().whole(4, value == true ? 1 : 0)
                          : value.is_number() ? Message().number(2, value)
                                              : Message().text(3, value.get<std::string>());
    info.part(1, Message().text(1, key).part(2, typed));
  }
  return hparams_summary("session_start_info", 3, info.text(4, run.name).number(5, run.started));
}

Message histogram_summary(const std::string& tag, const BigJson& given) {
  const std::vector<double> counts = given.at("counts");
  const double least = given.at("min"), most = given.at("max");
  Message histogram;
  double total = 0;
  for (size_t i = 0; i < counts.size(); ++i) {
    histogram.number(6, least + (most - least) * static_cast<double>(i + 1) / static_cast<double>(counts.size()))
        .number(7, counts[i]);
    total += counts[i];
  }
  return summary_of(tag).part(5, histogram.number(1, least)
                                     .number(2, most)
                                     .number(3, total)
                                     .number(4, given.at("sum"))
                                     .number(5, given.at("sum_squares")));
}

class TensorBoard : public Tracker {
 public:
  explicit TensorBoard(const Run& run) : run_(run), time_(run.started), histograms_(run.folder / "histograms.jsonl") {}

  // A TensorBoard that is running goes on to the later name, and drops what it has when a session starts.
  Remote begin(const std::string& /*earlier_id*/) override {
    const fs::path folder = run_.folder / "tensorboard";
    fs::create_directories(folder);
    for (const fs::path& old : std::vector<fs::path>(fs::directory_iterator(folder), {})) {
      if (old.filename().native().starts_with(kFilePrefix) && old.native().ends_with(kFileEnding)) fs::remove(old);
    }
    file_ = std::make_unique<File>(
        folder / fmt::format("{}{}.{:06}{}", kFilePrefix, std::time(nullptr), run_.attempt, kFileEnding),
        O_WRONLY | O_CREAT | O_TRUNC);
    file_->write(Message().number(1, time_).text(3, "brain.Event:2").framed() +
                 Message().number(1, time_).part(7, Message().whole(1, 1)).framed() +
                 event(0, text_summary("config", config::to_yaml(run_.config))) + event(0, session_start(run_)));
    return {};
  }

  void add(std::span<const Point> points) override {
    std::string events;
    for (const Point& point : points) {
      std::tie(time_, step_) = std::tie(point.time, point.step);
      events += event(point.step, summary_of(point.name).single(2, static_cast<float>(point.value)));
    }
    file_->write(events);
    histograms_.read([&](std::string_view line) {
      const BigJson record = parse_json(line, "histograms.jsonl");
      for (const auto& [name, histogram] : record.at("histograms").items())
        file_->write(event(record.at("step"), histogram_summary(name, histogram)));
    });
  }

  void finish(const Ending& ending) override {
    const Message end = Message()
                            .whole(1, ending.status == "completed" ? 1
                                      : ending.status == "failed"  ? 2
                                                                   : 0)
                            .number(2, time_);
    file_->write(event(step_, text_summary("result",
                                           config::to_yaml({{"status", ending.status}, {"metrics", ending.metrics}}))) +
                 event(step_, hparams_summary("session_end_info", 4, end)));
  }

 private:
  std::string event(int64_t step, const Message& summary) const {
    return Message().number(1, time_).whole(2, step).part(5, Message().part(1, summary)).framed();
  }

  const Run& run_;
  double time_;
  int64_t step_ = 0;
  LineFollower histograms_;
  std::unique_ptr<File> file_;  // from begin on
};

}  // namespace

std::unique_ptr<Tracker> make_tensorboard(const Run& run) { return std::make_unique<TensorBoard>(run); }

}  // namespace hone::track
