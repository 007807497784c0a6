#include "aggregator/incidents/incident_log.h"

#include <random>

#include "absl/strings/str_cat.h"
#include "aggregator/incidents/incident.h"
#include "aggregator/store/database.h"
#include "tests/aggregator/alerts/test_incidents.h"
#include "tests/support/temp_dir.h"

namespace rdmascope {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// 30 hosts, each with a finding that has a point.
v1::Incident Wide(const std::string& id) {
  v1::Incident incident = Opened(id, R"(
      tenants: 'hurt' source_tenants: 'culprit' jobs: 'train'
      shared_labels {key: 'rack' value: 'r1'}
      shared_labels {key: 'driver' value: 'mlx5'})");
  for (int i = 0; i < 30; ++i) {
    incident.add_hosts(absl::StrCat("node", i));
    *incident.add_findings() = ParseProto<v1::Finding>(
        absl::StrCat("host: 'node", i, "' host_id: 'i-", i, "' device: 'nic", i,
                     "' port: 1 summary: 'down' evidence {points {}}"));
  }
  return incident;
}

class IncidentLogTest : public testing::Test {
 protected:
  void Reopen() {
    log_.reset();
    log_ = Must(IncidentLog::Open(dir_.path()));
  }

  std::set<std::string> Listed(int64_t start, int64_t end,
                               const std::string& filter = "") {
    std::set<std::string> ids;
    EXPECT_OK(log_->List(
        absl::FromUnixSeconds(start), absl::FromUnixSeconds(end),
        ParseProto<v1::Filter>(filter), [&](const v1::Incident& incident) {
          EXPECT_TRUE(ids.insert(incident.id()).second);
          return absl::OkStatus();
        }));
    return ids;
  }

  TempDir dir_;
  std::unique_ptr<IncidentLog> log_ = Must(IncidentLog::Open(dir_.path()));
};

TEST_F(IncidentLogTest, AgreesWithAModelAcrossRestarts) {
  std::mt19937 random(7);
  std::map<std::string, v1::Incident> model;
  std::map<std::string, std::string> followed;
  uint64_t position = 0;
  const uint64_t log_id = log_->id();
  for (int step = 0; step < 150; ++step) {
    std::vector<v1::Incident> batch;
    for (size_t i = random() % 3; i < 3; ++i) {
      const auto onset = static_cast<int64_t>(random() % 50);
      const v1::Incident open = Opened(absl::StrCat(random() % 12), "", onset);
      batch.push_back(random() % 2 == 0 ? open
                                        : Cleared(open, onset + 1 + step % 20));
      model[open.id()] = batch.back();
    }
    ASSERT_OK(log_->Record(batch));
    if (step % 40 == 0) Reopen();

    const auto start = static_cast<int64_t>(random() % 70);
    const int64_t end = start + step % 9;
    std::set<std::string> in_window;
    size_t open = 0;
    for (const auto& [id, incident] : model) {
      open += IsOpen(incident);
      if (incident.onset_time().seconds() <= end &&
          (IsOpen(incident) || incident.clear_time().seconds() > start)) {
        in_window.insert(id);
      }
    }
    ASSERT_EQ(Listed(start, end), in_window);
    ASSERT_EQ(log_->OpenIncidents().size(), open);

    if (step % 7 != 0) continue;
    while (log_->AwaitChangeAfter(position, absl::ZeroDuration())) {
      const auto entries = Must(log_->ChangedAfter(position, 2));
      ASSERT_THAT(entries.size(), testing::AnyOf(1, 2));
      for (const IncidentLog::Entry& entry : entries) {
        ASSERT_GT(entry.sequence, position);
        position = entry.sequence;
        followed[entry.incident->id()] = entry.incident->DebugString();
      }
    }
    for (const auto& [id, incident] : model) {
      ASSERT_EQ(followed[id], incident.DebugString());
    }
  }
  EXPECT_EQ(log_->id(), log_id);
}

TEST_F(IncidentLogTest, KeepsEvidenceForAYearAfterClearing) {
  ASSERT_OK(log_->Record({Cleared(Wide("old"), 200), Opened("open")}));
  const absl::Time expiry = absl::FromUnixSeconds(200) + absl::Hours(366 * 24);
  ASSERT_OK(log_->Maintain(expiry));
  Reopen();
  EXPECT_EQ(Must(log_->Get("old")).findings(29).evidence(0).points_size(), 1);

  ASSERT_OK(log_->Maintain(expiry + absl::Seconds(1)));
  EXPECT_THAT(log_->Get("old").status(),
              IsError(absl::StatusCode::kNotFound, "no incident \"old\""));
  EXPECT_THAT(Listed(0, 300), ElementsAre("open"));
  EXPECT_EQ(Must(log_->ChangedAfter(0, 10)).size(), 1);
}

TEST_F(IncidentLogTest, ListsByAnyMemberThoughListsShowOnlyTheFirst) {
  v1::Incident wide = Wide("wide");
  wide.add_hosts("beyond-the-findings");
  ASSERT_OK(log_->Record({wide}));
  for (const char* filter :
       {"hosts: 'node29'", "hosts: 'i-29'", "hosts: 'beyond-the-findings'",
        "hosts: 'node29' devices: 'nic29' ports: 1", "tenants: 'hurt'",
        "tenants: ['x', 'culprit']", "jobs: 'train'", "drivers: 'mlx5'",
        "labels {key: 'rack' value: 'r1'}"}) {
    EXPECT_THAT(Listed(0, 300, filter), ElementsAre("wide")) << filter;
  }
  for (const char* filter :
       {"hosts: 'node30'", "hosts: 'node29' devices: 'nic28'", "ports: 2",
        "tenants: 'x'", "tenants: 'hurt' jobs: 'x'", "drivers: 'efa'",
        "instances: 'x'", "labels {key: 'rack' value: 'r2'}",
        "labels {key: 'zone' value: 'r1'}"}) {
    EXPECT_THAT(Listed(0, 300, filter), IsEmpty()) << filter;
  }

  const v1::Incident listed = Abridged(Outline(wide));
  EXPECT_EQ(listed.hosts_size(), 20);
  EXPECT_EQ(listed.host_count(), 31);
  ASSERT_EQ(listed.findings_size(), 5);
  EXPECT_EQ(listed.findings(4).summary(), "down");
  EXPECT_EQ(listed.findings(4).evidence(0).points_size(), 0);
}

TEST_F(IncidentLogTest, RefusesWhatItCouldNotReadBack) {
  v1::Incident bad = Opened("bad");
  bad.set_summary("\xff");
  EXPECT_THAT(log_->Record({Opened("good"), bad}),
              IsError(absl::StatusCode::kInvalidArgument, "UTF-8"));
  Reopen();
  EXPECT_EQ(log_->last_sequence(), 0);
}

TEST(IncidentFormatTest, RefusesAnotherVersion) {
  const TempDir dir;
  ASSERT_OK(Must(Database::Open(dir.Path("incidents")))->CheckFormat("2"));
  EXPECT_THAT(IncidentLog::Open(dir.path()).status(),
              IsError(absl::StatusCode::kFailedPrecondition,
                      "incidents: its format is version \"2\""));
}

}  // namespace
}  // namespace rdmascope
