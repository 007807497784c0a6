#include <csignal>
#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "tests/support/environment.h"
#include "tests/support/subprocess.h"

namespace rdmascope {
namespace {

using testing::HasSubstr;

// Runs each command in `text`, after its "export". Returns the answers by
// rdmascope's first argument, or as "grpcurl".
std::map<std::string, std::string> PasteCommands(const std::string& text) {
  std::map<std::string, std::string> answers;
  std::string exports;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (absl::StartsWith(line, "  export ")) exports = std::string(line);
    const bool ours = absl::StartsWith(line, "  rdmascope ");
    if (!ours && !absl::StrContains(line, "grpcurl -plaintext")) continue;
    if (!absl::StrContains(exports, "RDMASCOPE_AGGREGATOR=")) {
      ADD_FAILURE() << "no aggregator is named for " << line;
      continue;
    }
    Subprocess shell({"bash", "-c", exports + "\n" + std::string(line)});
    EXPECT_EQ(shell.Wait(), 0) << line << "\n" << shell.err();
    const std::vector<std::string> words =
        absl::StrSplit(line, ' ', absl::SkipEmpty());
    answers[ours ? words[1] : "grpcurl"] = shell.out();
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
       SourcePath("deploy/quickstart"), "--grpc_listen=127.0.0.1:0",
       "--http_listen=127.0.0.1:0"});
  Eventually(
      [&] {
        return absl::StrContains(quickstart.out(), "Press Ctrl-C") ||
               !quickstart.Running();
      },
      absl::Minutes(5));
  EXPECT_THAT(quickstart.out(), HasSubstr("Press Ctrl-C")) << quickstart.err();
  EXPECT_THAT(ProcessesMentioning(temporary.path()), testing::SizeIs(2))
      << "the aggregator and the agent";

  const std::pair<std::string, std::string> told =
      absl::StrSplit(quickstart.out(), "The dashboard is at ");
  const std::string url = told.second.substr(0, told.second.find('\n'));
  Subprocess curl({"curl", "-sSf", "--noproxy", "*", url});
  EXPECT_EQ(curl.Wait(), 0) << curl.err();
  EXPECT_THAT(curl.out(), HasSubstr("<title>rdmascope</title>"));

  auto answers = PasteCommands(quickstart.out());
  EXPECT_THAT(answers["hosts"], HasSubstr(" active "));
  EXPECT_THAT(answers["--help"], HasSubstr("Usage: "));
  if (absl::StrContains(quickstart.out(), "no RDMA device")) {
    EXPECT_THAT(answers["status"], HasSubstr(" cnp_storm "));
    EXPECT_THAT(answers["leaks"], HasSubstr(" leaks AHs "));
    EXPECT_THAT(answers["storms"], HasSubstr("congested receiver"));
    EXPECT_THAT(answers["grpcurl"], HasSubstr("\"leaks\""));
    answers.erase("--help");
    for (const auto& [command, answer] : answers) {
      EXPECT_THAT(answer, HasSubstr("[simulated]")) << command;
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
