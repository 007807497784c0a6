// Hooks over HTTPS, with a private authority and a bearer token.

#include <httplib.h>

#include <mutex>
#include <thread>

#include "common/tls/ssl_server.h"
#include "tests/e2e/security/secured_fleet.h"

namespace rdmascope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class SecuredHooksTest : public SecuredFleet {
 protected:
  SecuredHooksTest() {
    setenv("no_proxy", "*", 1);
    receiver_.Post(".*", [this](const auto& request, auto& response) {
      const std::lock_guard lock(mutex_);
      headers_.push_back(request.get_header_value("Authorization"));
      // As a careless proxy might.
      if (absl::StartsWith(request.path, "/echo")) response.status = 400;
      response.set_content("you sent " + headers_.back(), "text/plain");
    });
    port_ = receiver_.bind_to_any_port("127.0.0.1");
    thread_ = std::thread([this] { receiver_.listen_after_bind(); });
    Eventually([&] { return receiver_.is_running(); });
  }

  ~SecuredHooksTest() override {
    receiver_.stop();
    thread_.join();
  }

  std::string Url(const std::string& user = "") const {
    return absl::StrCat("https://", user, "127.0.0.1:", port_);
  }

  // All that the aggregator prints for a config of this one hook.
  std::string Run(const std::string& flag, const std::string& hook) {
    dir_.Write("config.yaml", "hooks: [{name: h, " + hook + "}]");
    Subprocess aggregator(Words{ProgramPath("rdmascope-aggregator"), flag} +
                          ConfigFlag());
    aggregator.Wait();
    std::string said = aggregator.out() + aggregator.err();
    EXPECT_THAT(said, Not(HasSubstr("s3cret")));
    return said;
  }

  Words TakeHeaders() {
    const std::lock_guard lock(mutex_);
    return std::exchange(headers_, {});
  }

  const std::string token_ = dir_.Write("hook.token", "s3cret-one\n");
  const std::string trusting_ = ", ca_file: " + ca_.ca_file();
  const std::shared_ptr<TlsFiles> files_ =
      TlsFiles::Open({"", server_.files.cert, server_.files.key},
                     TlsFiles::kServer)
          .value();
  httplib::SSLServer receiver_{[this](SSL_CTX& context) {
    ServeTls(context, *files_);
    return true;
  }};
  int port_ = 0;
  std::mutex mutex_;
  Words headers_;
  std::thread thread_;
};

TEST_F(SecuredHooksTest, ATokenGoesOnlyToATrustedReceiver) {
  const TestCa other;
  for (const std::string type : {"alertmanager", "webhook, secret: s3cret"}) {
    const std::string hook = absl::StrCat("type: ", type, ", url: '", Url(),
                                          "', token_file: hook.token");
    for (const std::string& trust :
         {std::string(), ", ca_file: " + other.ca_file()}) {
      EXPECT_THAT(Run("--test_alert", hook + trust), HasSubstr("certificate"));
    }
    EXPECT_THAT(TakeHeaders(), IsEmpty());
    EXPECT_THAT(Run("--test_alert", hook + trusting_), HasSubstr("accepted"));
    EXPECT_THAT(TakeHeaders(), ElementsAre("Bearer s3cret-one"));
  }
}

TEST_F(SecuredHooksTest, ATokenRotatesAndNoAnswerShowsIt) {
  dir_.Write("config.yaml",
             absl::StrCat("hooks: [{name: a, type: alertmanager, url: '", Url(),
                          "/echo', token_file: hook.token", trusting_,
                          "}, {name: b, type: alertmanager, url: '",
                          Url("u:s3cret@"), "/echo'", trusting_, "}]"));
  RunningAggregator aggregator(ConfigFlag());
  dir_.Write("hook.token", "s3cret-two");
  std::string seen = Ask(aggregator, {"-plaintext"}, "SendTestAlert");
  EXPECT_THAT(seen, HasSubstr("HTTP 400"));
  EXPECT_THAT(TakeHeaders(), testing::UnorderedElementsAre(
                                 "Bearer s3cret-two", "Basic dTpzM2NyZXQ="));
  seen += Ask(aggregator, {"-plaintext"}, "GetStatus");
  EXPECT_THAT(seen + aggregator.process().err(),
              Not(testing::ContainsRegex("s3cret|dTpzM2NyZXQ")));
}

TEST_F(SecuredHooksTest, MistakesAreFoundBeforeAnythingIsSent) {
  const auto check = [&](const std::string& url, const std::string& rest) {
    return Run("--check_config",
               absl::StrCat("type: alertmanager, url: '", url, "', ", rest));
  };
  const std::string token = "token_file: hook.token";
  EXPECT_THAT(check("http://a.invalid", token), HasSubstr("in the clear"));
  EXPECT_THAT(check("http://a.invalid", token + ", insecure: true"),
              HasSubstr("hook h at"));
  EXPECT_THAT(check("http://127.0.0.1:1", token), HasSubstr("hook h at"));
  EXPECT_THAT(check(Url("u:s3cret@"), token), HasSubstr("not both"));
  EXPECT_THAT(check(Url(), "token_file: s3cret"), HasSubstr("No such file"));
  EXPECT_THAT(check(Url(), "ca_file: hook.token"), HasSubstr("no certificate"));
  EXPECT_THAT(check(Url(), "secret:s3cret"), HasSubstr("unknown key"));

  // A space after the comma makes an argument of the second URL.
  Subprocess stray({ProgramPath("rdmascope-aggregator"),
                    "--alertmanager=" + Url() + ",", Url("u:s3cret@")});
  EXPECT_EQ(stray.Wait(), 2);
  EXPECT_THAT(stray.err(), Not(HasSubstr("s3cret")));
}

}  // namespace
}  // namespace rdmascope
