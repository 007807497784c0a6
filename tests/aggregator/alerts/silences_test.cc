// What silences hold back, how they match, and their limits.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "aggregator/store/database.h"
#include "tests/aggregator/alerts/hooks_fixture.h"

namespace rdmascope {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

using SilencesTest = HooksTest;

TEST_F(SilencesTest, ASilenceHoldsAnIncidentBackUntilItEndsOrSpreads) {
  Configure(Webhook("w", receiver_));
  Record({Opened("told", "hosts: 'n1'")});
  EXPECT_THAT(
      SilenceForAMinute("matchers {name: 'host' value: 'n1'}").incident_ids(),
      ElementsAre("told"));
  Record({Opened("outlasts", "hosts: 'n1'"), Opened("brief", "hosts: 'n1'"),
          Opened("spreads", "hosts: 'n1'"),
          Opened("told", absl::StrCat("hosts: 'n1' ", kCritical))});
  Accepted("w");
  Restart();
  Record({Cleared(Opened("brief")), Cleared(Opened("told")),
          Opened("spreads", "hosts: ['n1', 'n2']")});
  EXPECT_THAT(Accepted("w"),
              ElementsAre("OPENED told", "CLEARED told", "OPENED spreads"));
  seconds_ += 60;
  Record({});
  EXPECT_THAT(Accepted("w"), ElementsAre("OPENED told", "CLEARED told",
                                         "OPENED spreads", "OPENED outlasts"));
}

TEST_F(SilencesTest, AMatcherMustMeetEveryValue) {
  Record({Opened("a", R"(hosts: ['n1', 'n2'] source_tenants: 'x' tenants: 'y'
                         shared_labels {key: 'rack' value: 'r1'})")});
  const auto meets = [&](const std::string& name, const std::string& value,
                         const char* more = "") {
    return SilenceForAMinute(absl::StrCat("matchers {name: '", name,
                                          "' value: '", value, "' ", more, "}"))
               .incident_ids_size() == 1;
  };
  constexpr char kRegex[] = "regex: true";
  EXPECT_TRUE(meets("kind", "port_down"));
  EXPECT_TRUE(meets("severity", "warning"));
  EXPECT_TRUE(meets("scope", "host/(a|n1|n2)", kRegex));
  EXPECT_FALSE(meets("scope", "host/a"));
  EXPECT_TRUE(meets("host", "n[12]", kRegex));
  EXPECT_TRUE(meets("tenant", "x|y", kRegex));
  EXPECT_TRUE(meets("source_tenant", "x"));
  EXPECT_TRUE(meets("label:rack", "r1"));
  EXPECT_FALSE(
      meets("kind", "port_down", "} matchers {name: 'scope' value: 'b'"));
  EXPECT_FALSE(meets("host", "n1"));
  EXPECT_FALSE(meets("host", "n[12]"));
  EXPECT_FALSE(meets("host", "n", kRegex));
  EXPECT_FALSE(meets("tenant", "x"));
  EXPECT_FALSE(meets("job", ".*", kRegex));
  EXPECT_FALSE(meets("label:zone", ".*", kRegex));
}

TEST_F(SilencesTest, ARepeatedSilenceMustAskForTheSameTime) {
  Record({Opened("a", "hosts: 'a'")});
  const std::string silence =
      "matchers {name: 'scope' value: 'host/a'} comment: 'c' author: 'a' "
      "request_id: 'r' ";
  const std::string minute = silence + "duration {seconds: 60}";
  EXPECT_THAT(Must(Silence(minute)).incident_ids(), ElementsAre("a"));
  for (const char* time :
       {"duration {seconds: 61}", "end_time {seconds: 1000061}"}) {
    EXPECT_THAT(Silence(silence + time).status(),
                IsError(absl::StatusCode::kAlreadyExists, "a different"));
  }
  seconds_ += 60;
  EXPECT_THAT(Must(Silence(minute)).incident_ids(), IsEmpty());
}

TEST_F(SilencesTest, SilencesAreCheckedRepeatedListedAndExpired) {
  const std::string good =
      "matchers {name: 'kind' value: 'port_down'} duration {seconds: 60} "
      "start_time {seconds: 1000010} comment: 'c' author: 'a' request_id: 'r'";
  const std::string mistakes[][3] = {
      {"matchers {name: 'kind' value: 'port_down'}", "", "matchers: give"},
      {"'kind'", "'kinds'", "matchers[0].name: unknown name \"kinds\" (did"},
      {"port_down", "port_dwn", "matchers[0].value: unknown kind"},
      {"'port_down'", "'(' regex: true", "is not an RE2 pattern"},
      {"duration {seconds: 60}", "", "every silence must end"},
      {"duration", "end_time", "end_time: the silence must end after"},
      {"60", "40000000", "within a year"},
      {"'c'", "' '", "comment: is required"},
      {"'a'", "''", "author: is required"},
      {"'r'", "'r r'", "request_id: may have"}};
  for (const auto& [from, to, message] : mistakes) {
    EXPECT_THAT(Silence(absl::StrReplaceAll(good, {{from, to}})).status(),
                IsError(kInvalid, message));
  }

  EXPECT_EQ(Must(Silence(good)).silence().state(), v1::SILENCE_STATE_PENDING);
  EXPECT_THAT(notifier_->silences().Covering(Opened("a"), now()), IsEmpty());
  seconds_ += 10;
  Restart();
  EXPECT_EQ(Must(Silence(good)).silence().end_time().seconds(), 1'000'070);
  EXPECT_THAT(notifier_->silences().Covering(Opened("a"), now()),
              ElementsAre("r"));
  EXPECT_THAT(
      Silence(absl::StrReplaceAll(good, {{"port_down", "cnp_storm"}})).status(),
      IsError(absl::StatusCode::kAlreadyExists, "a different silence"));

  const auto expire = [&] {
    return notifier_->silences()
        .Expire(ParseProto<v1::ExpireSilenceRequest>("id: 'r'"), now())
        .status();
  };
  ASSERT_OK(expire());
  Restart();
  const auto listed = Must(notifier_->silences().List({}, now()));
  ASSERT_EQ(listed.silences_size(), 1);
  EXPECT_EQ(listed.silences(0).state(), v1::SILENCE_STATE_EXPIRED);
  seconds_ += 30 * 86400;
  Restart();
  EXPECT_THAT(expire(), IsError(absl::StatusCode::kNotFound, "no silence"));
}

TEST_F(SilencesTest, OneHasAtMost20MatchersAnd16KiB) {
  const auto silence = [&](int matchers, size_t comment_bytes) {
    std::string fields = "duration {seconds: 60} author: 'a' comment: '" +
                         std::string(comment_bytes, 'c') + "'";
    for (int i = 0; i < matchers; ++i)
      fields += "matchers {name: 'host' value: 'n'}";
    return Silence(fields).status();
  };
  EXPECT_OK(silence(20, 16'000));
  EXPECT_THAT(silence(21, 1), IsError(kInvalid, "from 1 to 20"));
  EXPECT_THAT(silence(1, 16 << 10), IsError(kInvalid, "under 16 KiB"));
}

TEST_F(SilencesTest, AtMostTenThousandHaveYetToEnd) {
  const std::string fields =
      "matchers {name: 'host' value: 'n'} comment: 'c' author: 'a' "
      "duration {seconds: 60}";
  v1::Silence silence = Must(Silence(fields)).silence();
  notifier_.reset();
  {
    // With one sync for all of them.
    const auto database = Must(Database::Open(dir_.Path("alerts")));
    Database::Changes changes(*database);
    for (int i = 2; i < 10'000; ++i) {
      silence.set_id(absl::StrCat(i));
      changes.Put("S" + silence.id(), silence.SerializeAsString());
    }
    ASSERT_OK(database->Write(changes, Database::Durability::kSynced));
  }
  Restart();
  EXPECT_OK(Silence(fields).status());
  EXPECT_THAT(Silence(fields).status(),
              IsError(absl::StatusCode::kResourceExhausted,
                      "10000 silences have yet to end"));
  seconds_ += 60;
  EXPECT_OK(Silence(fields).status());
}

}  // namespace
}  // namespace rdmascope
