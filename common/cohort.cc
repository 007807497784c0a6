#include "common/cohort.h"

#include "absl/strings/str_cat.h"

namespace rdmascope {
namespace {

absl::string_view LinkLayerOf(const v1::Device& device) {
  if (device.ports().empty()) return {};
  return device.ports(0).link_layer();
}

}  // namespace

bool SameModel(const v1::Device& a, const v1::Device& b) {
  return a.driver() == b.driver() && a.board_id() == b.board_id() &&
         LinkLayerOf(a) == LinkLayerOf(b);
}

std::string Cohort(const v1::Host& host, const v1::Device& device) {
  const auto type = host.labels().find("instance_type");
  return absl::StrCat(device.driver(), "\n", device.board_id(), "\n",
                      LinkLayerOf(device), "\n",
                      type == host.labels().end() ? "" : type->second.c_str());
}

}  // namespace rdmascope
