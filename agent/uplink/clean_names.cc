#include "agent/uplink/clean_names.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/protocol.h"
#include "common/text.h"

namespace rdmascope {
namespace {

using google::protobuf::FieldDescriptor;

// Nearly all names are, which saves making them anew.
bool IsPlain(const std::string& name) {
  return name.size() <= kMaxNameBytes &&
         std::ranges::all_of(name, absl::ascii_isprint);
}

}  // namespace

void CleanNames(google::protobuf::Message& message) {
  const google::protobuf::Reflection& access = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  access.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const bool nested = field->type() == FieldDescriptor::TYPE_MESSAGE;
    if (!nested && field->type() != FieldDescriptor::TYPE_STRING) continue;
    if (field->is_repeated()) {
      for (int i = 0; i < access.FieldSize(message, field); ++i) {
        if (nested) {
          CleanNames(*access.MutableRepeatedMessage(&message, field, i));
        } else if (const auto name =
                       access.GetRepeatedString(message, field, i);
                   !IsPlain(name)) {
          access.SetRepeatedString(&message, field, i, CleanName(name));
        }
      }
    } else if (nested) {
      CleanNames(*access.MutableMessage(&message, field));
    } else if (const auto name = access.GetString(message, field);
               !IsPlain(name)) {
      access.SetString(&message, field, CleanName(name));
    }
  }
}

void AddDistinctNames(const std::vector<std::string>& names,
                      v1::Layout& layout) {
  std::set<std::string> taken = {""};
  for (const std::string& raw : names) {
    std::string name = CleanName(raw);
    for (int n = layout.names_size(); !taken.insert(name).second; ++n)
      name = CleanName(absl::StrCat(n, ":", raw));
    layout.add_names(std::move(name));
  }
}

}  // namespace rdmascope
