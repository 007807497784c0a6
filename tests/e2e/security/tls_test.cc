// Each refusal, and rotation.

#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "tests/e2e/security/secured_fleet.h"
#include "tests/support/http_url.h"
#include "tests/support/page.h"

namespace rdmascope {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

// Files as the kubelet mounts a Secret: links through one link that it swaps.
class MountedSecret {
 public:
  MountedSecret(const std::string& ca, const KeyPair& pair) {
    Update(ca, pair);
    for (const std::string name : {"ca.crt", "tls.crt", "tls.key"}) {
      fs::create_symlink("..data/" + name, dir_.Path(name));
    }
  }

  void Update(const std::string& ca, const KeyPair& pair) {
    const std::string version = absl::StrCat("..", ++versions_);
    dir_.Write(version + "/ca.crt", ca);
    dir_.Write(version + "/tls.crt", pair.chain);
    dir_.Write(version + "/tls.key", pair.key);
    fs::create_symlink(version, dir_.Path("..next"));
    fs::rename(dir_.Path("..next"), dir_.Path("..data"));
    fs::remove_all(dir_.Path(absl::StrCat("..", versions_ - 1)));
  }

  Words Flags() const {
    return TestIdentity{
        {dir_.Path("ca.crt"), dir_.Path("tls.crt"), dir_.Path("tls.key")}}
        .Flags();
  }

 private:
  TempDir dir_;
  int versions_ = 0;
};

using TlsTest = SecuredFleet;

TEST_F(TlsTest, PlaintextBeyondLoopbackIsRefusedBeforeAnySocket) {
  // Were the check to fail, the folder would still keep it from listening.
  for (const std::string flag : {"--grpc_listen", "--http_listen"}) {
    for (const char* address : {"0.0.0.0:0", "[::]:0", "a.invalid:0"}) {
      const Words command = {ProgramPath("rdmascope-aggregator"),
                             "--data_dir=/dev/null/x", flag + "=" + address};
      Subprocess refused(command);
      EXPECT_EQ(refused.Wait(), 2);
      EXPECT_THAT(refused.err(), ContainsRegex(flag + ": .*--insecure"));
      for (const Words& flags : {Words{"--insecure"}, server_.Flags()}) {
        Subprocess allowed(command + flags);
        EXPECT_TRUE(Logs(allowed, "--data_dir"));
      }
    }
  }
  // This is not a loopback address, yet could reach only our own aggregator.
  RunningAggregator own;
  const std::string address =
      "0.0.0.0" + own.address().substr(own.address().rfind(':'));
  EXPECT_TRUE(
      Logs(*Agent(address, "h", {}), "--insecure to send in the clear"));
  Subprocess sim({ProgramPath("rdmascope-sim"), "--aggregator=" + address});
  EXPECT_TRUE(Logs(sim, "--insecure to send in the clear"));
  EXPECT_EQ(sim.Wait(), 2);
}

TEST_F(TlsTest, QueriesNeedARoleButHealthAndReflectionDoNot) {
  const TestToken reader = ca_.Token("reader", "web");
  Configure("",
            absl::StrCat(admin_.entry, ",", join_.entry, ",", reader.entry));
  RunningAggregator aggregator(server_.Flags() + ConfigFlag());
  std::string seen;
  const auto ask = [&](const Words& who,
                       const std::string& method = "GetStatus") {
    std::string answer = Ask(aggregator, who, method);
    seen += answer;
    return answer;
  };
  const Words nobody = {"-cacert", ca_.ca_file()};
  EXPECT_THAT(ask(nobody, "grpc.health.v1.Health/Check"),
              HasSubstr("\"SERVING"));
  EXPECT_THAT(ask(nobody), HasSubstr("Unauthenticated"));
  EXPECT_THAT(ask(As(admin_)), HasSubstr("\"role\": \"admin\""));
  EXPECT_THAT(ask(As(reader)), HasSubstr("\"role\": \"reader\""));
  EXPECT_THAT(ask(As(ca_.Client("tenant", "vision").files)),
              HasSubstr("\"tenant\": \"vision\""));
  EXPECT_THAT(ask(As(reader), "ListEnrolments"), HasSubstr("PermissionDenied"));
  EXPECT_THAT(ask(As(ca_.Client("agent", "h").files)),
              HasSubstr("PermissionDenied"));
  EXPECT_THAT(ask(As(server_.files)), HasSubstr("not for clients"));
  EXPECT_THAT(ask(As(join_)), HasSubstr("only enrols"));
  for (const Words& who : {nobody, As(admin_)}) {
    EXPECT_THAT(ask(who, "rdmascope.v1.IngestService/Report"),
                ContainsRegex("Unauthenticated|PermissionDenied"));
  }

  Configure("", reader.entry);
  kill(aggregator.process().pid(), SIGHUP);
  ASSERT_TRUE(Logs(aggregator.process(), "reloaded"));
  EXPECT_THAT(ask(As(admin_)), HasSubstr("not in the aggregator's config"));
  EXPECT_TRUE(Logs(aggregator.process(), "calls refused"));
  ExpectNoSecret(seen + aggregator.process().err(), {server_.pem.key});
}

TEST_F(TlsTest, TheCertificateDecidesWhichHostAnAgentIs) {
  RunningAggregator aggregator(server_.Flags() + ConfigFlag());
  // From an intermediate that only the agent has.
  const absl::Time now = absl::Now();
  const absl::Time end = now + absl::Hours(1);
  const KeyPair middle =
      ca_.Issue({CertificateSpec::kAuthority, "Middle", {}, now, end}).pem;
  KeyPair pair = Issuer::Load(middle)
                     ->Issue(CertificateSpec::ForRole("agent", "a", now, end))
                     .value();
  pair.chain += middle.chain;
  const MountedSecret secret(ca_.pem().chain, pair);

  const auto impostor = Agent(aggregator.address(), "b", secret.Flags());
  const auto agent = Agent(aggregator.address(), "a", secret.Flags());
  EXPECT_TRUE(Logs(*impostor, "PERMISSION_DENIED"));
  ASSERT_TRUE(Eventually([&] { return Lists(aggregator, "a"); }))
      << agent->err();
  EXPECT_FALSE(Lists(aggregator, "b"));

  Configure("revoked: {hosts: [a]}");
  kill(aggregator.process().pid(), SIGHUP);
  EXPECT_TRUE(Logs(*agent, "is revoked"));
  ExpectNoSecret(agent->err() + impostor->err(), {pair.key});
}

TEST_F(TlsTest, AnAgentSaysWhyItCannotConnect) {
  const absl::Time now = absl::Now();
  const RunningAggregator good(server_.Flags());
  const RunningAggregator clear;
  const RunningAggregator expired(ca_.Server(-absl::Minutes(1)).Flags());
  const RunningAggregator misnamed(ca_.Issue({CertificateSpec::kServer,
                                              "x",
                                              {"DNS:x.invalid"},
                                              now,
                                              now + absl::Hours(1)})
                                       .Flags());
  TestCa other("Other");
  const Words own = ca_.Client("agent", "h").Flags();
  const Words foreign = other.Client("agent", "h").Flags();
  const Words trusting = {"--tls_ca=" + ca_.ca_file()};

  std::vector<std::pair<std::unique_ptr<Subprocess>, std::string>> cases;
  const auto expect = [&](const RunningAggregator& aggregator,
                          const Words& flags, const std::string& said) {
    cases.emplace_back(Agent(aggregator.address(), "h", flags), said);
  };
  expect(good, {}, "if it serves TLS, give --tls_ca");
  expect(good, foreign, "\"CN=Test CA\", which is not in --tls_ca");
  expect(good, foreign + trusting, "not in the aggregator's --tls_ca");
  expect(good, ca_.Client("agent", "h", -absl::Minutes(1)).Flags(),
         "UNAUTHENTICATED: the certificate \"CN=h\" expired at");
  expect(good, trusting, "--tls_cert or --join_token_file");
  expect(good, own + Words{"--tls_key=" + server_.files.key}, "not the key of");
  expect(clear, own, "does not speak TLS");
  expect(expired, own, "by this host's clock");
  expect(misnamed, own, "is not for \"127.0.0.1\", but for \"x.invalid\"");
  for (const auto& [agent, said] : cases)
    EXPECT_TRUE(Logs(*agent, said)) << said;
}

TEST_F(TlsTest, BothSidesMoveToANewAuthorityWithoutARestart) {
  MountedSecret server(ca_.pem().chain, server_.pem);
  MountedSecret client(ca_.pem().chain, ca_.Client("agent", "h").pem);
  RunningAggregator aggregator(server.Flags() + ConfigFlag());
  const auto agent = Agent(aggregator.address(), "h", client.Flags());
  ASSERT_TRUE(Logs(*agent, ": connected"));

  TestCa next("Next");
  const KeyPair pair = next.Server(absl::Minutes(10)).pem;
  server.Update(ca_.pem().chain, {pair.chain, server_.pem.key});
  ASSERT_TRUE(Logs(aggregator.process(), "what was read before stays"));
  EXPECT_THAT(Ask(aggregator, As(admin_), "GetStatus"),
              HasSubstr("not the key of"));

  server.Update(next.pem().chain, pair);
  // The open stream ends, as its certificate is no longer trusted.
  ASSERT_TRUE(Logs(*agent, "not in the aggregator's --tls_ca"));
  client.Update(next.pem().chain, next.Client("agent", "h").pem);
  EXPECT_TRUE(Logs(*agent, ": connected", 2));
  EXPECT_THAT(
      Ask(aggregator, As(next.Client("admin", "kim").files), "GetStatus"),
      AllOf(ContainsRegex("--tls_cert: the certificate .* expires at"),
            testing::Not(HasSubstr("not the key of"))));
}

TEST_F(TlsTest, HttpMovesToANewAuthorityWithoutARestart) {
  REQUIRE_OR_SKIP(IsOnPath("curl"), "curl");
  MountedSecret server(ca_.pem().chain, server_.pem);
  RunningAggregator aggregator(server.Flags());
  // Its exit code, and the answer.
  const auto curl = [&](const TestCa& trusted, const TlsOptions& own) {
    Subprocess client({"curl", "-s", "--noproxy", "*", "--cacert",
                       trusted.ca_file(), "--cert", own.cert, "--key", own.key,
                       HttpUrlOf(aggregator) + "/api/v1/GetStatus"});
    const int code = client.Wait();
    return absl::StrCat(code, " ", client.out());
  };
  const std::string admitted = R"("role":"reader")";
  const std::string untrusted = "60 ";
  TestCa next("Next");
  const TlsOptions old_client = ca_.Client("reader", "r").files;
  const TlsOptions new_client = next.Client("reader", "r").files;
  EXPECT_THAT(curl(ca_, old_client), HasSubstr(admitted));
  EXPECT_EQ(curl(next, new_client), untrusted);

  server.Update(next.pem().chain, next.Server().pem);
  EXPECT_TRUE(Eventually(
      [&] { return absl::StrContains(curl(next, new_client), admitted); }));
  EXPECT_EQ(curl(ca_, old_client), untrusted);
  EXPECT_THAT(curl(next, old_client), HasSubstr("UNAUTHENTICATED"));
}

TEST_F(TlsTest, StreamsEndWhenTheirCertificatesExpire) {
  RunningAggregator aggregator(server_.Flags());
  const absl::Duration left = absl::Seconds(5);
  const absl::Time start = absl::Now();
  MountedSecret client(ca_.pem().chain, ca_.Client("agent", "h", left).pem);
  const auto agent = Agent(aggregator.address(), "h", client.Flags());
  Subprocess watch(Grpcurl(
      aggregator, As(ca_.Client("reader", "r", left).files), "WatchIncidents"));
  EXPECT_TRUE(Logs(watch, "Unauthenticated"));
  EXPECT_THAT(watch.err(), HasSubstr("expired"));
  ASSERT_TRUE(Logs(*agent, "UNAUTHENTICATED"));
  // Certificates count whole seconds.
  EXPECT_GE(absl::Now() - start, left - absl::Seconds(1));

  const size_t before =
      Words(absl::StrSplit(agent->err(), ": connected")).size();
  client.Update(ca_.pem().chain, ca_.Client("agent", "h").pem);
  EXPECT_TRUE(Logs(*agent, ": connected", before));
}

TEST_F(TlsTest, TheScriptsFilesServeAFleet) {
  const std::string pki = dir_.Path("pki");
  const auto run = [&](const Words& arguments, int exit_code = 0) {
    Subprocess script(Words{SourcePath("deploy/ca"), pki} + arguments);
    EXPECT_EQ(script.Wait(), exit_code) << script.err();
    return script.out();
  };
  const auto files = [&](const std::string& stem) {
    return TestIdentity{{pki + "/ca.crt", absl::StrCat(pki, "/", stem, ".crt"),
                         absl::StrCat(pki, "/", stem, ".key")}};
  };
  run({"admin", "kim"}, 1);
  run({"init"});
  run({"init"}, 1);
  std::filesystem::rename(pki + "/ca.key", dir_.Path("safe"));
  run({"init"}, 1);
  std::filesystem::rename(dir_.Path("safe"), pki + "/ca.key");
  run({"server", "localhost:7410"}, 1);
  run({"server", "localhost", "127.0.0.1", "::1"});
  run({"agent", "rack 1/é"});
  run({"tenant", "vision"});
  dir_.Write("config.yaml",
             "access:\n tokens:\n " + run({"token", "reader", "o'web"}));
  for (const auto& file : fs::directory_iterator(pki)) {
    if (file.path().extension() == ".crt") continue;
    EXPECT_EQ(file.status().permissions(), fs::perms(0600)) << file.path();
  }

  RunningAggregator aggregator(files("server-localhost").Flags() +
                               ConfigFlag());
  const auto agent = Agent(aggregator.address(), "rack 1/é",
                           files("agent-rack%201%2F%C3%A9").Flags());
  Subprocess sim(
      {ProgramPath("rdmascope-sim"), "--aggregator=" + aggregator.address(),
       "--hosts=24", "--history=1m", "--leaks=0", "--storms=0",
       "--tls_ca=" + pki + "/ca.crt", "--tls_ca_key=" + pki + "/ca.key"});
  ASSERT_EQ(sim.Wait(), 0) << sim.out() << sim.err();
  ASSERT_TRUE(Logs(*agent, ": connected"));
  const std::string token(
      absl::StripAsciiWhitespace(FileContent(pki + "/reader-o%27web.token")));
  EXPECT_THAT(
      Ask(aggregator,
          {"-cacert", pki + "/ca.crt", "-H", "authorization: Bearer " + token},
          "ListHosts"),
      HasSubstr("\"hosts_asked\": 25"));
  EXPECT_THAT(Ask(aggregator, As(files("tenant-vision").files), "GetStatus"),
              HasSubstr("\"tenant\": \"vision\""));
}

TEST_F(TlsTest, TheManualsQueryWithATokenIsAnswered) {
  dir_.Write("pki/ca.crt", FileContent(ca_.ca_file()));
  dir_.Write("pki/admin-ops.token", admin_.secret + "\n");
  RunningAggregator aggregator(server_.Flags() + ConfigFlag());
  const std::string command =
      absl::StrReplaceAll(BlockWith("security.md", "grpcurl"),
                          {{"rdmascope.internal:7410", aggregator.address()}});
  ASSERT_THAT(command, HasSubstr(aggregator.address()));
  Subprocess shell({"env", "--chdir=" + dir_.path(), "sh", "-c", command});
  EXPECT_EQ(shell.Wait(), 0) << shell.err();
  EXPECT_THAT(shell.out(), HasSubstr("\"coverage\""));
}

}  // namespace
}  // namespace rdmascope
