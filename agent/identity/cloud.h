#ifndef RDMASCOPE_AGENT_IDENTITY_CLOUD_H_
#define RDMASCOPE_AGENT_IDENTITY_CLOUD_H_

#include <string>

namespace rdmascope {

// What is not known is empty.
struct CloudInstance {
  std::string cloud;
  std::string id;
  std::string type;
  std::string region;
  std::string zone;
};

// From cloud-init's instance-data.json and, for what that lacks, from the DMI
// folder in sysfs. Either may be missing.
CloudInstance ReadCloudInstance(const std::string& instance_data_path,
                                const std::string& dmi_dir);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_IDENTITY_CLOUD_H_
