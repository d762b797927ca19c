#include "platform/server/input.h"

#include <fmt/format.h>

#include "core/base/strings.h"

namespace hone::server {
namespace {

constexpr size_t kLongestText = 4096;

bool is_sound_text(std::string_view text) {
  return text.size() <= kLongestText && text.find('\0') == std::string_view::npos && !first_invalid_utf8(text);
}

bool has_type(const Json& value, std::string_view type) {
  if (type.ends_with("[]"))
    return value.is_array() && std::ranges::all_of(value, [&](const Json& item) {
             return has_type(item, type.substr(0, type.size() - 2));
           });
  if (type == "string") return value.is_string() && is_sound_text(value.get_ref<const std::string&>());
  if (type == "integer") return value.is_number_integer() && value.get<int64_t>() >= 0;
  return type == "number" ? value.is_number() : type == "boolean" ? value.is_boolean() : value.is_object();
}

// Objects that keep their order are searched key by key.
void check_width(const BigJson& value) {
  if (value.is_object() && value.size() > config::kMaxKeys)
    throw UserError(fmt::format("an object may have {} keys.", config::kMaxKeys));
  if (!value.is_structured()) return;
  for (const BigJson& item : value) check_width(item);
}

Json body_of(const Call& call) {
  const std::string text = call.body();
  if (text.empty()) return Json::object();
  if (!call.request.content_type.starts_with("application/json"))
    throw Refusal(415, "the body must be application/json.");
  const BigJson unordered = parse_json(text, "the body");
  if (!unordered.is_object()) throw UserError("the body must be a JSON object.");
  check_width(unordered);
  return Json::parse(text);
}

Json query_of(const Call& call, const std::vector<Field>& fields) {
  Json given = Json::object();
  for (const auto& [name, text] : call.request.query) {
    const auto field = std::ranges::find(fields, name, &Field::name);
    const std::string type = field == fields.end() ? "" : field->type;
    Json value = text;
    if (const std::optional<int64_t> whole = parse_integer(text); whole && type.starts_with("integer")) value = *whole;
    if ((text == "true" || text == "false") && type.starts_with("boolean")) value = text == "true";
    (type.find("[]") != std::string::npos ? given[name].emplace_back() : given[name]) = value;
  }
  return given;
}

}  // namespace

std::optional<Json> match_path(const std::string& pattern, std::string_view path) {
  const std::vector<std::string_view> wanted = split(pattern, "/"), given = split(path, "/");
  if (wanted.size() != given.size()) return std::nullopt;
  Json values = Json::object();
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i] == "{id}") {
      values["id"] = parse_integer(given[i]).value_or(-1);
      if (values["id"] < 0) return std::nullopt;
    } else if (wanted[i].starts_with('{') && !given[i].empty() && is_sound_text(given[i])) {
      values[wanted[i].substr(1, wanted[i].size() - 2)] = given[i];
    } else if (wanted[i] != given[i]) {
      return std::nullopt;
    }
  }
  return values;
}

std::vector<Field> fields_of(const Route& route) {
  std::vector<Field> fields = route.fields;
  if (route.result.starts_with("page:"))
    fields.insert(fields.end(), {{"limit", "integer?", "The most items to give: 100 by default, and at most 1,000."},
                                 {"offset", "integer?", "How many items to skip."}});
  return fields;
}

void read_input(Call& call) {
  const std::vector<Field> fields = fields_of(call.route);
  if (call.route.has_json_body() && !call.request.query.empty())
    throw UserError("this route takes a JSON body, and no query.");
  const Json given = call.route.has_json_body() ? body_of(call) : query_of(call, fields);
  std::vector<std::string> names(fields.size());
  std::ranges::transform(fields, names.begin(), &Field::name);
  for (const auto& entry : given.items()) {
    if (std::ranges::count(names, entry.key()) == 0)
      throw UserError(fmt::format("{} is unknown. This route takes {}.", quote(entry.key()),
                                  names.empty() ? "nothing" : join(names)));
  }
  for (const Field& field : fields) {
    const Json value = given.value(field.name, Json());
    const bool is_optional = field.type.ends_with('?');
    if (value.is_null() && is_optional) continue;
    const std::string type = field.type.substr(0, field.type.size() - (is_optional ? 1 : 0));
    if (!has_type(value, type))
      throw UserError(fmt::format("{} must be of the type {}{}.", field.name, type,
                                  type == "integer"  ? ", from 0 on"
                                  : type == "string" ? ", of up to 4,096 bytes"
                                                     : ""));
    call.in[field.name] = value;
  }
}

}  // namespace hone::server
