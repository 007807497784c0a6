#include "aggregator/http/json.h"

#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/tls/certificate.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/stubs/common.h"
#include "google/protobuf/util/json_util.h"

namespace rdmascope {
namespace {

namespace pb = google::protobuf;
using Halves = std::pair<absl::string_view, absl::string_view>;

bool IsUtf8(absl::string_view text) {
  return pb::internal::IsStructurallyValidUTF8(text.data(),
                                               static_cast<int>(text.size()));
}

// What a value of `field` looks like, or null if that needs no saying.
const char* FormOf(const pb::FieldDescriptor& field) {
  switch (field.cpp_type()) {
    case pb::FieldDescriptor::CPPTYPE_INT32:
    case pb::FieldDescriptor::CPPTYPE_INT64:
    case pb::FieldDescriptor::CPPTYPE_UINT32:
    case pb::FieldDescriptor::CPPTYPE_UINT64:
      return "a whole number in range, such as 10";
    case pb::FieldDescriptor::CPPTYPE_DOUBLE:
      return "a number, such as 2.5";
    case pb::FieldDescriptor::CPPTYPE_BOOL:
      return "true or false";
    case pb::FieldDescriptor::CPPTYPE_MESSAGE:
      switch (field.message_type()->well_known_type()) {
        case pb::Descriptor::WELLKNOWNTYPE_DURATION:
          return R"(a length in seconds, such as "900s")";
        case pb::Descriptor::WELLKNOWNTYPE_TIMESTAMP:
          return R"(a time, such as "2026-03-01T12:00:00Z")";
        default:
          return nullptr;
      }
    default:
      return nullptr;
  }
}

// Names the first value of `object` that does not have its field's form, which
// Protobuf's own errors do not give.
absl::Status CheckForms(const pb::Descriptor& type, const pb::Struct& object,
                        const std::string& prefix) {
  for (int i = 0; i < type.field_count(); ++i) {
    const pb::FieldDescriptor& field = *type.field(i);
    auto found = object.fields().find(field.name());
    if (found == object.fields().end()) {
      found = object.fields().find(field.json_name());
    }
    if (found == object.fields().end()) continue;
    if (const char* form = FormOf(field)) {
      pb::Struct alone;
      (*alone.mutable_fields())[field.name()] = found->second;
      ASSIGN_OR_RETURN(const std::string json, ToJson(alone));
      if (pb::util::JsonStringToMessage(json, NewMessage(type).get()).ok()) {
        continue;
      }
      return absl::InvalidArgumentError(
          absl::StrCat(prefix, field.name(), ": ",
                       field.is_repeated() ? "each " : "", "must be ", form));
    }
    if (field.message_type() != nullptr && !field.is_repeated()) {
      RETURN_IF_ERROR(CheckForms(*field.message_type(),
                                 found->second.struct_value(),
                                 prefix + field.name() + "."));
    }
  }
  return absl::OkStatus();
}

absl::Status ParseJson(absl::string_view what, const std::string& json,
                       pb::Message& message) {
  const auto status = pb::util::JsonStringToMessage(json, &message);
  if (status.ok()) return absl::OkStatus();
  if (pb::Struct object; pb::util::JsonStringToMessage(json, &object).ok()) {
    const absl::Status form = CheckForms(*message.GetDescriptor(), object, "");
    if (absl::IsInvalidArgument(form)) return form;
  }
  return absl::InvalidArgumentError(
      absl::StrCat(what, " is not a ", message.GetDescriptor()->name(), ": ",
                   CleanName(absl::StrReplaceAll(std::string(status.message()),
                                                 {{"\n", " "}}))));
}

absl::StatusOr<const pb::FieldDescriptor*> FindField(const pb::Descriptor& type,
                                                     absl::string_view name) {
  std::vector<absl::string_view> valid;
  for (int i = 0; i < type.field_count(); ++i) {
    const pb::FieldDescriptor* field = type.field(i);
    if (field->name() == name || field->json_name() == name) return field;
    valid.emplace_back(field->name());
  }
  return absl::InvalidArgumentError(UnknownChoice("parameter", name, valid));
}

// Puts one parameter into the JSON that stands for a `type`. `path` is the rest
// of its name.
absl::Status AddParameter(const pb::Descriptor& type, const std::string& name,
                          absl::string_view path, const std::string& text,
                          pb::Struct& object) {
  const auto bad = [&](const char* problem) {
    return absl::InvalidArgumentError(
        absl::StrCat("the parameter ", Quoted(name), " ", problem));
  };
  const Halves parts = absl::StrSplit(path, absl::MaxSplits('.', 1));
  ASSIGN_OR_RETURN(const pb::FieldDescriptor* field,
                   FindField(type, parts.first));
  // A time or a duration is a string.
  const bool nested =
      field->message_type() != nullptr &&
      field->message_type()->file()->package() != "google.protobuf";
  if (nested == parts.second.empty()) {
    return bad(nested ? "needs a dot and the name of a part" : "has no parts");
  }
  pb::Value* value = &(*object.mutable_fields())[field->name()];
  if (field->is_map()) {
    value = &(*value->mutable_struct_value()
                   ->mutable_fields())[std::string(parts.second)];
  } else if (nested) {
    return AddParameter(*field->message_type(), name, parts.second, text,
                        *value->mutable_struct_value());
  } else if (field->is_repeated()) {
    value = value->mutable_list_value()->add_values();
  }
  if (value->kind_case() != pb::Value::KIND_NOT_SET) {
    return bad("is given twice");
  }
  // Protobuf takes numbers and booleans in quotes too.
  value->set_string_value(text);
  return absl::OkStatus();
}

}  // namespace

std::unique_ptr<pb::Message> NewMessage(const pb::Descriptor& type) {
  return std::unique_ptr<pb::Message>(
      pb::MessageFactory::generated_factory()->GetPrototype(&type)->New());
}

absl::StatusOr<std::string> ToJson(const pb::Message& message) {
  pb::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  std::string json;
  const auto status = pb::util::MessageToJsonString(message, &json, options);
  if (status.ok()) return json;
  return absl::InternalError("the answer cannot be written as JSON: " +
                             CleanName(std::string(status.message())));
}

std::string ErrorJson(const absl::Status& status) {
  pb::Value message;
  message.set_string_value(IsUtf8(status.message())
                               ? std::string(status.message())
                               : CleanName(status.message()));
  return absl::StrCat(
      R"({"error":{"code":")", absl::StatusCodeToString(status.code()),
      R"(","message":)", ToJson(message).value_or("null"), "}}");
}

absl::Status ParseJsonBody(absl::string_view body, pb::Message& message) {
  if (absl::StripAsciiWhitespace(body).empty()) return absl::OkStatus();
  if (!IsUtf8(body)) return absl::InvalidArgumentError("the body is not UTF-8");
  return ParseJson("the body", std::string(body), message);
}

absl::Status ParseQueryString(absl::string_view query, pb::Message& message) {
  const auto decoded = [](absl::string_view text) {
    return PercentDecoded(absl::StrReplaceAll(text, {{"+", " "}}));
  };
  pb::Struct object;
  for (const absl::string_view pair :
       absl::StrSplit(query, '&', absl::SkipEmpty())) {
    const Halves halves = absl::StrSplit(pair, absl::MaxSplits('=', 1));
    const std::string name = decoded(halves.first);
    const std::string text = decoded(halves.second);
    if (!IsUtf8(name) || !IsUtf8(text)) {
      return absl::InvalidArgumentError(
          absl::StrCat("the parameter ", Quoted(name), " is not UTF-8"));
    }
    RETURN_IF_ERROR(
        AddParameter(*message.GetDescriptor(), name, name, text, object));
  }
  ASSIGN_OR_RETURN(const std::string json, ToJson(object));
  return ParseJson("the query string", json, message);
}

}  // namespace rdmascope
