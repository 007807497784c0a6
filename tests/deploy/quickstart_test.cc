#include <csignal>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "tests/support/environment.h"
#include "tests/support/subprocess.h"

namespace rdmascope {
namespace {

using testing::HasSubstr;

// Runs each grpcurl command in `text`. Returns the answers by method.
std::map<std::string, std::string> PasteCommands(const std::string& text) {
  std::map<std::string, std::string> answers;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (!absl::StrContains(line, "grpcurl -plaintext")) continue;
    Subprocess shell({"bash", "-c", std::string(line)});
    EXPECT_EQ(shell.Wait(), 0) << line << "\n" << shell.err();
    answers[std::string(line.substr(line.rfind('/') + 1))] = shell.out();
  }
  return answers;
}

// The processes whose command lines mention `text`.
std::vector<std::string> ProcessesMentioning(const std::string& text) {
  std::vector<std::string> commands;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    std::string command = FileContent(entry.path() / "cmdline");
    if (absl::StrContains(command, text))
      commands.push_back(std::move(command));
  }
  return commands;
}

TEST(QuickstartTest, PrintsCommandsThatWorkAndLeavesNothingBehind) {
  REQUIRE_OR_SKIP(IsOnPath("grpcurl"), "grpcurl");
  const TempDir temporary;
  // A background job inherits an ignored SIGINT, which a script cannot trap.
  Subprocess quickstart(
      {"env", "--default-signal=INT", "TMPDIR=" + temporary.path(),
       SourcePath("deploy/quickstart"), "--grpc_listen=127.0.0.1:0"});
  Eventually(
      [&] {
        return absl::StrContains(quickstart.out(), "Press Ctrl-C") ||
               !quickstart.Running();
      },
      absl::Minutes(5));
  EXPECT_THAT(quickstart.out(), HasSubstr("Press Ctrl-C")) << quickstart.err();
  EXPECT_THAT(ProcessesMentioning(temporary.path()), testing::SizeIs(2))
      << "the aggregator and the agent";

  auto answers = PasteCommands(quickstart.out());
  EXPECT_THAT(answers["ListHosts"], HasSubstr("HOST_STATE_ACTIVE"));
  if (absl::StrContains(quickstart.out(), "no RDMA device")) {
    EXPECT_THAT(answers["ListIncidents"], HasSubstr(R"("kind": "cnp_storm")"));
    EXPECT_THAT(answers["FindLeaks"], HasSubstr("\"leaks\""));
    EXPECT_THAT(answers["FindCnpStorms"], HasSubstr("\"storms\""));
    for (const auto& [method, answer] : answers) {
      EXPECT_THAT(answer, HasSubstr("\"simulated\": true")) << method;
    }
  } else {
    EXPECT_FALSE(std::filesystem::is_empty("/sys/class/infiniband"));
  }

  EXPECT_EQ(quickstart.Stop(SIGINT), 0) << quickstart.err();
  EXPECT_THAT(ProcessesMentioning(temporary.path()), testing::IsEmpty());
  EXPECT_TRUE(std::filesystem::is_empty(temporary.path()));
}

}  // namespace
}  // namespace rdmascope
