#include "core/config/command_line.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/process.h"
#include "core/base/strings.h"
#include "core/config/completion.h"
#include "core/config/public_keys.h"
#include "core/config/reference.h"
#include "core/config/search_path.h"
#include "core/config/yaml.h"

namespace hone::config {
namespace {

using Kind = Command::Kind;

constexpr CommandSyntax kCommands[] = {
    {"train", Kind::train, Verb::train, 0, 1, "[FILE] [KEY=VALUE...]", "Fine-tune a model on your data",
     "FILE is a YAML config, or else the data: a file, folder, glob or hf:// data set."},
    {"find-lr", Kind::find_lr, Verb::train, 0, 1, "[FILE] [KEY=VALUE...]", "Try rising learning rates, and suggest one",
     "It takes what train takes, and writes nothing."},
    {"eval", Kind::eval, Verb::eval, 2, 2, "MODEL DATA [KEY=VALUE...]", "Score a model on labelled data",
     "MODEL is a run folder, a model folder or a Hub name."},
    {"predict", Kind::predict, Verb::predict, 1, 2, "MODEL [DATA] [KEY=VALUE...]", "Print a prediction for each row",
     "Without DATA, each line of standard input is a text, or two with a tab between."},
    {"prepare", Kind::prepare, Verb::prepare, 0, 1, "DATA [KEY=VALUE...]",
     "Describe the data, and tokenize it into the cache", "DATA is what train takes, a YAML config too."},
    {"config", Kind::config, Verb::any, 0, 1, "[FILE] [KEY=VALUE...]", "Print the config that a command line gives",
     "Values shown as auto or null are chosen when training starts."},
    {"sweep", Kind::platform, Verb::any, 0, 0, "", "Search for hyperparameters, in the foreground", ""},
    {"ui", Kind::platform, std::nullopt, 0, 0, "", "Show a folder of runs and sweeps in a browser", ""},
    {"track", Kind::platform, Verb::any, 0, 0, "", "Send a run to TensorBoard, MLflow, W&B or ClearML", ""},
    {"server", Kind::platform, std::nullopt, 0, 0, "",
     "Run the shared service: queue, tracking, model registry and web UI", ""},
    {"experiment", Kind::platform, std::nullopt, 0, 0, "", "Submit, follow and manage a server's experiments", ""},
    {"trial", Kind::platform, std::nullopt, 0, 0, "", "Look at a trial, or stop it", ""},
    {"checkpoint", Kind::platform, std::nullopt, 0, 0, "", "List, download and delete checkpoints", ""},
    {"model", Kind::platform, std::nullopt, 0, 0, "", "Register models, and name their versions", ""},
    {"job", Kind::platform, std::nullopt, 0, 0, "", "Show the queue, and change priorities", ""},
    {"slot", Kind::platform, std::nullopt, 0, 0, "", "Show the server's GPUs or cores", ""},
    {"user", Kind::platform, std::nullopt, 0, 0, "", "Sign in, and manage accounts and tokens", ""},
    {"webhook", Kind::platform, std::nullopt, 0, 0, "", "Have the server call a URL when an experiment ends", ""},
    {"deploy", Kind::platform, std::nullopt, 0, 0, "", "Bring a server up or down: here, on Kubernetes, AWS or GCP",
     ""},
    {"doctor", Kind::doctor, std::nullopt, 0, 0, "", "Show the hardware, kernels, versions and cache folders", ""},
    {"completion", Kind::completion, std::nullopt, 1, 1, "bash|zsh|fish", "Print a shell's completion script", ""},
};

void add_flags(CLI::App& app, const CommandSyntax& syntax, Command& command) {
  if (syntax.kind == Kind::platform) return;
  if (syntax.kind != Kind::completion) app.add_flag("--json", command.json, "Print the result as one JSON value");
  if (syntax.verb && syntax.verb != Verb::eval && syntax.verb != Verb::predict) {
    app.add_option("--config-dir,--config-path", command.arguments.config_dirs, "A folder of config groups")
        ->type_name("DIR")
        ->allow_extra_args(false);
    app.add_option("--config-name", command.arguments.config_name, "The config in that folder to start from")
        ->type_name("NAME");
  }
  if (syntax.kind == Kind::train) {
    app.add_option("--resume", command.resume, "Continue a run; auto continues `output`, or starts it")
        ->type_name("RUN|auto")
        ->check([](const std::string& run) { return run.empty() ? "needs a run folder, or auto" : ""; });
  }
  if (syntax.kind == Kind::config) {
    CLI::Option* keys =
        app.add_flag("--help-keys", command.help_keys, "List every key with its type, default and meaning");
    app.add_flag("--markdown", command.markdown, "List them as Markdown")->needs(keys);
    app.add_flag("--schema", command.schema, "Print a JSON Schema for editors")->excludes(keys);
  }
  if (syntax.kind == Kind::prepare) {
    CLI::Option* show = app.add_option("--show", command.show, "Print rows as understood, and need no model");
    show->type_name("N|all");
    app.add_option("--shard", command.shard, "Tokenize share I of N, counted from 0")->type_name("I/N")->excludes(show);
    app.add_flag("--download", command.downloads,
                 "Only get the data and the whole model, for machines that are offline")
        ->excludes(show, "--shard");
  }
}

// A path may hold an equals sign too, as in data/day=1/part.csv, and so may a group, as in model/head=wide.
bool is_override(const std::string& word) {
  std::error_code no_path;
  if (std::filesystem::exists(word, no_path)) return false;
  if (word.starts_with('~')) return !word.starts_with("~/");
  const std::string key = word.substr(0, word.find('='));
  if (key.empty() || key == word || key.starts_with('{')) return false;
  const bool could_be_group = key.find_first_of(".:*") > key.find('@') || key.find_first_of(".:*") == std::string::npos;
  return key.find('/') == std::string::npos ||
         (could_be_group && !key.starts_with('/') &&
          (is_yaml_name(word) || word.find_first_of(".*", key.size()) == std::string::npos));
}

}  // namespace

void sort_words(const std::vector<std::string>& words, Command& command) {
  std::vector<Override>& overrides = command.arguments.overrides;
  for (size_t i = 0; i < words.size(); ++i) {
    const bool is_flag = words[i].starts_with("--");
    const std::string word = words[i].substr(is_flag ? 2 : 0);
    if (word.empty() && is_flag) continue;
    if (word == "multirun" || words[i] == "-m")
      throw UserError("there is no --multirun. List the values under hyperparameters, and use `hone sweep`.");
    if (is_flag ? word.find('=') != std::string::npos : is_override(word)) {
      overrides.push_back(Override::parse(word));
    } else if (is_flag && i + 1 < words.size() && !words[i + 1].starts_with("--")) {
      overrides.push_back(Override::parse(word + "=" + words[++i]));
    } else if (words[i].starts_with('-')) {
      Config config = Config::defaults();
      if (const Schema schema = schema_of(config); is_flag && !schema.knows(word)) schema.refuse_unknown(word, "");
      throw UserError(fmt::format(
          "{} is not an option, or lacks its value. Keys are set as KEY=VALUE; see `hone config --help-keys`.",
          quote(words[i])));
    } else {
      command.operands.push_back(word);
    }
  }
}

namespace {

std::string usage(const CommandSyntax& syntax) { return fmt::format("hone {} {}", syntax.name, syntax.operands); }

void check_operands(const Command& command, const CommandSyntax& syntax) {
  if (command.operands.size() > syntax.most_operands) {
    const std::string& extra = command.operands[syntax.most_operands];
    std::error_code no_path;
    throw UserError(fmt::format(
        "unexpected argument {}.{} Usage: {}", quote(extra),
        std::filesystem::exists(extra, no_path) ? " Put quotes around a glob of several files." : "", usage(syntax)));
  }
  if (command.operands.size() < syntax.least_operands)
    throw UserError("an argument is missing. Usage: " + usage(syntax));
  if (!syntax.verb && !command.arguments.overrides.empty())
    throw UserError(fmt::format("hone {} takes no keys.", syntax.name));
}

std::string config_result(const Command& command) {
  if (command.schema) return json_document(json_schema());
  if (command.markdown) return keys_as_markdown();
  if (command.help_keys) return command.json ? json_document(describe_keys()) : keys_as_text();
  const Json tree = public_keys(to_json(command.config()));
  return command.json ? json_document(tree) : to_yaml(tree);
}

}  // namespace

std::span<const CommandSyntax> command_syntax() { return kCommands; }

std::vector<std::string> flags_of(const CommandSyntax& syntax) {
  CLI::App app;
  Command unused;
  add_flags(app, syntax, unused);
  std::vector<std::string> flags;
  for (const CLI::Option* option : app.get_options()) flags.push_back(option->get_name());
  return flags;
}

Config Command::config(const Node* base) const {
  const CommandSyntax& syntax = *std::ranges::find(kCommands, kind, &CommandSyntax::kind);
  Arguments with_file = arguments;
  with_file.file = operand(syntax.most_operands - 1);
  Config loaded = load(with_file, syntax.verb.value_or(Verb::any), base);
  begin_compliance(loaded);
  return loaded;
}

Command parse_command_line(int argc, const char* const* argv) {
  if (argc > 1 && std::string_view(argv[1]) == "--complete") {
    for (const std::string& word : complete(std::vector<std::string>(argv + 2, argv + argc))) log::result(word + "\n");
    return {};
  }
  Command command;
  for (const CommandSyntax& syntax : kCommands) {
    if (argc > 1 && syntax.kind == Kind::platform && argv[1] == std::string_view(syntax.name))
      return {.kind = Kind::platform};
  }
  CLI::App app("Hone fine-tunes Hugging Face models.", "hone");
  app.set_version_flag("--version", fmt::format("hone {}", version()));
  app.require_subcommand(0, 1)->allow_extras();
  std::vector<std::string> names;
  for (const CommandSyntax& syntax : kCommands) {
    names.emplace_back(syntax.name);
    CLI::App* sub = app.add_subcommand(syntax.name, syntax.summary)->usage("Usage: " + usage(syntax));
    if (syntax.verb) sub->footer(fmt::format("{}\n`hone config --help-keys` lists the keys.", syntax.details));
    add_flags(*sub, syntax, command);
  }
  app.footer("Start with: hone train FILE");
  // torch.distributed.launch puts this in front, and says the same in its variables.
  std::vector<const char*> words(argv, argv + argc);
  std::erase_if(words, [](std::string_view word) {
    return word.starts_with("--local-rank=") || word.starts_with("--local_rank=");
  });
  try {
    app.parse(static_cast<int>(words.size()), words.data());
  } catch (const CLI::Success& request) {
    app.exit(request);
    return {};
  } catch (const CLI::Error& error) {
    throw UserError(fmt::format("{}. See `hone --help`.", error.what()));
  }

  if (app.get_subcommands().empty() && !app.remaining().empty()) {
    const std::string word = app.remaining().front();
    const std::optional<std::string> guess = nearest(word, names);
    throw UserError(fmt::format("{} is not a command.{} The commands are {}.", quote(word),
                                guess ? fmt::format(" Did you mean {}?", *guess) : "", join(names)));
  }
  for (const CommandSyntax& syntax : kCommands) {
    if (!app.got_subcommand(syntax.name)) continue;
    command.kind = syntax.kind;
    sort_words(app.remaining(/*recurse=*/true), command);
    check_operands(command, syntax);
    return command;
  }
  log::result(app.help());
  return {};
}

bool answer(const Command& command) {
  if (command.kind == Kind::platform)
    throw UserError("that command belongs to the `hone` program, and must be its first word.");
  if (command.kind == Kind::config) log::result(config_result(command));
  if (command.kind == Kind::completion) log::result(completion_script(command.operand(0)));
  return command.kind == Kind::answered || command.kind == Kind::config || command.kind == Kind::completion;
}

}  // namespace hone::config
