// hone eval and hone predict.
#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "core/base/compliance.h"
#include "core/base/digest.h"
#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/config/task_keys.h"
#include "core/data/line_reader.h"
#include "core/data/splits.h"
#include "core/run/prediction_printer.h"
#include "core/run/run_folder.h"
#include "engine/commands/commands.h"
#include "engine/commands/program_config.h"
#include "engine/dist/sharing.h"
#include "engine/ops/precision.h"
#include "engine/tasks/network_setup.h"
#include "engine/tasks/task.h"
#include "engine/tasks/weight_files.h"
#include "engine/train/arena.h"
#include "engine/train/runtime.h"
#include "engine/train/tensor_file.h"

namespace hone::commands {
namespace {

using Label = data::ColumnRequest::Label;

class TrainedModel {
 public:
  TrainedModel(const config::Command& command, const Program& program)
      : config_(command.config()),
        runtime_(train::Runtime::start(config_.trainer)),
        setting_{
            .folder = tasks::ModelFolder::open(command.operand(0)), .threads = runtime_.threads, .program = program} {
    take_own_keys(command);
    const tasks::ModelFolder& folder = setting_.folder;
    const models::WeightSource weights = tasks::open_weights(folder.source);
    const std::optional<tasks::Head> trained = folder.trained_head(weights);
    if (!trained) {
      throw UserError(fmt::format(
          "{} has no trained head for any of Hone's tasks. Fine-tune it first, with `hone train FILE model={}`.",
          folder.source.name(), command.operand(0)));
    }
    setting_.head = *trained;
    setting_.usage = folder.usage;
    config_.task = data::name_of(head().task);
    config::refuse_keys_of_other_tasks(config_);
    if (!config_.data.label_names.empty()) use_label_names(data::read_label_names(config_.data.label_names));
    compliance::name_classes(head().classes.names());
    setting_.head.choose_positive(config_.data.positive_label.empty() ? folder.usage.positive_label
                                                                      : config_.data.positive_label);
    task_ = tasks::make_task(setting_, config_);
    model_ = tasks::make_model(folder, head(), &weights, /*keep_output=*/true, /*seed=*/0, program);
    if (runtime_.device == "cpu") train::use_activation_arena();
  }

  const tasks::Head& head() const { return setting_.head; }
  const config::Config& config() const { return config_; }

  // For text that comes without columns.
  data::TextBuilder text_builder() const {
    const data::Fields own = source().fields;
    const data::Usage& usage = setting_.usage;
    return {own.templates.empty() ? usage.fields.templates : own.templates,
            std::clamp<size_t>(std::max(usage.fields.text.size(), own.text.size()), 1, 2), usage.clean};
  }

  data::Split read(Label label) const {
    data::Split split = data::read_like_training(source(), setting_.usage,
                                                 {.role = "test",
                                                  .columns = {.label = label, .task = config_.task},
                                                  .label_separator = config_.data.label_separator,
                                                  .keep = config_.predict.keep,
                                                  .known_labels = data::known_labels(head(), setting_.usage),
                                                  .cached = label != Label::unused});
    if (split.reading().has_images != (head().task == data::Task::image_classification))
      throw UserError(fmt::format("{} holds {}, and the model takes {}.", split.name(),
                                  split.reading().has_images ? "images" : "text",
                                  split.reading().has_images ? "text" : "images"));
    return split;
  }

  std::unique_ptr<tasks::Dataset> labelled(data::Split split) {
    data::check_fits(head().task, split);
    if (!config_.data.label_names.empty()) setting_.usage.name_labels(setting_.usage.label_names, split);
    if (data::predicts_several(head().task)) {
      const data::Split usable = data::usable_rows(split, head(), {}, "not scored");
      if (usable.size() == 0) data::refuse_unlabelled(split);
      split = usable;
    } else if (!data::report_unlabelled(split, data::targets(split, head(), setting_.usage), "not scored")) {
      data::refuse_unlabelled(split);
    }
    return dataset(split, tasks::Use::score);
  }

  std::unique_ptr<tasks::Dataset> dataset(const data::Split& split, tasks::Use use) {
    std::unique_ptr<tasks::Dataset> made = task_->dataset(split, use);
    truncated_ += made->truncated;
    truncated_to_ = made->truncated_to.value_or(task_->max_length());
    if (made->truncated_targets > 0)
      log::info(fmt::format("{} cut to data.max_target_length.", count_of(made->truncated_targets, "target")));
    return made;
  }

  // `before` of `total` rows are already done. With no total, there is no progress bar.
  std::unique_ptr<tasks::Outcome> run(const tasks::Dataset& dataset, size_t before, size_t total) const {
    const auto show = [&](size_t done) {
      if (total > 0)
        log::progress("", static_cast<double>(before + done) / static_cast<double>(total),
                      fmt::format("{}/{} rows", before + done, total));
      return true;
    };
    const at::Tensor outputs = [&] {
      const ops::UsingPrecision precision(runtime_.number_type());
      return tasks::infer(*model_, dataset, {config_.data.batch_size, runtime_.micro_batch_tokens}, show);
    }();
    return dataset.outcome(outputs);
  }

  void require_same_on_all_ranks(const data::Split& split) const {
    if (dist::size() == 1) return;
    const at::Tensor last = model_->parameters().back().detach().cpu().contiguous();
    dist::require_same({{"the digest of the data", split.reading().text_digest},
                        {"the digest of the model's last weight", sha256(train::bytes_of(last))}});
  }

  void report_truncation() const {
    if (truncated_ > 0) log::info(fmt::format("{} cut to {} tokens.", count_of(truncated_, "row"), truncated_to_));
  }

 private:
  // Those of training, unless the command line has others.
  void take_own_keys(const config::Command& command) {
    Json known = Json::object();
    for (const BigJson stored = setting_.folder.own_keys(); const auto& [key, value] : stored.items()) {
      if (config_.own.contains(key)) known[key] = value;
    }
    const config::Node base = config::to_node(known);
    if (!known.empty()) config_ = command.config(&base);
    config_ = share_keys(std::move(config_), setting_.program);
  }

  config::Source source() const {
    return data::with_defaults(config_.data.test, config_.data.layout, config_.data.fields);
  }

  void use_label_names(const std::vector<std::string>& names) {
    data::Classes& classes = setting_.head.classes;
    if (classes.are_placeholders() && classes.size() == std::ssize(names)) classes = data::Classes(names);
    for (const std::string& name : names) {
      if (classes.find(name) || head().task == data::Task::ner) continue;  // whose files may have another scheme
      throw UserError(fmt::format("data.label_names has {}, which is not one of the model's classes ({}).", quote(name),
                                  quote_some(classes.names())));
    }
    setting_.usage.label_names = names;
  }

  config::Config config_;
  train::Runtime runtime_;
  tasks::Setting setting_;
  std::unique_ptr<tasks::Task> task_;
  std::shared_ptr<models::Model> model_;
  size_t truncated_ = 0;
  int64_t truncated_to_ = 0;
};

auto scores_by_class(const tasks::Outcome& outcome) {
  auto classes = outcome.per_class();
  for (size_t i = 0; i < classes.size(); ++i) classes[i].first = compliance::class_or(i, classes[i].first);
  return classes;
}

std::string scores_table(const tasks::Outcome& outcome) {
  const Metrics scores = outcome.metrics();
  size_t width = 10;
  for (const auto& [name, value] : scores) width = std::max(width, name.size());
  std::string text = fmt::format("{:<{}} {}\n", "rows", width, outcome.labelled_rows());
  for (const auto& [name, value] : scores) text += fmt::format("{:<{}} {:.4f}\n", name, width, value);
  const auto classes = scores_by_class(outcome);
  if (!classes.empty()) text += "\nprecision  recall      f1 support  class\n";
  for (const auto& [name, s] : classes)
    text += fmt::format("{:9.4f} {:7.4f} {:7.4f} {:7}  {}\n", s.precision, s.recall, s.f1, s.support, printable(name));
  return text;
}

Json scores_json(const tasks::Outcome& outcome) {
  Json result = {{"rows", outcome.labelled_rows()}, {"metrics", run::to_json(outcome.metrics())}};
  for (const auto& [name, s] : scores_by_class(outcome))
    result["per_class"][name] = {
        {"precision", s.precision}, {"recall", s.recall}, {"f1", s.f1}, {"support", s.support}};
  return result;
}

void refuse_text_for_file(const std::string& given) {
  const std::filesystem::path path(given);
  const bool is_prose = given.find(' ') != std::string::npos && given.find_first_of("/*[") == std::string::npos &&
                        path.extension().string().size() <= 1;
  std::error_code no_path;
  if (!is_prose || std::filesystem::exists(path, no_path)) return;
  throw UserError(fmt::format("there is no file {}. To predict for a text, give it on standard input.", quote(given)));
}

}  // namespace

int eval(const config::Command& command, const Program& program) {
  std::unique_ptr<TrainedModel> model;
  std::unique_ptr<tasks::Dataset> dataset;
  dist::one_of_each_machine_first([&] {
    model = std::make_unique<TrainedModel>(command, program);
    dataset = model->labelled(model->read(Label::required));
  });
  model->require_same_on_all_ranks(dataset->split);
  model->report_truncation();
  const std::unique_ptr<tasks::Outcome> outcome = model->run(*dataset, 0, dataset->split.size());
  if (dist::is_first() && outcome->labelled_rows() == 0) data::refuse_unlabelled(dataset->split);
  command.json ? log::result(json_line(scores_json(*outcome))) : log::summary(scores_table(*outcome));
  return 0;
}

int predict(const config::Command& command, const Program& program) {
  std::unique_ptr<TrainedModel> loaded;
  std::optional<data::Split> file;
  dist::one_of_each_machine_first([&] {
    loaded = std::make_unique<TrainedModel>(command, program);
    refuse_text_for_file(loaded->config().data.test.path);
    if (!loaded->config().data.test.empty()) file = loaded->read(Label::unused);
  });
  TrainedModel& model = *loaded;
  const config::PredictConfig& options = model.config().predict;
  run::PredictionPrinter printer(options, command.json);
  const size_t rows_at_once =
      dist::size() * (data::predicts_tokens(model.head().task) ? model.config().data.batch_size : 1024);

  const auto answer = [&](const data::Split& split, bool shows_progress) {
    for (size_t first = 0; first < split.size(); first += rows_at_once) {
      const data::Split rows = split.slice(first, std::min(rows_at_once, split.size() - first));
      const std::unique_ptr<tasks::Dataset> dataset = model.dataset(rows, tasks::Use::predict);
      const std::unique_ptr<tasks::Outcome> outcome = model.run(*dataset, first, shows_progress ? split.size() : 0);
      std::string text;
      for (size_t row = 0; dist::is_first() && row < rows.size(); ++row) {
        Json prediction =
            model.head().task == data::Task::image_classification ? Json{{"image", rows[row].text}} : Json::object();
        prediction.update(outcome->prediction(row, options));
        text += printer.row(rows[row].kept, prediction);
      }
      log::result(text);
      dist::wait_for_all();  // a reader may take its time
    }
  };
  if (!file) {
    if (!options.keep.empty())
      throw UserError("predict.keep copies columns, and standard input has none. Name a file.");
    if (isatty(STDIN_FILENO) == 1) log::info("Type a text on each line; Ctrl-D ends.");
    data::LineReader lines(STDIN_FILENO, "standard input", model.text_builder());
    while (const std::optional<data::Split> part = lines.next()) answer(*part, /*shows_progress=*/false);
  } else {
    model.require_same_on_all_ranks(*file);
    answer(*file, /*shows_progress=*/true);
  }
  log::result(printer.end());
  model.report_truncation();
  return 0;
}

}  // namespace hone::commands
