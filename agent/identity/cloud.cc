#include "agent/identity/cloud.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/small_file.h"
#include "common/text.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

using Json = google::protobuf::Value;

struct DmiSignature {
  const char* cloud;  // As cloud-init names it.
  const char* file;
  const char* content;
};

constexpr DmiSignature kDmiSignatures[] = {
    {"aws", "sys_vendor", "Amazon EC2"},
    {"azure", "chassis_asset_tag", "7783-7084-3265-9085-8269-3286-77"},
    {"gce", "product_name", "Google Compute Engine"},
    {"oracle", "chassis_asset_tag", "OracleCloud.com"},
    {"aliyun", "product_name", "Alibaba Cloud ECS"},
};

// cloud-init's names for no cloud. Their instance ids are often a constant.
constexpr absl::string_view kNotClouds[] = {"", "unknown", "none", "nocloud"};

// The text at a path such as "v1.region", or empty. Keys are taken without
// '-' and '_', as their spelling differs between releases.
std::string TextAt(const Json& root, absl::string_view path) {
  const Json* node = &root;
  for (const absl::string_view wanted : absl::StrSplit(path, '.')) {
    const Json* child = nullptr;
    for (const auto& [key, value] : node->struct_value().fields()) {
      if (absl::StrReplaceAll(key, {{"-", ""}, {"_", ""}}) == wanted)
        child = &value;
    }
    if (child == nullptr) return "";
    node = child;
  }
  return node->string_value();
}

void FillIn(std::string& field, const std::string& value) {
  if (field.empty()) field = value;
}

CloudInstance FromCloudInit(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadSmallFile(path);
  if (absl::IsNotFound(text.status())) return {};
  Json json;
  if (!text.ok() ||
      !google::protobuf::util::JsonStringToMessage(*text, &json).ok()) {
    spdlog::warn("ignoring cloud-init's data: {}",
                 text.ok() ? path + ": not valid JSON"
                           : CleanName(text.status().message()));
    return {};
  }
  CloudInstance instance = {.cloud = TextAt(json, "v1.cloudname")};
  if (std::ranges::count(kNotClouds, instance.cloud) > 0) return {};
  instance.id = TextAt(json, "v1.instanceid");
  instance.region = TextAt(json, "v1.region");
  // On Azure, cloud-init gives the fault domain as the zone.
  instance.zone =
      TextAt(json, instance.cloud == "azure" ? "ds.metadata.imds.compute.zone"
                                             : "v1.availabilityzone");
  for (const char* type_path :
       {"ds.metadata.instancetype",
        "ds.dynamic.instanceidentity.document.instanceType",
        "ds.metadata.imds.compute.vmSize"}) {
    FillIn(instance.type, TextAt(json, type_path));
  }
  return instance;
}

}  // namespace

CloudInstance ReadCloudInstance(const std::string& instance_data_path,
                                const std::string& dmi_dir) {
  const auto dmi = [&](const char* file) {
    return ReadTrimmedOrEmpty(dmi_dir + "/" + file);
  };
  CloudInstance instance = FromCloudInit(instance_data_path);
  for (const DmiSignature& signature : kDmiSignatures) {
    if (dmi(signature.file) == signature.content)
      FillIn(instance.cloud, signature.cloud);
  }
  if (instance.cloud == "aws") {
    // Only Nitro instances have these.
    if (const std::string tag = dmi("board_asset_tag");
        absl::StartsWith(tag, "i-")) {
      FillIn(instance.id, tag);
      FillIn(instance.type, dmi("product_name"));
    }
  } else if (instance.cloud == "azure") {
    FillIn(instance.id, dmi("product_uuid"));
    absl::AsciiStrToLower(&instance.id);
  }
  return instance;
}

}  // namespace rdmascope
