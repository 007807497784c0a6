// Whole data folders: the fixture of version 1, backups and damage.

#include <atomic>
#include <filesystem>
#include <fstream>
#include <set>
#include <thread>

#include "aggregator/alerts/outbox.h"
#include "aggregator/alerts/silences.h"
#include "aggregator/export/remote/ledger.h"
#include "aggregator/incidents/incident_log.h"
#include "aggregator/query/queries.h"
#include "aggregator/recovery/backup.h"
#include "aggregator/recovery/verify.h"
#include "tests/aggregator/storage/readings.h"
#include "tests/support/environment.h"

namespace rdmascope {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using Code = absl::StatusCode;

absl::Time At(int seconds) { return absl::FromUnixMillis(MsAt(seconds)); }

// Every name, with its time and content.
auto Listing(const std::string& dir) {
  std::map<std::string, std::pair<int64_t, size_t>> listing;
  listing[dir].first = fs::last_write_time(dir).time_since_epoch().count();
  for (const auto& entry : fs::recursive_directory_iterator(dir)) {
    listing[entry.path()] = {
        entry.last_write_time().time_since_epoch().count(),
        std::hash<std::string>()(
            entry.is_regular_file() ? FileContent(entry.path()) : "")};
  }
  return listing;
}

void ExpectFixturesExport(const std::string& dir) {
  const auto database = Must(Database::Open(dir + "/export"));
  const auto ledger = Must(Ledger::Open(*database, "far"));
  ASSERT_TRUE(ledger->cursor());
  EXPECT_EQ(ledger->cursor()->ShortDebugString(),
            "origin_ms: 1800001980000 done_ms: 1800003900000 "
            "until_ms: 1800003960000 last_host: \"steady\"");
  EXPECT_TRUE(ledger->hosts().at("steady").has_live_series);
  EXPECT_EQ(Must(ledger->ReadHost("steady")).ShortDebugString(),
            R"(heard_ms: 1800003960000 series { key: "rdma_devices\000host)"
            R"(\000steady\000" sent_ms: 1800003960000 live: true })");
  EXPECT_EQ(ledger->gaps().at({MsAt(3040), "steady"}).start, MsAt(2990));
  for (const auto lane : {Ledger::kOnTime, Ledger::kLate}) {
    ASSERT_THAT(ledger->queue(lane), SizeIs(1));
    EXPECT_EQ(ledger->queue(lane)[0].samples, 1);
    EXPECT_THAT(ledger->queue(lane)[0].body, HasSubstr("rdma_devices"));
  }
}

// These are facts about stored bytes. If a change breaks one, it cannot read
// what operators have.
void ExpectFixture(const std::string& dir) {
  const auto store = Must(Store::Open({dir}));
  std::map<std::string, Readings> expected;
  for (uint64_t t = 2000; t < 4000; t += 10) {
    if (t >= 3000 && t < 3040) continue;
    expected["constant"].emplace_back(t, ~uint64_t{0});
    expected["packed"].emplace_back(t, t * t);
    expected["sparse"].emplace_back(t, t / 700 * 1'000'000);
    // The device's, and the job's.
    for (int i = 0; i < 2; ++i) expected["qp"].emplace_back(t, t / 1000);
  }
  for (const auto& [counter, readings] : expected) {
    EXPECT_EQ(ReadingsOf(*store, "steady", counter), readings) << counter;
  }
  EXPECT_EQ(ReadingsOf(*store, "ahead", "tx_bytes"),
            (Readings{{3580, 3580}, {3590, 3590}, {3600, 3600}, {3610, 3610}}));
  EXPECT_EQ(store->Stored("steady").at(1).ShortDebugString(),
            "run_id: 1 first: 105 last: 200");
  EXPECT_EQ(store->Status(At(4000)).sealed_partitions, 2);
  EXPECT_EQ(store->Status(At(4000)).open_partitions, 1);

  std::set<std::string> observed;
  EXPECT_OK(store->Scan(Everything(), [&](const HostHistory& host) {
    for (const auto& table : host.processes) {
      for (const auto& row : table.rows()) {
        EXPECT_EQ(row.process().ShortDebugString(),
                  R"(pid: 42 command: "app" tenant: "red" job: "job")");
        for (const auto& seen : row.observations()) {
          observed.insert(std::to_string((seen.unix_ms() - kEpochMs) / 1000) +
                          "=" + std::to_string(seen.counts().qp()));
        }
      }
    }
    return absl::OkStatus();
  }));
  EXPECT_THAT(observed, ElementsAre("2000=2", "2500=2", "2990=2", "3040=3",
                                    "3590=3", "3600=3", "3990=3"));

  const auto hosts =
      Must(ListHosts({*store, At(4000)},
                     ParseProto<v1::ListHostsRequest>(Between(2000, 4000))));
  ASSERT_THAT(hosts.hosts(), SizeIs(2));
  EXPECT_EQ(hosts.hosts(0).devices().at(0).driver(), "efa");
  const v1::HostFlag& flag = hosts.hosts(0).flags().at(0);
  EXPECT_EQ(flag.kind(), v1::HostFlag::KIND_CLOCK_WRONG);
  EXPECT_THAT(flag.detail(), HasSubstr("2h ahead"));
  EXPECT_EQ(SecondsOf(flag.start_time()), 3580);
  EXPECT_EQ(hosts.hosts(1).host().labels().at("rack"), "r1");
  EXPECT_EQ(hosts.coverage().batches_lost(), 4);
  EXPECT_THAT(hosts.coverage().gaps(),
              ElementsAre(HasSubstr("spool was full")));

  const auto log = Must(IncidentLog::Open(dir));
  ASSERT_THAT(log->OpenIncidents(), SizeIs(1));
  EXPECT_EQ(
      Must(log->Get("i1")).ShortDebugString(),
      R"(id: "i1" kind: "cnp_storm" scope: "steady" state: INCIDENT_STATE_OPEN )"
      R"(severity: SEVERITY_CRITICAL summary: "A simulated storm." )"
      R"(open_time { seconds: 1800003000 } hosts: "steady" host_count: 1 )"
      R"(simulated: true)");

  const auto alerts = Must(Database::Open(dir + "/alerts"));
  Silences silences(*alerts, *log);
  ASSERT_OK(silences.Recover());
  const v1::Silence silence =
      Must(silences.List({}, At(4000))).silences().at(0);
  EXPECT_EQ(silence.comment(), "known");
  EXPECT_EQ(SecondsOf(silence.end_time()), 6700);
  EXPECT_THAT(silences.Covering(Must(log->Get("i1")), At(4000)),
              ElementsAre(silence.id()));

  Outbox outbox(*alerts);
  ASSERT_OK(outbox.Recover());
  EXPECT_EQ(outbox.AccountOf("pager").pending, 1);
  EXPECT_EQ(outbox.AccountOf("pager").told.at("i1").cell(), "c1");
  const v1::Notification queued =
      Must(outbox.Next("pager", 0)).value().notification;
  EXPECT_EQ(queued.id(), "n1");
  EXPECT_EQ(queued.incident().summary(), "A simulated storm.");
  ExpectFixturesExport(dir);
}

class RecoveryTest : public ::testing::Test {
 protected:
  RecoveryTest() { Reset(); }

  void Reset() {
    fs::remove_all(data_);
    fs::copy(SourcePath("tests/fixtures/data-v1"), data_,
             fs::copy_options::recursive);
  }

  // The largest file with this extension.
  std::string FileOf(const std::string& database,
                     const std::string& extension) {
    std::map<uintmax_t, std::string> by_size;
    for (const auto& file :
         fs::directory_iterator(fs::path(data_) / database)) {
      if (file.path().extension() == extension)
        by_size[file.file_size()] = file.path();
    }
    return by_size.rbegin()->second;
  }

  const TempDir dir_;
  const std::string data_ = dir_.Path("data");
  const std::string backups_ = dir_.Path("backups");
};

TEST_F(RecoveryTest, TheFixtureOfVersion1OpensWhole) { ExpectFixture(data_); }

TEST_F(RecoveryTest, VerifyReadsEverythingAndChangesNothing) {
  const auto before = Listing(data_);
  const Verdict verdict = Must(Verify(data_));
  EXPECT_THAT(verdict.damage, IsEmpty());
  EXPECT_EQ(verdict.sound,
            (std::map<std::string, uint64_t>{{"batches in journals", 42},
                                             {"chunks", 11},
                                             {"databases' checksums", 4},
                                             {"host records", 2},
                                             {"hosts' notes", 2},
                                             {"incident changes", 1},
                                             {"incident outlines", 1},
                                             {"incidents", 1},
                                             {"outbox records", 2},
                                             {"remote write cursors", 1},
                                             {"remote write gaps", 1},
                                             {"remote write hosts", 1},
                                             {"remote write requests", 2},
                                             {"silences", 1}}));
  EXPECT_EQ(Listing(data_), before);
  EXPECT_THAT(Verify(dir_.path()).status(),
              IsError(Code::kNotFound, "is not a data folder"));
}

TEST_F(RecoveryTest, ANewerFolderIsRefusedUntouched) {
  dir_.Write("data/FORMAT", "rdmascope data 2\n");
  const auto before = Listing(dir_.path());
  const auto refused =
      IsError(Code::kFailedPrecondition, "\"rdmascope data 2\"");
  EXPECT_THAT(Store::Open({data_}).status(), refused);
  EXPECT_THAT(Verify(data_).status(), refused);
  EXPECT_THAT(Restore(data_, dir_.Path("restored")), refused);
  EXPECT_EQ(Listing(dir_.path()), before);
}

TEST_F(RecoveryTest, VerifyNamesADamagedOrMissingFile) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"history", ".sst", "checksum mismatch"},
      {"history", ".log", "checksum mismatch"},
      {"incidents", ".log", "checksum mismatch"},
      {"alerts", ".log", "checksum mismatch"}};
  for (const auto& [database, extension, why] : cases) {
    Reset();
    std::fstream(FileOf(database, extension)).seekp(20) << "rot";
    const Verdict verdict = Must(Verify(data_));
    ASSERT_GT(verdict.damaged, 0) << database << extension;
    EXPECT_THAT(verdict.damage[0], AllOf(HasSubstr(database), HasSubstr(why)));
    EXPECT_THAT(Restore(data_, dir_.Path("restored")),
                IsError(Code::kDataLoss, "nothing was restored"));
  }
  Reset();
  const std::string table = FileOf("history", ".sst");
  fs::remove(table);
  fs::remove_all(data_ + "/alerts");
  EXPECT_THAT(Must(Verify(data_)).damage,
              ElementsAre(HasSubstr("alerts: the database is missing"),
                          HasSubstr(fs::path(table).stem().string())));
}

TEST_F(RecoveryTest, VerifyNamesADamagedRecord) {
  const PartitionId sealed{kEpochMs, 0};
  const std::tuple<const char*, std::string, const char*> cases[] = {
      {"history", keys::Chunks(sealed, "port/packed") + keys::Ordinal(1),
       "host \"steady\": a chunk"},
      {"history", keys::Indexes(sealed) + "ahead",
       "host \"ahead\": a host's index"},
      {"history", keys::Processes(sealed) + keys::Ordinal(1),
       "a process table"},
      {"history", keys::Journal({kEpochMs + kBlockMs, 0}, 3),
       "the journal is damaged"},
      {"history", keys::Journal({kEpochMs + kBlockMs, 0}, 99),
       "entry 42 is missing"},
      {"history", keys::Host("steady"), "\"Hsteady\""},
      {"history", keys::Notes("ahead"), "\"Nahead\""},
      {"incidents", "Ii1", "\"Ii1\""},
      {"alerts", "Sx", "\"Sx\""},
      {"alerts", std::string("Opager\0ti1", 10), "Opager"},
      {"export", std::string("Cfar\0", 5), "Cfar"},
      {"export", std::string("Hfar\0steady", 11), "Hfar"},
      {"export", std::string("Gfar\0_a_time_steady", 19), "Gfar"},
      {"export", std::string("Qfar\0_position", 14), "Qfar"}};
  for (const auto& [name, key, where] : cases) {
    Reset();
    {
      const auto database = Must(Database::Open(data_ + "/" + name));
      Database::Changes changes(*database);
      changes.Put(key, "torn");
      ASSERT_OK(database->Write(changes, Database::Durability::kSynced));
    }
    EXPECT_THAT(Must(Verify(data_)).damage, Contains(HasSubstr(where)));
  }
}

TEST_F(RecoveryTest, ABackupOfARunningStoreRestoresWhole) {
  uint64_t log_id = 0;
  {
    const auto store =
        Must(Store::Open({.dir = data_, .backup_dir = backups_}));
    const auto log = Must(IncidentLog::Open(data_));
    const auto alerts = Must(Database::Open(data_ + "/alerts"));
    const auto exported = Must(Database::Open(data_ + "/export"));
    log_id = log->id();
    EXPECT_EQ(Must(CreateBackup({*store, At(4000)}, {})).path(),
              backups_ + "/20270115T090640Z");
  }
  const std::string backup = backups_ + "/20270115T090640Z";
  EXPECT_EQ(fs::status(backup).permissions(), fs::perms::owner_all);
  EXPECT_FALSE(fs::exists(data_ + "/staging"));
  EXPECT_THAT(Restore(backup, data_),
              IsError(Code::kFailedPrecondition, "not empty"));
  fs::remove_all(data_);
  const auto before = Listing(backup);
  ASSERT_OK(Restore(backup, data_));
  ExpectFixture(data_);
  EXPECT_NE(Must(IncidentLog::Open(data_))->id(), log_id);
  EXPECT_EQ(Listing(backup), before);
}

TEST_F(RecoveryTest, ABackupAmidCommitsAndSealsHasAllThatWasAcknowledged) {
  TestFleet fleet({.backup_dir = backups_});
  std::atomic<size_t> acknowledged = 0;
  std::atomic<bool> done = false;
  std::thread writer([&] {
    TestHost host("a");
    for (int i = 0; !done && i < 500; ++i) {
      fleet.Commit({host.Tick(i, {{{{"x", i}}}})});
      ++acknowledged;
      fleet.SetNow(7200 + 100 * i);
      fleet.Maintain();
    }
  });
  for (size_t i = 1; i <= 4; ++i) {
    EXPECT_TRUE(Eventually([&] { return acknowledged >= 4 * i; }));
    const size_t least = acknowledged;
    const std::string path =
        Must(CreateBackup({fleet.store(), At(static_cast<int>(i))}, {})).path();
    const Readings readings = ReadingsOf(*Must(Store::Open({path})), "a", "x");
    EXPECT_GE(readings.size(), least);
    for (size_t j = 0; j < readings.size(); ++j)
      EXPECT_EQ(readings[j].second, j);
  }
  done = true;
  writer.join();
}

TEST_F(RecoveryTest, ABackupGoesOnlyToANewNameInTheConfiguredFolder) {
  TestFleet fleet({.backup_dir = backups_});
  for (const char* name : {"../out", "/tmp/out", "a/b", ".", "a.partial"}) {
    EXPECT_THAT(
        fleet.Try(CreateBackup, std::string("name: '") + name + "'").status(),
        IsError(Code::kInvalidArgument, "letters, digits"));
  }
  EXPECT_THAT(
      CreateBackup({fleet.store(), At(0), [] { return true; }}, {}).status(),
      IsError(Code::kCancelled, ""));
  EXPECT_TRUE(fs::is_empty(backups_));
  fleet.Ask(CreateBackup, "name: 'one'");
  EXPECT_THAT(fleet.Try(CreateBackup, "name: 'one'").status(),
              IsError(Code::kAlreadyExists, "\"one\""));
  EXPECT_THAT(TestFleet().Try(CreateBackup, "").status(),
              IsError(Code::kFailedPrecondition, "--backup_dir"));

  const auto cramped = Must(Store::Open({.dir = data_,
                                         .min_free_bytes = uint64_t{1} << 60,
                                         .backup_dir = backups_}));
  EXPECT_THAT(CreateBackup({*cramped, At(0)}, {}).status(),
              IsError(Code::kResourceExhausted, "beyond --min_free_space"));
}

}  // namespace
}  // namespace rdmascope
