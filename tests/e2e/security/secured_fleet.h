// The real programs under TLS, and grpcurl as their client.

#ifndef RDMASCOPE_TESTS_E2E_SECURITY_SECURED_FLEET_H_
#define RDMASCOPE_TESTS_E2E_SECURITY_SECURED_FLEET_H_

#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "tests/support/environment.h"
#include "tests/support/running_aggregator.h"
#include "tests/support/test_ca.h"

namespace rdmascope {

using Words = std::vector<std::string>;

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Waits until `process` has logged `text` so many times.
inline testing::AssertionResult Logs(Subprocess& process,
                                     const std::string& text,
                                     size_t times = 1) {
  const auto has = [&] {
    return Words(absl::StrSplit(process.err(), text)).size() > times;
  };
  Eventually([&] { return has() || !process.Running(); });
  return testing::AssertionResult(has()) << process.err();
}

class SecuredFleet : public testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_OR_SKIP(IsOnPath("grpcurl"), "grpcurl");
    dir_.Write("sys/class/infiniband/nic0/ports/1/state", "4: ACTIVE\n");
    Configure("");
  }

  // With the admin's token and the join token, unless `tokens` are given.
  void Configure(const std::string& access, std::string tokens = "") {
    if (tokens.empty()) tokens = admin_.entry + "," + join_.entry;
    dir_.Write("config.yaml",
               absl::StrCat("access: {tokens: [", tokens, "], ", access, "}"));
  }

  Words ConfigFlag() const { return {"--config=" + dir_.Path("config.yaml")}; }

  // Its state is in the folder `state`, or else in a new one.
  std::unique_ptr<Subprocess> Agent(const std::string& aggregators,
                                    const std::string& host, const Words& flags,
                                    std::string state = "") {
    if (state.empty()) state = absl::StrCat("state", ++agents_);
    return std::make_unique<Subprocess>(
        Words{ProgramPath("rdmascope-agent"), "--aggregator=" + aggregators,
              "--host=" + host, "--interval=200ms", "--flush_timeout=0",
              "--sysfs_root=" + dir_.Path("sys"),
              "--state_dir=" + dir_.Path(state)} +
        flags);
  }

  // What grpcurl needs to be someone.
  Words As(const TestToken& token) const {
    return {"-cacert", ca_.ca_file(), "-H",
            "authorization: Bearer " + token.secret};
  }
  static Words As(const TlsOptions& files) {
    return {"-cacert", files.ca, "-cert", files.cert, "-key", files.key};
  }

  // `method` is FleetService's, unless it has a "/".
  static Words Grpcurl(const RunningAggregator& aggregator, const Words& who,
                       const std::string& method,
                       const std::string& request = "{}") {
    return Words{"grpcurl", "-connect-timeout", "100", "-d", request} + who +
           Words{aggregator.address(),
                 absl::StrContains(method, '/')
                     ? method
                     : "rdmascope.v1.FleetService/" + method};
  }

  // The answer, or the error.
  static std::string Ask(const RunningAggregator& aggregator, const Words& who,
                         const std::string& method,
                         const std::string& request = "{}") {
    Subprocess grpcurl(Grpcurl(aggregator, who, method, request));
    grpcurl.Wait();
    return grpcurl.out() + grpcurl.err();
  }

  bool Lists(const RunningAggregator& aggregator, const std::string& host) {
    return absl::StrContains(Ask(aggregator, As(admin_), "ListHosts"),
                             "\"id\": \"" + host + "\"");
  }

  // That `text` has no line of a key, and no token.
  void ExpectNoSecret(const std::string& text, const Words& keys) const {
    Words secrets = {admin_.secret, join_.secret, "PRIVATE KEY"};
    for (const std::string& key : keys) {
      ASSERT_THAT(key, testing::HasSubstr("PRIVATE KEY"));
      secrets = secrets + Words(absl::StrSplit(key, '\n', absl::SkipEmpty()));
    }
    for (const std::string& secret : secrets) {
      EXPECT_THAT(text, testing::Not(testing::HasSubstr(secret)));
    }
  }

  TempDir dir_;
  TestCa ca_;
  const TestIdentity server_ = ca_.Server();
  const TestToken admin_ = ca_.Token("admin", "kim");
  const TestToken join_ = ca_.Token("join", "nodes");
  int agents_ = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_E2E_SECURITY_SECURED_FLEET_H_
