// The source "cm", against ftrace and against connections with known ends.

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/vm/support/pod.h"
#include "tests/vm/support/tracing.h"

namespace rdmascope {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::Not;
using ::testing::Pair;
using ::testing::UnorderedElementsAre;

constexpr char kSelf[] = "198.18.0.1";
// Both are behind the guest's dummy links, which discard what is sent.
constexpr char kSilent[] = "198.18.0.2";
constexpr char kUnresolved[] = "198.19.0.2";

std::vector<std::string> Client(const std::string& tenant, const char* peer,
                                const char* port = "7000") {
  return InPod(tenant, "client",
               {"rping", "-c", "-C", "1", "-a", peer, "-p", port});
}

// Those that are not 0.
Numbers Outcomes(const v1::CmActivity& cm) {
  Numbers counts = {
      {"attempts", cm.attempts()}, {"successes", cm.successes()},
      {"rejects", cm.rejects()},   {"timeouts", cm.timeouts()},
      {"errors", cm.errors()},     {"abandoned", cm.abandoned()},
      {"accepts", cm.accepts()},   {"timed", cm.connect_latency_us().count()}};
  for (const auto& [reason, count] : cm.rejects_by_reason()) {
    counts[reason] = count;
  }
  for (const auto& [status, count] : cm.mad_send_errors_by_status()) {
    counts[status] = count;
  }
  std::erase_if(counts, [](const auto& count) { return count.second == 0; });
  return counts;
}

uint64_t CountWith(const std::vector<std::string>& texts, const char* word) {
  return std::ranges::count_if(texts, [&](const std::string& text) {
    return absl::StrContains(text, word);
  });
}

class CmTracing : public TracingTest {
 protected:
  void StartBeforeTheModules() {
    Shell("rmmod rdma_ucm rdma_cm ib_cm");
    const absl::Cleanup load = [] { Shell("modprobe rdma_ucm"); };
    StartAgent({"--sources=cm"});
    ASSERT_EVENTUALLY(Problems("cm"),
                      ElementsAre(HasSubstr("rdma_cm is not loaded")));
    EXPECT_FALSE(Summary().has_cm());
    Shell("modprobe ib_cm");
    ASSERT_EVENTUALLY(Counters("", "cm_events"), Contains(Key("icm_send_req")));
    EXPECT_THAT(Counters("", "cm_events"), Not(Contains(Key("cm_send_req"))));
  }

  Numbers Events() {
    const v1::CmSummary cm = Summary().cm();
    return {cm.events().begin(), cm.events().end()};
  }

  Numbers Of(const std::string& filter) {
    return Outcomes(Summary(filter).cm().total());
  }

  void ExpectAsInFtrace(const Ftrace::Events& events) {
    Numbers recorded;
    for (const auto& [name, texts] : events) recorded[name] = texts.size();
    ASSERT_EVENTUALLY(Events(), recorded);

    const auto handled = [&](const char* event) {
      return CountWith(events.at("cm_event_handler"), event);
    };
    const v1::CmActivity total = Summary().cm().total();
    EXPECT_EQ(total.attempts(),
              recorded.at("cm_send_req") + handled("ADDR_ERROR"));
    EXPECT_EQ(total.successes() + total.accepts(),
              handled("CONNECT_RESPONSE") + handled("ESTABLISHED"));
    EXPECT_EQ(total.rejects(), handled("REJECTED"));
    EXPECT_EQ(total.timeouts(), handled("UNREACHABLE") + handled("ADDR_ERROR"));
    EXPECT_EQ(Outcomes(total).at("RESP_TIMEOUT_ERR"),
              recorded.at("icm_mad_send_err"));
    EXPECT_EQ(total.attempts(), total.successes() + total.rejects() +
                                    total.timeouts() + total.abandoned());
  }

  // Each as "address [hosts] tenants rejects timeouts".
  std::vector<std::string> FailingPeers() {
    const v1::CmSummary cm = Summary().cm();
    std::vector<std::string> peers;
    for (const v1::FailingPeer& peer : cm.failing_peers()) {
      peers.push_back(absl::StrCat(peer.address(), " [",
                                   absl::StrJoin(peer.hosts(), ","), "] ",
                                   absl::StrJoin(peer.tenants(), ","), " ",
                                   peer.rejects(), " ", peer.timeouts()));
    }
    return peers;
  }
};

TEST_F(CmTracing, FollowsEveryConnectionFromModulesLoadedLate) {
  ASSERT_NO_FATAL_FAILURE(StartBeforeTheModules());
  ASSERT_EVENTUALLY(Summary().cm().total().has_attempts(), true);
  const Ftrace ftrace({"ib_cma", "rdma_cma"});

  // The kernel retries for over a minute, so the rest happens meanwhile.
  Subprocess unanswered(Client("patient", kSilent));
  {
    const Subprocess killed(Client("hasty", kSilent));
    ASSERT_EVENTUALLY(Of("tenants: 'hasty'"), Contains(Pair("attempts", 1)));
  }
  for (int i = 0; i < 3; ++i) {
    EXPECT_NE(Subprocess(Client("refused", kSelf, "7001")).Wait(), 0);
  }
  {
    const Subprocess server(
        InPod("server", "rping", {"rping", "-sP", "-a", kSelf, "-p", "7000"}));
    ASSERT_EVENTUALLY(Shell("rdma resource show cm_id"), HasSubstr("LISTEN"));
    for (int i = 0; i < 2; ++i) {
      EXPECT_EQ(Subprocess(Client("served", kSelf)).Wait(), 0);
    }
  }
  Shell(
      "ip link add d1 type dummy && ip address add 198.19.0.1/24 dev d1 && "
      "ip link set d1 arp on up");
  EXPECT_NE(Subprocess(Client("lost", kUnresolved)).Wait(), 0);
  Shell("ip link delete d1");
  {
    const NvmeLoop nvme;
  }  // An admin queue, and one for each of two CPUs.
  EXPECT_NE(unanswered.Wait(), 0);

  ASSERT_NO_FATAL_FAILURE(ExpectAsInFtrace(ftrace.Read()));
  const std::map<std::string, Numbers> on_rxe = {
      {"tenants: 'patient'",
       {{"attempts", 1}, {"timeouts", 1}, {"RESP_TIMEOUT_ERR", 1}}},
      {"tenants: 'hasty'", {{"attempts", 1}, {"abandoned", 1}}},
      {"tenants: 'refused'",
       {{"attempts", 3}, {"rejects", 3}, {"INVALID_SERVICE_ID", 3}}},
      {"tenants: 'served'", {{"attempts", 2}, {"successes", 2}, {"timed", 2}}},
      {"tenants: 'server'", {{"accepts", 2}}},
      {"jobs: 'nvme_rdma'", {{"attempts", 3}, {"successes", 3}, {"timed", 3}}},
      {"jobs: 'nvmet_rdma'", {{"accepts", 3}}}};
  for (const auto& [owner, expected] : on_rxe) {
    EXPECT_EQ(Of("devices: 'rxe0' " + owner), expected) << owner;
  }
  // It never got as far as a device.
  EXPECT_EQ(Of("tenants: 'lost'"), (Numbers{{"attempts", 1}, {"timeouts", 1}}));
  EXPECT_THAT(FailingPeers(),
              UnorderedElementsAre("198.18.0.1 [guest] refused 3 0",
                                   "198.18.0.2 [] patient 0 1",
                                   "198.19.0.2 [] lost 0 1"));
  EXPECT_THAT(Problems("cm"), IsEmpty());
}

}  // namespace
}  // namespace rdmascope
