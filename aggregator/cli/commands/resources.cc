// resources: who holds verbs objects.

#include "aggregator/cli/commands/resources.h"

#include "aggregator/cli/commands/group_columns.h"
#include "aggregator/cli/commands/registry.h"
#include "common/resource_types.h"

namespace rdmascope::cli {
namespace {

absl::StatusOr<Answer> Resources(Context& context) {
  auto request = context.scope.As<v1::ListResourceUsageRequest>();
  std::vector<std::string> by = context.arguments.List("by");
  if (by.empty()) by = {"tenant"};
  request.mutable_group_by()->Add(by.begin(), by.end());
  request.set_order_by(context.arguments.Text("sort"));
  ASSIGN_OR_RETURN(
      const auto response,
      context.aggregators.Ask<v1::ListResourceUsageResponse>(request));
  Answer answer = AnswerWith(response);
  answer.csv = UsageTable(response, by);
  answer.Show(answer.csv);
  if (response.usage().empty()) {
    SayNothingFound("Nobody holds verbs objects", response.coverage(), answer);
  }
  AddCoverage(response.coverage(), answer);
  return answer;
}

}  // namespace

Table UsageTable(const v1::ListResourceUsageResponse& response,
                 const std::vector<std::string>& by) {
  const GroupColumns group(by);
  std::vector<Column> columns;
  for (const ResourceType& type : ResourceTypes()) {
    columns.push_back(
        {absl::AsciiStrToUpper(type.name), std::string(type.name)});
  }
  Table table = group.With(Joined(
      columns, {{"", "ah_method"}, {"", "incomplete"}, {"SIM", "simulated"}}));
  for (const v1::ResourceUsage& usage : response.usage()) {
    const v1::ResourceCounts& counts = usage.counts();
    std::vector<Cell> cells;
    for (const ResourceType& type : ResourceTypes()) {
      const std::string name(type.name);
      const std::optional<uint64_t> count = type.In(counts);
      Cell& cell =
          cells.emplace_back(Whole(count, name == "mr_bytes" ? "bytes" : ""));
      if (!count) {
        // Only EFA has slots.
        if (name == "ah_slots") cell.text.clear();
      } else if (std::ranges::count(usage.incomplete_types(), name) > 0) {
        cell.text.insert(0, "≥");
      } else if (name == "ah" && counts.ah_method() != v1::AH_METHOD_EXACT) {
        cell.text.insert(0, "~");
      }
    }
    Group members = usage.group();
    if (usage.has_process()) {
      members["process"] = absl::StrCat(usage.process().command(), "[",
                                        usage.process().pid(), "]");
    }
    table.rows.push_back(group.Row(
        members,
        Joined(cells,
               {counts.has_ah()
                    ? Word(v1::AhMethod_Name(counts.ah_method()), "AH_METHOD_")
                    : "",
                Names(usage.incomplete_types()), Yes(usage.simulated())})));
  }
  return table;
}

Command ResourcesCommand() {
  return {
      {"resources",
       "",
       "Who holds AHs, QPs, MRs and other verbs objects.",
       "A count after \"~\" is estimated, and one after \"≥\" leaves out a "
       "device that could not be counted.",
       Flags{{"by", "GROUPS",
              "Sum by these, of tenant (the default), job, process, host, "
              "device, driver, label:KEY and fleet"},
             {"sort", "TYPE", "The most of this type first. Default: ah"}} +
           WindowFlags("5m") + FilterFlags() + RepeatFlags(),
       {"resources", "resources --tenant vision --by host,process --sort qp"}},
      Resources};
}

}  // namespace rdmascope::cli
