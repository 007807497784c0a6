#include "aggregator/ingest/report_parser.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "common/text.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/unknown_field_set.h"

namespace rdmascope {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::UnknownField;

bool IsPlain(const std::string& text) {
  return std::ranges::all_of(text, absl::ascii_isprint);
}

// Cleans the text in the bytes of a message of `type`, which holds no message
// of its own type. False if they are not such bytes.
bool Scrub(const google::protobuf::Descriptor& type, std::string& bytes) {
  google::protobuf::UnknownFieldSet fields;
  if (!fields.ParseFromString(bytes)) return false;
  for (int i = 0; i < fields.field_count(); ++i) {
    UnknownField& field = *fields.mutable_field(i);
    const FieldDescriptor* known = type.FindFieldByNumber(field.number());
    if (known == nullptr ||
        field.type() != UnknownField::TYPE_LENGTH_DELIMITED) {
      continue;
    }
    std::string& value = *field.mutable_length_delimited();
    if (known->type() == FieldDescriptor::TYPE_MESSAGE) {
      if (!Scrub(*known->message_type(), value)) return false;
    } else if (known->type() == FieldDescriptor::TYPE_STRING &&
               !IsPlain(value)) {
      value = CleanName(value);
    }
  }
  return fields.SerializeToString(&bytes);
}

bool ParseScrubbed(std::string bytes, google::protobuf::Message& message) {
  return Scrub(*message.GetDescriptor(), bytes) &&
         message.ParseFromString(bytes);
}

bool HasPlainText(const v1::ProcessUsage& usage) {
  const v1::Process& process = usage.process();
  const auto& failures = usage.ah_detail().failures();
  return IsPlain(process.command()) && IsPlain(process.tenant()) &&
         IsPlain(process.job()) &&
         std::all_of(failures.begin(), failures.end(),
                     [](const auto& entry) { return IsPlain(entry.first); });
}

// For text that is UTF-8. It spares the readings, which are most of a request.
bool CleanText(v1::ReportRequest& request) {
  const auto clean = [](google::protobuf::Message& part) {
    return ParseScrubbed(part.SerializeAsString(), part);
  };
  if (request.has_schema() && !clean(*request.mutable_schema())) return false;
  for (v1::Batch& batch : *request.mutable_batches()) {
    for (v1::ProcessUsage& usage : *batch.mutable_processes()) {
      if (!HasPlainText(usage) && !clean(usage)) return false;
    }
  }
  return true;
}

}  // namespace

absl::StatusOr<v1::ReportRequest> ParseReport(const std::string& bytes) {
  v1::ReportRequest request;
  if (request.ParseFromString(bytes) ? CleanText(request)
                                     : ParseScrubbed(bytes, request)) {
    return request;
  }
  return absl::InvalidArgumentError("the request is not a ReportRequest");
}

}  // namespace rdmascope
