#include "agent/once/render.h"

#include <utility>
#include <vector>

#include "agent/once/report.h"
#include "common/text.h"
#include "google/protobuf/util/json_util.h"

namespace rdmascope {

std::string RenderJson(const v1::Host& host, const Snapshot& snapshot) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.preserve_proto_field_names = true;
  std::string json;
  // Only a time outside the years 1 to 9999 can fail.
  google::protobuf::util::MessageToJsonString(MakeReport(host, snapshot), &json,
                                              options);
  return json;
}

absl::StatusOr<Renderer> FindRenderer(absl::string_view format) {
  constexpr std::pair<absl::string_view, Renderer> kFormats[] = {
      {"table", RenderTable},
      {"json", RenderJson},
      {"prometheus", RenderPrometheus}};
  std::vector<absl::string_view> names;
  for (const auto& [name, renderer] : kFormats) {
    if (name == format) return renderer;
    names.push_back(name);
  }
  return absl::InvalidArgumentError(UnknownChoice("--format", format, names));
}

}  // namespace rdmascope
