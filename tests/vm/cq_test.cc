// The source "cq", against ftrace and against bursts of a known size.

#include <algorithm>
#include <csignal>
#include <optional>

#include "absl/strings/str_cat.h"
#include "tests/vm/support/tracing.h"

namespace rdmascope {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

constexpr char kBurst[] = "/sys/kernel/debug/scripted_rdma/mana_0/burst";

Numbers Totals(const v1::CqActivity& cqs) {
  return {{"allocated", cqs.allocated()},
          {"freed", cqs.freed()},
          {"failed", cqs.failed()},
          {"schedules", cqs.schedules()},
          {"rearms", cqs.reschedules() - cqs.budget_exhausted()},
          {"exhausted", cqs.budget_exhausted()},
          {"polls", cqs.polls()},
          {"completions", cqs.completions()}};
}

// The number after `word` in each text, in ascending order.
std::vector<uint64_t> NumbersAfter(const std::string& word,
                                   const std::vector<std::string>& texts) {
  std::vector<uint64_t> numbers;
  numbers.reserve(texts.size());
  for (const std::string& text : texts) {
    numbers.push_back(std::stoull(text.substr(text.find(word) + word.size())));
  }
  std::ranges::sort(numbers);
  return numbers;
}

class CqTracing : public TracingTest {
 protected:
  void StartTracing(std::vector<std::string> flags) {
    flags.emplace_back("--sources=cq");
    StartAgent(flags);
    ASSERT_EVENTUALLY(Summary().cq().total().has_polls(), true);
  }

  v1::CqActivity Scripted() {
    return Summary("devices: 'mana_0' jobs: 'scripted_rdma'").cq().total();
  }

  uint64_t Dropped() {
    const v1::GetTraceSummaryResponse summary = Summary();
    uint64_t dropped = 0;
    for (const v1::ProbeGroup& group : summary.probes()) {
      dropped += group.dropped();
    }
    return dropped;
  }

  void ExpectAsInFtrace(const Ftrace::Events& events) {
    const auto batches = NumbersAfter("returned ", events.at("cq_poll"));
    uint64_t completions = 0;
    for (const uint64_t batch : batches) completions += batch;
    EXPECT_GT(completions, 2000);
    const Numbers recorded = {{"allocated", events.at("cq_alloc").size()},
                              {"freed", events.at("cq_free").size()},
                              {"failed", events.at("cq_alloc_error").size()},
                              {"schedules", events.at("cq_schedule").size()},
                              {"rearms", events.at("cq_reschedule").size()},
                              {"polls", batches.size()},
                              {"completions", completions}};

    // An interrupt may land in a probe, rarely. What that hides is confessed.
    const v1::CqActivity total = Summary().cq().total();
    const uint64_t dropped = Dropped();
    EXPECT_LT(dropped, 20);
    for (const auto& [name, count] : recorded) {
      EXPECT_LE(count - Totals(total).at(name),
                dropped * (name == "completions" ? 16 : 1))
          << name << ": " << Totals(total).at(name) << " of " << count;
    }
    EXPECT_EQ(total.completions_per_poll().count(), total.polls());

    // Two clocks on the same events: this catches a wrong unit or bucket.
    const auto waits = NumbersAfter("took ", events.at("cq_process"));
    const uint64_t median = waits[waits.size() / 2];
    EXPECT_LT(total.latency_us().p50().above(), median * 3);
    EXPECT_GT(total.latency_us().p50().at_most(), median / 3);
  }

  // With the agent stopped, nothing takes freed CQs out of their map.
  void ExpectAFullMapToBeSeen() {
    constexpr uint64_t kCqs = 8200;
    const v1::CqActivity before = Scripted();
    const uint64_t dropped_before = Dropped();
    kill(agent_->pid(), SIGSTOP);
    for (uint64_t i = 0; i < kCqs; ++i) WriteControl(kBurst, "1 0");
    kill(agent_->pid(), SIGCONT);
    ASSERT_EVENTUALLY(Scripted().freed() - before.freed(), kCqs);
    const uint64_t unseen = kCqs - (Scripted().polls() - before.polls());
    EXPECT_GT(unseen, 0);
    // A schedule, a pass and a poll.
    ASSERT_EVENTUALLY(Dropped() - dropped_before, 3 * unseen);
    EXPECT_THAT(Summary().coverage().DebugString(), HasSubstr("were dropped"));
  }
};

TEST_F(CqTracing, CountsWhatFtraceRecordsOnOldAndNewCqs) {
  std::optional<NvmeLoop> nvme(std::in_place);
  ASSERT_NO_FATAL_FAILURE(StartTracing({"--trace_cpu_percent=100"}));
  {
    const Ftrace ftrace({"rdma_core"});
    Shell("dd if=/dev/nvme0n1 of=/dev/null bs=4k count=500 iflag=direct");
    nvme.reset();
    EXPECT_ANY_THROW(WriteControl(kBurst, "2000000 0"));  // Too large a CQ.
    // Passes of 256, 256 and 88 completions, then two of 1.
    WriteControl(kBurst, "600 2");
    const Numbers burst = {{"allocated", 1}, {"freed", 1},
                           {"failed", 0},    {"schedules", 1},
                           {"rearms", 2},    {"exhausted", 2},
                           {"polls", 40},    {"completions", 602}};
    ASSERT_EVENTUALLY(Totals(Scripted()), burst);
    ExpectAsInFtrace(ftrace.Read());
  }
  EXPECT_EQ(Scripted().latency_us().count(), 3);
  EXPECT_EQ(Scripted().completions_per_poll().p50().above(), 8);
  EXPECT_EQ(Scripted().completions_per_poll().p50().at_most(), 16);

  const v1::CqSummary on_rxe = Summary("devices: 'rxe0'").cq();
  ASSERT_THAT(on_rxe.busiest(), Not(IsEmpty()));
  EXPECT_EQ(on_rxe.busiest(0).place().module(), "ib_core");
  EXPECT_GE(on_rxe.busiest(0).completions(), 500);
  EXPECT_THAT(Shell("rdma resource show cq dev rxe0"),
              HasSubstr("cqn " + on_rxe.busiest(0).cq() + " "));

  ExpectAFullMapToBeSeen();
}

TEST_F(CqTracing, SamplesOverItsBudgetAndThenWatchesAgain) {
  const auto attached = [] { return Shell("bpftool link"); };
  ASSERT_NO_FATAL_FAILURE(StartTracing({"--trace_cpu_percent=3"}));
  {
    const Subprocess overload(
        {"sh", "-c", R"(while echo 200000 0 >"$0"; do :; done)", kBurst});
    ASSERT_EVENTUALLY(Problems("cq"),
                      Contains(AllOf(StartsWith("cq_polls: "),
                                     HasSubstr("within 3% of one core"))));
    EXPECT_THAT(attached(),
                AllOf(HasSubstr("cq_alloc"), Not(HasSubstr("cq_poll"))));
    // What was watched shows the overload as it is: 256 completions a pass.
    const v1::CqActivity seen = Scripted();
    EXPECT_GT(seen.budget_exhausted(), 100 * seen.schedules());
    EXPECT_NEAR(static_cast<double>(seen.completions()) / 256,
                seen.budget_exhausted(), seen.schedules() + 2);
  }

  ASSERT_EVENTUALLY(Problems("cq"), IsEmpty());
  EXPECT_THAT(Summary().untraced(), Not(IsEmpty()));
  const uint64_t before = Scripted().completions();
  WriteControl(kBurst, "77 0");
  ASSERT_EVENTUALLY(Scripted().completions() - before, 77);
  EXPECT_THAT(Summary().probes(),
              Contains(testing::Property(&v1::ProbeGroup::run_time_ns, Gt(0))));
  EXPECT_THAT(Shell(absl::StrCat("ls -l /proc/", agent_->pid(), "/fd")),
              Not(HasSubstr("bpf-stats")));

  EXPECT_THAT(attached(), HasSubstr("cq_poll"));
  agent_.reset();  // By SIGKILL.
  ASSERT_EVENTUALLY(attached(), Not(HasSubstr("cq_")));
}

}  // namespace
}  // namespace rdmascope
