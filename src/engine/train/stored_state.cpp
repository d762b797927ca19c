#include "engine/train/stored_state.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/run/run_folder.h"
#include "engine/dist/world.h"
#include "engine/train/tensor_file.h"

namespace hone {

struct StateAccess {
  static const std::map<std::string, State::Field>& fields_of(const State& state) { return *state.fields_; }
};

}  // namespace hone

namespace hone::train {
namespace {

BigJson stored(const auto& value) { return value; }
BigJson stored(double value) { return json_number(value); }
BigJson stored(const Metrics& values) { return run::to_json(values); }
BigJson stored(const std::vector<double>& values) {
  BigJson list = BigJson::array();
  for (const double value : values) list.push_back(stored(value));
  return list;
}
// JSON holds text, and a string may be any bytes. So each is stored as a number.
BigJson stored(const std::string& bytes) { return std::vector<uint8_t>(bytes.begin(), bytes.end()); }

void read(const BigJson& json, auto& value) { json.get_to(value); }
void read(const BigJson& json, double& value) {
  value = json.is_string() ? std::strtod(json.get<std::string>().c_str(), nullptr) : json.get<double>();
}
void read(const BigJson& json, Metrics& values) { values = metrics_from(json); }
void read(const BigJson& json, std::vector<double>& values) {
  values.clear();
  for (const BigJson& item : json) read(item, values.emplace_back());
}
void read(const BigJson& json, std::string& bytes) {
  const auto numbers = json.get<std::vector<uint8_t>>();
  bytes.assign(numbers.begin(), numbers.end());
}

// Calls body(name, variable) for the fields that are not tensors.
void for_variables(const State& state, const auto& body) {
  for (const auto& entry : StateAccess::fields_of(state)) {
    std::visit(
        [&](const auto& pointer) {
          if constexpr (requires { *pointer; }) body(entry.first, *pointer);
        },
        entry.second);
  }
}

}  // namespace

void declare_model(const Objective& objective, const State& state) {
  for (const optim::Weight& weight : objective.weights())
    state.add(std::string(kModelPrefix) + weight.name, weight.value);
  for (const auto& buffer : objective.module().named_buffers()) {
    if (buffer.value().defined()) state.under("buffers").add(buffer.key(), buffer.value());
  }
}

Tensors tensors_of(const State& state) {
  Tensors tensors;
  for (const auto& [name, field] : StateAccess::fields_of(state)) {
    if (const auto* tensor = std::get_if<at::Tensor>(&field)) tensors.emplace(name, tensor->detach());
  }
  return tensors;
}

BigJson variables_of(const State& state) {
  BigJson variables = BigJson::object();
  for_variables(state, [&](const std::string& name, const auto& value) { variables[name] = stored(value); });
  return variables;
}

void restore(const State& state, const run::Checkpoint& checkpoint) {
  load_tensors(checkpoint.tensors(), tensors_of(state));
  const BigJson& variables = checkpoint.manifest.at("state");
  for_variables(state, [&](const std::string& name, auto& value) {
    try {
      if (variables.contains(name)) read(variables[name], value);
    } catch (const BigJson::exception&) {
      throw UserError(
          fmt::format("{} holds {} with another type than this program's.", checkpoint.folder.string(), name));
    }
  });
}

void share_variables(const State& state) {
  const BigJson variables = BigJson::parse(dist::of_first(variables_of(state).dump()));
  for_variables(state, [&](const std::string& name, auto& value) {
    if (variables.contains(name)) read(variables[name], value);
  });
}

void restore_model_alone(const Objective& objective, const run::Checkpoint& checkpoint) {
  const State state;
  declare_model(objective, state);
  load_tensors(checkpoint.tensors(), tensors_of(state), kModelPrefix);
}

Metrics metrics_from(const BigJson& object) {
  Metrics values;
  for (const auto& [name, item] : object.items()) read(item, values[name]);
  return values;
}

}  // namespace hone::train
