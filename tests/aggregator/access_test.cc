// Who a caller is taken for, by a clock that the tests move.

#include "aggregator/access/access.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "aggregator/enrolment/enrolments.h"
#include "common/tls/loopback.h"
#include "re2/re2.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"
#include "tests/support/test_ca.h"

namespace rdmascope {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;
constexpr auto kUnauthenticated = absl::StatusCode::kUnauthenticated;
constexpr auto kDenied = absl::StatusCode::kPermissionDenied;
constexpr auto kTaken = absl::StatusCode::kAlreadyExists;
constexpr auto kExhausted = absl::StatusCode::kResourceExhausted;
constexpr absl::Duration kDay = absl::Hours(24);

TEST(LoopbackTest, ListeningElsewhereNeedsTlsOrInsecure) {
  for (const char* address : {"127.0.0.1:1", "127.9.8.7:1", "[::1]:1",
                              "[::ffff:127.0.0.1]:1", "localhost:1"}) {
    EXPECT_OK(CheckListen("--f", address, {})) << address;
  }
  for (const char* address :
       {"0.0.0.0:1", "[::]:1", ":1", "0:1", "192.0.2.1:1", "128.0.0.1:1",
        "[::ffff:192.0.2.1]:1", "::1:1", "a.example:1", "127.0.0.1.example:1",
        "localhost.example:1", "dns:///127.0.0.1:1", ""}) {
    EXPECT_THAT(CheckListen("--f", address, {}),
                IsError(kInvalid, absl::StrCat("--f: \"", address)));
    EXPECT_OK(CheckListen("--f", address, {.insecure = true}));
    EXPECT_OK(CheckListen("--f", address, {.cert = "c", .key = "k"}));
  }
}

TEST(TlsFilesTest, WrongFilesNameTheFlagAndTheCause) {
  TestCa ca;
  const TempDir dir;
  const TestIdentity good = ca.Server();
  const auto& [bundle, cert, key, insecure] = good.files;
  const TlsOptions client = ca.Client("agent", "h").files;
  const std::string half = dir.Write("half", good.pem.chain.substr(0, 300));
  const std::string locked =
      dir.Write("locked", "-----BEGIN ENCRYPTED PRIVATE KEY-----\n");
  const std::vector<std::pair<TlsOptions, std::string>> cases = {
      {{bundle, cert, ""}, "--tls_cert and --tls_key go together"},
      {{bundle, "", ""}, "--tls_ca needs --tls_cert"},
      {{dir.Path("no"), cert, key}, "--tls_ca: .*/no: No such file"},
      {{dir.Write("empty", ""), cert, key}, "--tls_ca: .*no certificate"},
      {{cert, cert, key}, "--tls_ca: .*no certificate of a certificate auth"},
      {{bundle, key, cert}, "--tls_cert: .*holds a private key"},
      {{bundle, half, key}, "--tls_cert: .*cut short"},
      {{bundle, cert, cert}, "--tls_key: .*no private key"},
      {{bundle, cert, locked}, "--tls_key: .*passphrase"},
      {{bundle, cert, client.key}, "--tls_key: .*not the key of"},
      {{bundle, cert, good.pem.key}, "^--tls_key takes the path[^-]*$"},
      {client, "--tls_cert: .*not for servers"}};
  for (const auto& [options, expected] : cases) {
    const auto status = TlsFiles::Open(options, TlsFiles::kServer).status();
    EXPECT_EQ(status.code(), kInvalid) << expected;
    EXPECT_THAT(std::string(status.message()),
                testing::ContainsRegex(expected));
  }
  EXPECT_THAT(TlsFiles::Open(good.files, TlsFiles::kClient).status(),
              IsError(kInvalid, "not for clients"));
  EXPECT_THAT(TlsFiles::Open({"", cert, key}, TlsFiles::kClient).status(),
              IsError(kInvalid, "needs --tls_ca"));
}

TEST(TlsFilesTest, NoPartOfARotationIsTakenUntilItIsWhole) {
  TestCa ca;
  const TempDir dir;
  const KeyPair old = ca.Server().pem;
  const KeyPair next = ca.Server().pem;
  const auto files = Must(
      TlsFiles::Open({dir.Write("ca", ca.pem().chain),
                      dir.Write("crt", old.chain), dir.Write("key", old.key)},
                     TlsFiles::kServer));
  absl::Time now = absl::Now();
  const auto current = [&] { return files->Current(now += absl::Seconds(1)); };

  const std::string second = TestCa().pem().chain;
  for (const size_t size :
       {size_t{3}, size_t{28}, size_t{200}, second.size() - 3}) {
    dir.Write("ca", ca.pem().chain + second.substr(0, size));
    EXPECT_EQ(current()->ca, ca.pem().chain) << size;
  }
  dir.Write("ca", second);
  dir.Write("crt", next.chain);
  EXPECT_EQ(current()->ca, second);
  EXPECT_EQ(current()->own.chain, old.chain);
  EXPECT_THAT(files->Warnings(now), ElementsAre(HasSubstr("not the key of")));
  dir.Write("key", next.key);
  EXPECT_EQ(current()->own.chain, next.chain);
  EXPECT_THAT(files->Warnings(now), IsEmpty());

  const KeyPair expired = ca.Server(-absl::Minutes(1)).pem;
  dir.Write("crt", expired.chain);
  dir.Write("key", expired.key);
  EXPECT_EQ(current()->own.chain, next.chain);
  EXPECT_THAT(files->Warnings(now + absl::Hours(20)),
              ElementsAre(HasSubstr("it expired at"), HasSubstr("expires at")));
}

// They open a tenant's memory to whoever can reach its queue pair. Netlink and
// the kernel's structures offer them, and what is never read cannot leak.
TEST(MemoryKeysTest, NoSourceReadsThemAndNoMessageHasRoomForThem) {
  const RE2 key(R"((?i)(\b|_RES_)(l_?key|r_?key|iova)s?\b)");
  ASSERT_TRUE(RE2::PartialMatch("Get(RDMA_NLDEV_ATTR_RES_RKEY)", key));
  int files = 0;
  for (const char* folder : {"agent", "proto"}) {
    for (const auto& file :
         std::filesystem::recursive_directory_iterator(SourcePath(folder))) {
      if (!file.is_regular_file()) continue;
      ++files;
      EXPECT_FALSE(RE2::PartialMatch(FileContent(file.path()), key))
          << file.path();
    }
  }
  EXPECT_GT(files, 100);
}

class AccessTest : public testing::Test {
 protected:
  AccessTest() { Restart(); }

  void Restart() {
    access_.reset();
    access_ = Start(dir_.Path("data"));
  }

  std::unique_ptr<Access> Start(const std::string& data_dir) {
    return std::make_unique<Access>(
        Must(TlsFiles::Open(server_.files, TlsFiles::kServer)),
        Must(Enrolments::Open(data_dir)), policy_, [this] { return now_; });
  }

  absl::StatusOr<AccessPolicy> Parse(const std::string& yaml) {
    return AccessPolicy::Parse(
        Must(Setting::Parse("access: {" + yaml + "}", "f.yaml"))["access"],
        dir_.path());
  }

  void Configure(const std::string& yaml) {
    access_->Configure(policy_ = Must(Parse(yaml)));
  }

  // Such as "admin kim", or why not.
  std::string Who(const Proof& proof) {
    const absl::StatusOr<Caller> caller = access_->ForQueries()(proof);
    if (!caller.ok()) {
      EXPECT_EQ(caller.status().code(), kUnauthenticated);
      return std::string(caller.status().message());
    }
    constexpr const char* kRoles[] = {"agent", "tenant", "reader", "admin",
                                      "anyone"};
    return absl::StrCat(kRoles[static_cast<int>(caller->role)], " ",
                        caller->name);
  }
  std::string Who(const TestIdentity& holder) {
    return Who(Proof{holder.pem.chain});
  }
  std::string Who(const TestToken& token) {
    return Who(Proof{"", "Bearer " + token.secret});
  }

  CertificateSpec Spec(std::vector<std::string> names,
                       CertificateSpec::Use use = CertificateSpec::kClient) {
    return {use, "some one", std::move(names), now_ - kDay, now_ + kDay};
  }

  TempDir dir_;
  TestCa ca_;
  TestIdentity server_ = ca_.Server();
  absl::Time now_ = absl::Now();
  AccessPolicy policy_;
  std::unique_ptr<Access> access_;
};

TEST_F(AccessTest, ACertificateGivesItsRoleUntilItExpires) {
  EXPECT_EQ(Who(ca_.Client("admin", "kim")), "admin kim");
  EXPECT_EQ(Who(ca_.Client("reader", "web")), "reader web");
  EXPECT_EQ(Who(ca_.Client("tenant", "vision")), "tenant vision");
  const std::string odd = "é, 100%/" + std::string(80, 'x');
  const TestIdentity agent = ca_.Client("agent", odd);
  EXPECT_EQ(Who(agent), "agent " + odd);
  const absl::Time end = Must(Certificate::Parse(agent.pem.chain)).not_after;
  EXPECT_EQ(Must(access_->ForIngest()({agent.pem.chain})).expiry, end);
  now_ = end;
  EXPECT_THAT(Who(agent), HasSubstr("expired at " + WholeSeconds(end)));
}

TEST_F(AccessTest, OtherCertificatesGetNothing) {
  const std::string admin = "URI:rdmascope://admin/kim";
  EXPECT_THAT(Who(Proof{}), HasSubstr("neither"));
  EXPECT_THAT(Who(Proof{"junk"}), HasSubstr("cannot be read"));
  EXPECT_THAT(Who(TestCa("Other").Client("admin", "kim")),
              HasSubstr("\"CN=Other\", which is not in"));
  EXPECT_THAT(Who(TestCa().Client("admin", "kim")), HasSubstr("is not in"));
  EXPECT_THAT(
      Who(Proof{Must(SelfSigned(Spec({admin}), Must(NewPrivateKey()))).chain}),
      HasSubstr("is not in"));
  EXPECT_THAT(Who(ca_.Issue(Spec({"DNS:kim"}))), HasSubstr("has no role"));
  EXPECT_THAT(Who(ca_.Client("root", "kim")), HasSubstr("has no role"));
  EXPECT_THAT(Who(ca_.Client("agent", "a\nb")), HasSubstr("line of text"));
  EXPECT_THAT(Who(ca_.Issue(Spec({admin, admin + "2"}))), HasSubstr("several"));
  EXPECT_THAT(Who(ca_.Issue(Spec({admin}, CertificateSpec::kServer))),
              HasSubstr("not for clients"));
  CertificateSpec early = Spec({admin});
  early.not_before = now_ + absl::Hours(1);
  EXPECT_THAT(Who(ca_.Issue(early)), HasSubstr("is not valid until"));
}

TEST_F(AccessTest, RulesMapAnotherIssuersNames) {
  const std::string rules =
      "{uri: 'spiffe://x/ns/([^/]+)/sa/(.+)', role: tenant, name: '$2@$1'},"
      "{dns: '(.+)\\.nodes\\.x', role: agent},"
      "{email: 'kim@x', role: admin, ca: 'CN=Other'},"
      "{email: '.+@x', role: reader, ca: 'CN=Test CA'}";
  Configure("certificates: [" + rules + "]");
  EXPECT_EQ(Who(ca_.Issue(Spec({"URI:spiffe://x/ns/a/sa/b"}))), "tenant b@a");
  EXPECT_EQ(Who(ca_.Issue(Spec({"DNS:z", "DNS:n1.nodes.x"}))), "agent n1");
  EXPECT_EQ(Who(ca_.Issue(Spec({"email:kim@x"}))), "reader kim@x");
  EXPECT_THAT(Who(ca_.Issue(Spec({"DNS:n1.nodes.x.y"}))), HasSubstr("no role"));
  const TestIdentity admin = ca_.Client("admin", "kim");
  EXPECT_THAT(Who(admin), HasSubstr("no role"));
  Configure("certificates: [default, {subject: 'CN=some (.+)', role: reader}]");
  EXPECT_EQ(Who(admin), "admin kim");
  EXPECT_EQ(Who(ca_.Issue(Spec({}))), "reader one");
}

TEST_F(AccessTest, AServersCertificateIsNoClientsThoughARuleTakesIt) {
  const auto both = [&](const std::string& name) {
    return ca_.Issue(
        Spec({"URI:spiffe://x/" + name}, CertificateSpec::kClientAndServer));
  };
  server_ = both("aggregator");
  Restart();
  Configure("certificates: [{uri: 'spiffe://x/(.+)', role: reader}]");
  EXPECT_EQ(Who(both("web")), "reader web");
  EXPECT_THAT(Who(server_), HasSubstr("no client's"));
  EXPECT_THAT(Who(both("aggregator")), HasSubstr("no client's"));
}

TEST_F(AccessTest, RevocationAndANewBundleReachKnownCertificates) {
  CertificateSpec spec = Spec({}, CertificateSpec::kAuthority);
  spec.common_name = "Intermediate";
  spec.not_after = now_ + absl::Hours(1);
  const KeyPair middle = ca_.Issue(spec).pem;
  const Proof agent{
      Must(Must(Issuer::Load(middle)).Issue(Spec({"URI:rdmascope://agent/h"})))
          .chain +
      middle.chain};
  EXPECT_LE(Must(access_->ForIngest()(agent)).expiry, spec.not_after);

  for (const std::string& pem : {agent.certificate, middle.chain}) {
    const std::string serial = Must(Certificate::Parse(pem)).serial;
    Configure("revoked: {serials: ['00:" + absl::AsciiStrToLower(serial) +
              "']}");
    EXPECT_THAT(Who(agent), HasSubstr(serial + " is revoked"));
  }
  Configure("revoked: {hosts: [h]}");
  EXPECT_EQ(Who(agent), "host \"h\" is revoked");
  Configure("");
  EXPECT_EQ(Who(agent), "agent h");

  TestCa next("Next");
  std::filesystem::rename(dir_.Write("ca", next.pem().chain), server_.files.ca);
  now_ += absl::Seconds(1);
  EXPECT_THAT(Who(agent), HasSubstr("is not in"));
  EXPECT_EQ(Who(next.Client("agent", "h")), "agent h");
}

TEST_F(AccessTest, TokensGiveTheirRoleUntilTheyExpireOrGo) {
  const TestToken admin = ca_.Token("admin", "kim");
  const TestToken join = ca_.Token("join", "nodes");
  const TestToken brief =
      ca_.Token("tenant", "t", "expires: " + WholeSeconds(now_ + kDay));
  dir_.Write("web.token", "0123456789abcdef\r\n");
  Configure(absl::StrCat("tokens: [", admin.entry, ",", join.entry, ",",
                         brief.entry,
                         ", {role: reader, name: web, file: web.token}]"));
  EXPECT_EQ(Who(admin), "admin kim");
  EXPECT_EQ(Who(brief), "tenant t");
  EXPECT_EQ(Who(Proof{"", "bearer 0123456789abcdef"}), "reader web");
  EXPECT_THAT(Who(join), HasSubstr("only enrols"));
  EXPECT_THAT(Who(Proof{"", admin.secret}),
              AllOf(HasSubstr("Bearer TOKEN"), Not(HasSubstr(admin.secret))));
  // A wrong token does not fall back on the certificate.
  EXPECT_THAT(
      Who(Proof{ca_.Client("admin", "kim").pem.chain, "Bearer 0123456789"}),
      HasSubstr("not in the aggregator's config"));
  now_ += kDay;
  EXPECT_THAT(Who(brief), HasSubstr("expired at"));
  Configure("tokens: []");
  EXPECT_THAT(Who(admin), HasSubstr("not in the aggregator's config"));
}

TEST_F(AccessTest, InTheClearAConfigClosesQueriesForGood) {
  access_ = std::make_unique<Access>(
      nullptr, Must(Enrolments::Open(dir_.Path("clear"))), policy_, absl::Now);
  EXPECT_EQ(Who(Proof{}), "anyone ");
  Configure("");
  access_->Configure({});
  EXPECT_THAT(Who(Proof{}), HasSubstr("neither"));
  EXPECT_EQ(Must(access_->ForIngest()({})).role, Role::kAnyone);
}

TEST_F(AccessTest, MistakesInTheConfigShowNoSecret) {
  const std::string hash = "sha256: " + std::string(64, 'a');
  const auto token = [](const std::string& rest) {
    return "tokens: [{name: n, role: admin, " + rest + "}]";
  };
  dir_.Write("short", "s3cret");
  dir_.Write("two", "s3cret-0123456789 s3cret");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {token("sha256: s3cret"), "64 hex digits"},
      {token("sha256:s3cret"), "unknown key"},
      {token("token: s3cret"), "unknown key"},
      {token("file: s3cret"), "No such file"},
      {token("file: short"), "could be guessed"},
      {token("file: two"), "only the token"},
      {token(""), "either sha256 or file"},
      {token(hash + ", expires: soon"), "such as 2030"},
      {token(hash + ", hosts: a"), "only a join token"},
      {token(hash + "}, {name: m, role: reader, " + hash), "twice"},
      {"tokens: [{name: n, role: agent, " + hash + "}]", "unknown role"},
      {"certificates: [{role: admin}]", "exactly one of"},
      {"certificates: [{uri: '(', role: admin}]", "regular expression"},
      {"certificates: [{uri: a, role: admin, name: $1}]", "group"},
      {"revoked: {serials: [xyz]}", "in hex"},
      {"enrolment: {lifetime: 1s}", "from 4s"}};
  for (const auto& [yaml, expected] : cases) {
    EXPECT_THAT(Parse(yaml).status().ToString(),
                AllOf(HasSubstr("f.yaml:1: "), HasSubstr(expected),
                      Not(HasSubstr("s3cret"))));
  }
}

class EnrolmentTest : public AccessTest {
 protected:
  EnrolmentTest() { Limit(""); }

  void Limit(const std::string& limits, const std::string& more = "") {
    Configure(absl::StrCat("tokens: [", join_.entry, ",", admin_.entry,
                           "], enrolment: {", limits, "}, ", more));
  }

  // A certificate that shows a new key.
  std::string NewKey() {
    return Must(SelfSigned(Spec({}), Must(NewPrivateKey()))).chain;
  }
  static std::string IdOf(const std::string& key) {
    return Must(Certificate::Parse(key)).key_id;
  }

  absl::StatusOr<std::string> Join(const std::string& host,
                                   const std::string& key) {
    return access_->Enrol(host, {key, "Bearer " + join_.secret});
  }
  absl::StatusOr<std::string> Renew(const std::string& host,
                                    const std::string& key) {
    return access_->Enrol(host, {key});
  }
  v1::ListEnrolmentsResponse List(const std::string& request) {
    return Must(access_->enrolments().List(
        ParseProto<v1::ListEnrolmentsRequest>(request)));
  }
  absl::Status Forget(const std::string& request) {
    return access_->enrolments()
        .Forget(ParseProto<v1::ForgetEnrolmentRequest>(request), now_)
        .status();
  }

  const TestToken join_ = ca_.Token("join", "nodes", "hosts: 'h.*'");
  const TestToken admin_ = ca_.Token("admin", "kim");
  const std::string key_ = NewKey();
};

TEST_F(EnrolmentTest, NeedsAJoinTokenForThatHost) {
  EXPECT_THAT(Renew("h", key_).status(),
              IsError(kUnauthenticated, "join token"));
  EXPECT_THAT(access_->Enrol("h", {key_, "Bearer " + admin_.secret}).status(),
              IsError(kDenied, "not a join token"));
  EXPECT_THAT(Join("other", key_).status(), IsError(kDenied, "not for host"));
  EXPECT_THAT(Join("h\n", key_).status(), IsError(kInvalid, "host_id"));
  EXPECT_THAT(Join("h", "").status(), IsError(kUnauthenticated, "handshake"));
  Limit("", "revoked: {hosts: [h]}");
  EXPECT_THAT(Join("h", key_).status(), IsError(kDenied, "revoked"));
  EXPECT_THAT(List("").enrolments(), IsEmpty());
}

TEST_F(EnrolmentTest, CanBeRepeatedButNotTakenOverEvenAfterARestart) {
  // What the host's own certificate claims counts for nothing.
  const std::string key = TestCa().Client("admin", "kim").pem.chain;
  const std::string first = Must(Join("h 1", key));
  Restart();
  EXPECT_EQ(Who(Proof{first}), "agent h 1");
  EXPECT_EQ(Who(Proof{Must(Join("h 1", key))}), "agent h 1");
  EXPECT_THAT(Renew("h 1", key_).status(), IsError(kUnauthenticated, "token"));
  EXPECT_THAT(access_->Warnings(), IsEmpty());
  EXPECT_THAT(Join("h 1", key_).status(), IsError(kTaken, IdOf(key_)));
  EXPECT_EQ(List("contested: true").enrolments(0).rival_key_id(), IdOf(key_));
  EXPECT_THAT(access_->Warnings(), ElementsAre(HasSubstr("\"h 1\"")));
  EXPECT_EQ(Who(Proof{first}), "agent h 1");
}

TEST_F(EnrolmentTest, RenewsWithoutATokenOnlyBeforeExpiry) {
  const std::string first = Must(Join("h", key_));
  now_ += 4 * kDay;
  const std::string second = Must(Renew("h", key_));
  now_ += 4 * kDay;
  EXPECT_THAT(Who(Proof{first}), HasSubstr("expired"));
  EXPECT_EQ(Who(Proof{second}), "agent h");
  now_ += 4 * kDay;
  EXPECT_THAT(Renew("h", key_).status(), IsError(kUnauthenticated, "token"));
  EXPECT_THAT(Join("h", NewKey()).status(), IsError(kTaken, "another key"));
  EXPECT_EQ(Who(Proof{Must(Join("h", key_))}), "agent h");
}

TEST_F(EnrolmentTest, AnAdminHandsAHostOver) {
  const std::string old = Must(Join("h", key_));
  const std::string wiped = NewKey();
  EXPECT_THAT(Forget("host_id: 'h2'"),
              IsError(absl::StatusCode::kNotFound, "not enrolled"));
  EXPECT_THAT(Forget("host_id: 'h' successor_key_id: 'ab'"),
              IsError(kInvalid, "64 hex"));
  ASSERT_OK(Forget("host_id: 'h' successor_key_id: '" + IdOf(wiped) + "'"));
  Restart();
  EXPECT_THAT(Who(Proof{old}), HasSubstr("no longer enrolled"));
  EXPECT_THAT(Join("h", key_).status(), IsError(kTaken, "another key"));
  EXPECT_EQ(Who(Proof{Must(Join("h", wiped))}), "agent h");
  ASSERT_OK(Forget("host_id: 'h'"));
  EXPECT_EQ(Who(Proof{Must(Join("h", NewKey()))}), "agent h");
}

TEST_F(EnrolmentTest, AnotherAggregatorsCertificateIsWorthNothing) {
  ASSERT_OK(Join("h", key_).status());
  const std::string elsewhere =
      Must(Start(dir_.Path("other"))
               ->Enrol("h", {NewKey(), "Bearer " + join_.secret}));
  EXPECT_THAT(Who(Proof{elsewhere}), HasSubstr("another aggregator"));
  EXPECT_THAT(Join("h", elsewhere).status(), IsError(kTaken, "another key"));
}

TEST_F(EnrolmentTest, TheOperatorsCertificateOutranksAJoinToken) {
  const std::string squatter = Must(Join("h", key_));
  EXPECT_EQ(Who(ca_.Client("agent", "h")), "agent h");
  access_->Maintain();
  Restart();
  EXPECT_THAT(Who(Proof{squatter}), HasSubstr("no longer enrolled"));
  EXPECT_THAT(Join("h", key_).status(), IsError(kTaken, "--tls_ca"));
}

TEST_F(EnrolmentTest, NewHostsArePacedAndBoundedAndLapse) {
  Limit("per_second: 2, max_hosts: 3");
  ASSERT_OK(Join("h1", key_).status());
  ASSERT_OK(Join("h2", key_).status());
  EXPECT_THAT(Join("h3", key_).status(), IsError(kExhausted, "per_second"));
  EXPECT_OK(Renew("h1", key_).status());
  now_ += absl::Seconds(1);
  ASSERT_OK(Join("h3", key_).status());
  EXPECT_THAT(Join("h4", key_).status(), IsError(kExhausted, "max_hosts"));
  EXPECT_THAT(access_->Warnings(), ElementsAre(HasSubstr("max_hosts is 3")));
  const std::string token = List("page_size: 2").next_page_token();
  EXPECT_EQ(List("page_token: '" + token + "'").enrolments(0).host_id(), "h3");
  EXPECT_EQ(List("host_id: 'h2'").enrolments_size(), 1);

  // After a leap of the clock, a host that is alive has time to come back.
  access_->Maintain();
  now_ += 38 * kDay;
  access_->Maintain();
  EXPECT_EQ(List("").enrolments_size(), 3);
  ASSERT_OK(Join("h2", key_).status());
  now_ += absl::Minutes(10);
  access_->Maintain();
  Restart();
  ASSERT_EQ(List("").enrolments_size(), 1);
  EXPECT_EQ(List("").enrolments(0).host_id(), "h2");
}

}  // namespace
}  // namespace rdmascope
