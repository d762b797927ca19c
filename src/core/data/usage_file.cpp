#include "core/data/usage_file.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/config/schema.h"
#include "core/data/text_builder.h"

namespace hone::data {
namespace {

constexpr int kUsageFormat = 1;

// The Hub's name for the task.
std::string_view pipeline_of(Task task) {
  if (task == Task::ner) return "token-classification";
  if (task == Task::masked_lm) return "fill-mask";
  if (task == Task::image_classification) return "image-classification";
  return predicts_tokens(task) ? "text-generation" : "text-classification";
}

template <class T>
std::optional<T> within(const BigJson& file, const char* key, T least, T most) {
  return file.contains(key) ? std::optional(std::clamp(file[key].get<T>(), least, most)) : std::nullopt;
}

// On one line and indented, so that Markdown takes none of it as markup.
std::string code_block(const Json& value) { return "\n    " + json_line(value) + "\n"; }

}  // namespace

Usage read_usage(const fs::path& path) {
  const auto refuse = [&](std::string_view fault) {
    throw UserError(fmt::format("{} is damaged ({}). Copy the model again.", path.string(), fault));
  };
  Usage usage;
  try {
    const BigJson file = read_json_object(path);
    if (file.at("format_version").get<int>() > kUsageFormat) refuse_newer_format(path);
    const std::vector<std::string> none;
    const BigJson& label = file.at("label_field");
    usage = {
        {file.at("text_field"), (label.is_array() ? label : BigJson::array({label})).get<std::vector<std::string>>(),
         file.value("target_field", ""), file.value("text_template", none)},
        file.at("label_names"),
        file.value("renamed_classes", none),
        file.value("positive_label", ""),
        file.value("decimal", "")};
    usage.label_separator = file.value("label_separator", "");
    usage.threshold = within(file, "threshold", 0.0, 1.0);
    usage.stride = within<int64_t>(file, "stride", 0, 1'000'000);
    usage.max_target_length = within<int64_t>(file, "max_target_length", 2, 1'000'000);
    usage.mask_ratio = within(file, "mask_ratio", 0.0, 1.0);
    const config::Node steps = config::to_node(Json(file.value("clean", BigJson::array())));
    if (!config::codec::parse(steps, "clean in " + path.string(), usage.clean)) refuse("clean is no list of steps");
  } catch (const BigJson::exception& error) {
    refuse(error.what());
  }
  const Fields& fields = usage.fields;
  const bool fits = fields.templates.empty() ? fields.text.size() <= 2
                                             : fields.templates.size() <= 2 &&
                                                   template_columns(fields.templates).size() == fields.text.size();
  if (!fits) refuse("text_field does not fit text_template");
  return usage;
}

std::string usage_json(const Usage& usage) {
  Json file = {{"format_version", kUsageFormat},
               {"text_field", usage.fields.text},
               {"label_field", usage.fields.label.size() == 1 ? Json(usage.fields.label[0]) : Json(usage.fields.label)},
               {"label_names", usage.label_names}};
  if (!usage.fields.target.empty()) file["target_field"] = usage.fields.target;
  if (!usage.label_separator.empty()) file["label_separator"] = usage.label_separator;
  if (usage.threshold) file["threshold"] = *usage.threshold;
  if (usage.stride) file["stride"] = *usage.stride;
  if (usage.max_target_length) file["max_target_length"] = *usage.max_target_length;
  if (usage.mask_ratio) file["mask_ratio"] = *usage.mask_ratio;
  if (!usage.renamed.empty()) file["renamed_classes"] = usage.renamed;
  if (!usage.positive_label.empty()) file["positive_label"] = usage.positive_label;
  if (!usage.decimal.empty()) file["decimal"] = usage.decimal;
  if (!usage.fields.templates.empty()) file["text_template"] = usage.fields.templates;
  if (!usage.clean.empty()) file["clean"] = config::codec::print(usage.clean);
  return json_document(file);
}

std::string model_card(const Usage& usage, const Head& head, const std::string& base_model, int64_t max_length,
                       std::span<const std::string> remarks) {
  std::string card =
      fmt::format("---\nlibrary_name: transformers\npipeline_tag: {}\n{}---\n\nA model for {}, trained with Hone{}.\n",
                  pipeline_of(head.task), base_model.empty() ? "" : "base_model: " + base_model + "\n",
                  name_of(head.task), max_length > 0 ? fmt::format(" on inputs of up to {} tokens", max_length) : "");
  if (head.classes.size() > 0) card += "\nIts classes are:\n" + code_block(head.classes.names());
  if (usage.threshold) card += fmt::format("\nA label applies from a probability of {:.4g} on.\n", *usage.threshold);
  for (const std::string& remark : remarks) card += "\n" + remark + "\n";
  if (usage.fields.templates.empty() && usage.clean.empty()) return card;
  card +=
      "\n## Preparing text\n\n`hone predict` and `hone eval` do the following, as training did. **transformers does "
      "not "
      "apply it**, so with any other\nprogram, prepare the text yourself.\n";
  if (!usage.fields.templates.empty())
    card += "\nBuild the text from columns with the template:\n" + code_block(usage.fields.templates);
  if (!usage.clean.empty())
    card += "\nApply these cleaning steps, in order:\n" + code_block(config::codec::print(usage.clean));
  return card;
}

}  // namespace hone::data
