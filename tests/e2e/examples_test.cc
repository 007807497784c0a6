// Runs every grpcurl command in the README and docs/, as written, with the real
// grpcurl and nothing but reflection, and every curl command on the HTTP API.

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"
#include "tests/support/http_url.h"
#include "tests/support/running_aggregator.h"

namespace rdmascope {
namespace {

std::vector<std::string> Examples(const std::string& page) {
  const std::string text =
      absl::StrReplaceAll(FileContent(page), {{"\\\n", ""}});
  std::vector<std::string> commands;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (absl::StartsWith(line, "grpcurl ") ||
        (absl::StartsWith(line, "curl ") &&
         absl::StrContains(line, ":7411/api/v1/"))) {
      commands.emplace_back(line);
    }
  }
  return commands;
}

// Whether it has a list with something in it, or is no answer about history.
bool FoundSomething(const google::protobuf::Struct& answer) {
  return !answer.fields().contains("coverage") ||
         std::any_of(
             answer.fields().begin(), answer.fields().end(),
             [](const auto& field) { return field.second.has_list_value(); });
}

TEST(ExamplesTest, EveryQueryInTheDocsFindsSomething) {
  REQUIRE_OR_SKIP(IsOnPath("grpcurl"), "grpcurl");
  REQUIRE_OR_SKIP(IsOnPath("curl"), "curl");
  std::vector<std::string> commands = Examples(SourcePath("README.md"));
  ASSERT_GE(commands.size(), 4);
  for (const auto& page :
       std::filesystem::directory_iterator(SourcePath("docs"))) {
    for (const std::string& command : Examples(page.path()))
      commands.push_back(command);
  }
  ASSERT_THAT(commands, testing::Contains(testing::StartsWith("curl ")));

  const TempDir backups;
  RunningAggregator aggregator({"--backup_dir=" + backups.path()});
  Subprocess sim({ProgramPath("rdmascope-sim"),
                  "--aggregator=" + aggregator.address(), "--history=2h"});
  ASSERT_EQ(sim.Wait(), 0) << sim.err();

  // Incidents open at the next evaluation.
  ASSERT_TRUE(Eventually([&] {
    Subprocess list({"grpcurl", "-plaintext", aggregator.address(),
                     "rdmascope.v1.FleetService/ListIncidents"});
    return list.Wait() == 0 && absl::StrContains(list.out(), "\"incidents\"");
  }));

  for (const std::string& command : commands) {
    SCOPED_TRACE(command);
    std::string ours = command;
    ASSERT_EQ(absl::StrReplaceAll(
                  {{" 127.0.0.1:7410 ", " " + aggregator.address() + " "},
                   {"http://127.0.0.1:7411", HttpUrlOf(aggregator)}},
                  &ours),
              1);
    Subprocess client({"env", "no_proxy=*", "sh", "-c", ours});
    EXPECT_EQ(client.Wait(), 0) << client.err();
    google::protobuf::Struct answer;
    ASSERT_TRUE(
        google::protobuf::util::JsonStringToMessage(client.out(), &answer)
            .ok());
    EXPECT_FALSE(answer.fields().empty());
    EXPECT_FALSE(answer.fields().contains("error")) << client.out();
    EXPECT_TRUE(FoundSomething(answer)) << client.out();
  }
}

}  // namespace
}  // namespace rdmascope
