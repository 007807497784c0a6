#ifndef RDMASCOPE_AGGREGATOR_CLI_COMMANDS_GROUP_COLUMNS_H_
#define RDMASCOPE_AGGREGATOR_CLI_COMMANDS_GROUP_COLUMNS_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "aggregator/cli/output/cells.h"

namespace rdmascope::cli {

using Group = google::protobuf::Map<std::string, std::string>;

template <typename T>
std::vector<T> Joined(std::vector<T> a, const std::vector<T>& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// The columns that say what a row is about.
class GroupColumns {
 public:
  explicit GroupColumns(std::vector<std::string> by) : by_(std::move(by)) {
    if (by_.empty()) by_ = {"host", "device", "port"};
  }

  Table With(const std::vector<Column>& others) const {
    std::vector<Column> columns;
    for (const std::string& name : by_) {
      columns.push_back(
          {absl::AsciiStrToUpper(absl::StripPrefix(name, "label:")), name});
      if (name == "host") columns.push_back({"", "host_id"});
    }
    return {Joined(columns, others)};
  }

  std::vector<Cell> Row(const Group& group,
                        const std::vector<Cell>& others) const {
    std::vector<Cell> cells;
    for (const std::string& name : by_) {
      const std::string value = name == "fleet" ? "all" : Member(group, name);
      cells.emplace_back(value.empty() ? "-" : value, value);
      if (name == "host") {
        cells.emplace_back(group.contains("host_id") ? group.at("host_id")
                                                     : value);
      }
    }
    return Joined(cells, others);
  }

 private:
  std::vector<std::string> by_;
};

}  // namespace rdmascope::cli

#endif  // RDMASCOPE_AGGREGATOR_CLI_COMMANDS_GROUP_COLUMNS_H_
