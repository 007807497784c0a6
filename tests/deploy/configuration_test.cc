// The manual and the packaged config, against the real programs.

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "tests/support/page.h"
#include "tests/support/subprocess.h"

namespace rdmascope {
namespace {

using ::testing::HasSubstr;

TEST(Configuration, TheExamplesAndThePackagedFilesAreAccepted) {
  const TempDir dir;
  for (const std::string daemon : {"agent", "aggregator"}) {
    const std::string name = daemon + ".yaml";
    for (const std::string& file :
         {dir.Write(name, BlockWith("configuration.md", "# " + name)),
          SourcePath("deploy/etc/" + name)}) {
      Subprocess check({ProgramPath("rdmascope-" + daemon), "--check_config",
                        "--config=" + file});
      EXPECT_EQ(check.Wait(), 0) << check.err();
    }
  }
}

TEST(Configuration, TheOtherPagesExamplesAreAccepted) {
  const TempDir dir;
  for (const std::string name : {"vision", "join", "mimir"}) {
    dir.Write(name + ".token", name + std::string(40, 'x'));
  }
  for (const auto& [program, page, key] :
       {std::tuple("rdmascope-aggregator", "security.md", "certificates:"),
        std::tuple("rdmascope-aggregator", "prometheus.md", "remote_write:"),
        std::tuple("rdmascope-agent", "tenants.md", "tenant_rules:")}) {
    Subprocess check(
        {ProgramPath(program), "--check_config",
         "--config=" + dir.Write("config.yaml", BlockWith(page, key))});
    EXPECT_EQ(check.Wait(), 0) << page << ": " << check.err();
  }
}

TEST(Configuration, ACheckFindsWhatWouldStopAStart) {
  const TempDir dir;
  const std::string empty = "--config=" + dir.Write("cut.yaml", "");
  for (const auto& [program, flag, cause] :
       {std::tuple("rdmascope-aggregator", "--retention=banana", "--retention"),
        std::tuple("rdmascope-aggregator", "--grpc_listen=0.0.0.0:7410",
                   "--insecure"),
        std::tuple("rdmascope-agent", empty.c_str(), "the file is empty")}) {
    Subprocess check({ProgramPath(program), "--check_config", flag});
    EXPECT_NE(check.Wait(), 0) << flag;
    EXPECT_THAT(check.err(), HasSubstr(cause));
  }
}

TEST(Configuration, TheManualHasEveryFlag) {
  for (const auto& [program, page] :
       {std::pair("rdmascope-agent", "docs/agent.md"),
        std::pair("rdmascope-aggregator", "docs/configuration.md")}) {
    const std::string text = FileContent(SourcePath(page));
    Subprocess help({ProgramPath(program), "--help"});
    ASSERT_EQ(help.Wait(), 0);
    const std::string listing = help.out();
    int flags = 0;
    for (const absl::string_view line : absl::StrSplit(listing, '\n')) {
      if (!absl::StartsWith(line, "  --")) continue;
      const absl::string_view flag = line.substr(2, line.find('=') - 2);
      ++flags;
      EXPECT_TRUE(absl::StrContains(text, absl::StrCat("`", flag, "`")))
          << page << " lacks " << flag;
    }
    EXPECT_GT(flags, 10);
  }
}

TEST(Configuration, TheManualHasEveryKey) {
  const TempDir dir;
  const std::string page = FileContent(SourcePath("docs/configuration.md"));
  for (const char* program : {"rdmascope-agent", "rdmascope-aggregator"}) {
    Subprocess check({ProgramPath(program), "--check_config",
                      "--config=" + dir.Write("config.yaml", "zzz: 1")});
    ASSERT_EQ(check.Wait(), 2);
    const std::vector<std::string> parts =
        absl::StrSplit(check.err(), "valid: ");
    ASSERT_EQ(parts.size(), 2) << check.err();
    for (const absl::string_view key :
         absl::StrSplit(parts[1], absl::ByAnyChar(", \n"), absl::SkipEmpty())) {
      EXPECT_THAT(page, HasSubstr(absl::StrCat("`", key, "`")));
    }
  }
}

}  // namespace
}  // namespace rdmascope
