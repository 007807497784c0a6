#include "common/catalog/catalog.h"

#include <cstdlib>
#include <fstream>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/catalog/meanings.h"
#include "common/catalog/tables.h"
#include "common/resource_types.h"
#include "gmock/gmock.h"
#include "tests/support/environment.h"
#include "tests/support/temp_dir.h"

namespace rdmascope {
namespace {

// `counter` is "scope/name".
CounterInfo Info(absl::string_view driver, absl::string_view counter) {
  const size_t slash = counter.find('/');
  return LookUpCounter(driver, counter.substr(0, slash),
                       counter.substr(slash + 1));
}

absl::string_view SignalOf(absl::string_view driver,
                           absl::string_view counter) {
  const SignalInfo* signal = Info(driver, counter).signal;
  return signal != nullptr ? signal->name : "";
}

TEST(Catalog, GivesEveryDriversCnpsOneName) {
  const std::vector<std::vector<std::string>> drivers = {
      {"mlx5", "port/np_cnp_sent", "port/rp_cnp_handled"},
      {"mana", "device/sent_cnps", "port/received_cnps"},
      {"bnxt_re", "port/np_cnp_pkts", "port/rp_cnp_handled"},
      {"bnxt_re", "port/tx_cnp_pkts", "port/rx_cnp_pkts"},
      {"irdma", "port/cnpSent", "port/cnpHandled"},
      {"hns", "port/tx_cnp_pkt", "port/rx_cnp_pkt"},
      {"ionic", "port/tx_rdma_cnp_pkts", "port/rx_rdma_cnp_pkts"}};
  for (const auto& row : drivers) {
    EXPECT_EQ(SignalOf(row[0], row[1]), "cnp_sent") << row[0];
    EXPECT_EQ(SignalOf(row[0], row[2]), "cnp_received") << row[0];
  }
}

TEST(Catalog, ScalesToTheSignalsUnit) {
  EXPECT_EQ(Info("mlx5", "counters/port_xmit_data").scale, 4);
  EXPECT_EQ(Info("mlx4", "counters_ext/port_rcv_data_64").scale, 4);
  EXPECT_EQ(Info("efa", "port/tx_bytes").scale, 1);
  EXPECT_EQ(Info("mlx5", "ethtool/rx_prio7_pause_duration").scale, 1e-6);
}

TEST(Catalog, PrefersOneViewOfTheSameEvents) {
  const std::vector<std::vector<std::string>> better_and_worse = {
      {"mlx4", "counters_ext/port_xmit_data_64", "counters/port_xmit_data"},
      {"bnxt_re", "port/tx_bytes", "counters/port_xmit_data"},
      {"mana", "port/received_cnps", "device/received_cnp_count"},
      {"mlx5", "port/np_cnp_sent", "port/cc_tx_cnp_pkts"},
      {"mlx5", "counters/port_rcv_data", "port/rdma_rx_bytes"},
      {"mlx5", "ethtool/rx_prio3_pause", "ethtool/rx_pause_ctrl_phy"},
      {"efa", "resources/ah_exact", "resources/ah_estimated"}};
  for (const auto& row : better_and_worse) {
    SCOPED_TRACE(row[1]);
    EXPECT_NE(SignalOf(row[0], row[1]), "");
    EXPECT_EQ(SignalOf(row[0], row[1]), SignalOf(row[0], row[2]));
    EXPECT_LT(Info(row[0], row[1]).tier, Info(row[0], row[2]).tier);
  }
}

TEST(Catalog, AddsUpIpVersions) {
  EXPECT_EQ(SignalOf("irdma", "port/ip4InOctets"), "rx_bytes");
  EXPECT_EQ(SignalOf("irdma", "port/ip6InOctets"), "rx_bytes");
  EXPECT_EQ(Info("irdma", "port/ip4InOctets").tier,
            Info("irdma", "port/ip6InOctets").tier);
}

TEST(Catalog, KeysByDriverAndScope) {
  EXPECT_EQ(Info("mana", "port/rate_inc_events").bits, 64);
  EXPECT_EQ(Info("mana", "device/rate_inc_events").bits, 32);
  EXPECT_EQ(Info("mlx5", "port/vport_out_of_buffer").bits, 32);
  EXPECT_EQ(Info("bnxt_re", "port/out_of_buffer").bits, 64);
  EXPECT_EQ(Info("efa", "port/out_of_buffer").kind, CounterKind::kUnknown);
  EXPECT_EQ(Info("mlx5", "ethtool/rx_prio8_pause").kind, CounterKind::kUnknown);
}

TEST(Catalog, MapsWhatDriversAgreeOnWhenTheDriverIsUnknown) {
  EXPECT_EQ(SignalOf("", "port/tx_bytes"), "tx_bytes");
  EXPECT_EQ(SignalOf("newcomer", "port/out_of_buffer"), "rnr_sent");
  EXPECT_EQ(Info("", "port/out_of_buffer").bits, 64);
  EXPECT_EQ(Info("", "port/never_heard_of").kind, CounterKind::kUnknown);
}

TEST(Catalog, KnowsWhenACounterHasStuck) {
  EXPECT_TRUE(Info("", "counters/link_downed").IsSaturated(255));
  EXPECT_FALSE(Info("", "counters/link_downed").IsSaturated(254));
  EXPECT_FALSE(Info("rxe", "port/link_downed").IsSaturated(255));
  EXPECT_TRUE(Info("", "counters/port_xmit_wait").IsSaturated(0xffffffff));
  EXPECT_TRUE(Info("", "counters/port_xmit_data").IsSaturated(0xffffffff));
  EXPECT_FALSE(Info("", "counters/port_xmit_data").IsSaturated(0x100000000));
  EXPECT_FALSE(Info("mlx5", "port/out_of_buffer").IsSaturated(0xffffffff));
  EXPECT_TRUE(Info("ionic", "port/tx_rdma_cnp_pkts").IsSaturated(UINT64_MAX));
}

TEST(Catalog, FeedsResourceSignalsFromTenantsAlone) {
  for (const ResourceType& type : ResourceTypes()) {
    for (const auto method : {v1::AH_METHOD_EXACT, v1::AH_METHOD_ESTIMATED}) {
      const std::string name(ResourceCounterName(type, method));
      EXPECT_EQ(SignalOf("efa", "resources/" + name), type.name);
      EXPECT_EQ(SignalOf("efa", "device_resources/" + name), "");
      EXPECT_EQ(Info("efa", "device_resources/" + name).kind,
                CounterKind::kGauge);
    }
  }
}

TEST(Catalog, GivesACounterSetThePortsKindsAndNoSignal) {
  const CounterInfo info = Info("mlx5", "set:qps/out_of_buffer");
  EXPECT_EQ(info.kind, CounterKind::kCumulative);
  EXPECT_EQ(info.bits, 32);
  EXPECT_EQ(info.unit, "events");
  EXPECT_EQ(info.signal, nullptr);
  EXPECT_EQ(Info("rxe", "set:flows/bytes").unit, "bytes");
  EXPECT_EQ(Info("rxe", "set:flows/packets").kind, CounterKind::kCumulative);
  EXPECT_EQ(Info("mlx5", "set:qps/brand_new").kind, CounterKind::kUnknown);
}

TEST(Catalog, KnowsThatBucketsAndTracepointsCountUp) {
  EXPECT_EQ(Info("", "cq_polls/latency_us<=8").kind, CounterKind::kCumulative);
  EXPECT_EQ(Info("", "cm_events/icm_send_req").kind, CounterKind::kCumulative);
  EXPECT_EQ(Info("", "ethtool/rx<=64").kind, CounterKind::kUnknown);
}

TEST(Catalog, GuessesADriverOnlyFromEvidence) {
  const auto guess = [](const std::vector<std::string>& names) {
    return GuessDriver(names);
  };
  EXPECT_EQ(guess({"tx_bytes", "send_wrs", "brand_new"}), "efa");
  EXPECT_EQ(guess({"out_of_buffer", "np_cnp_sent"}), "mlx5");
  EXPECT_EQ(guess({"tx_bytes", "rx_bytes"}), "");
  EXPECT_EQ(guess({"link_downed", "foreign_a", "foreign_b"}), "");
  EXPECT_EQ(guess({}), "");
}

TEST(Catalog, HasNoMisspeltSignalAndNoNameTwice) {
  for (const auto tables : {catalog::DriverTables(), catalog::SharedTables()}) {
    for (const catalog::Table& table : tables) {
      for (const catalog::Row& row : table.rows) {
        EXPECT_TRUE(row.signal.empty() || FindSignal(row.signal)) << row.signal;
      }
    }
  }
  std::set<std::string> keys;
  std::set<const SignalInfo*> fed;
  for (const auto& [driver, scope, name, info] : CatalogEntries()) {
    EXPECT_TRUE(keys.insert(absl::StrCat(driver, "/", scope, "/", name)).second)
        << name;
    if (info.signal == nullptr) continue;
    fed.insert(info.signal);
    EXPECT_EQ(info.kind == CounterKind::kGauge,
              info.signal->kind == CounterKind::kGauge)
        << name;
  }
  EXPECT_EQ(fed.size(), Signals().size());
}

TEST(Catalog, AgreesWithTheReferenceOnKindsAndWidths) {
  const std::string path = SharedPath("reference/counters.tsv");
  REQUIRE_OR_SKIP(!path.empty(), "the reference list of counters");
  const std::map<std::string, CounterKind> kinds = {
      {"cumulative", CounterKind::kCumulative},
      {"saturating", CounterKind::kSaturating},
      {"gauge", CounterKind::kGauge},
      {"unknown", CounterKind::kUnknown}};
  int compared = 0;
  const std::string table = FileContent(path);
  for (const absl::string_view line :
       absl::StrSplit(table, '\n', absl::SkipEmpty())) {
    const std::vector<std::string> row = absl::StrSplit(line, '\t');
    // The agent reads no counters of single memory regions.
    if (row[0] == "driver" || row[1] == "mr") continue;
    const CounterInfo info =
        LookUpCounter(absl::StrReplaceAll(row[0], {{"_ib", ""}}),
                      row[1] == "port_optional" ? "port" : row[1],
                      absl::StrReplaceAll(row[2], {{"{N}", "5"}}));
    EXPECT_EQ(info.kind, kinds.at(row[3])) << line;
    EXPECT_EQ(info.bits, row[4] == "unknown" ? 64 : std::stoi(row[4])) << line;
    ++compared;
  }
  EXPECT_GT(compared, 500);
}

std::string SignalsTable() {
  std::string text = "| Signal | Kind | Unit | Meaning |\n|---|---|---|---|\n";
  for (const SignalInfo& signal : Signals()) {
    absl::StrAppend(&text, "| `", signal.name, "` | ",
                    signal.kind == CounterKind::kGauge ? "gauge" : "count",
                    " | ", signal.unit, " | ", signal.description, " |\n");
  }
  return text;
}

std::string CountersTable(absl::string_view driver) {
  std::string text = "| Signal | Counters |\n|---|---|\n";
  for (const SignalInfo& signal : Signals()) {
    std::map<int, std::string> tiers;
    for (const CatalogEntry& entry : CatalogEntries()) {
      if (entry.driver != driver || entry.info.signal != &signal) continue;
      std::string& tier = tiers[entry.info.tier];
      absl::StrAppend(&tier, tier.empty() ? "`" : ", `",
                      entry.scope == "port" ? "" : entry.scope,
                      entry.scope == "port" ? "" : "/", entry.name, "`");
    }
    if (tiers.empty()) continue;
    absl::StrAppend(&text, "| `", signal.name, "` | ",
                    absl::StrJoin(tiers, "; else ",
                                  [](std::string* out, const auto& tier) {
                                    out->append(tier.second);
                                  }),
                    " |\n");
  }
  return text;
}

TEST(Catalog, IsWhatTheDocsSay) {
  const std::string marker =
      "<!-- Generated from here on: RDMASCOPE_UPDATE_DOCS=1 "
      "build/test-bin/catalog_test -->\n";
  const std::string path = SourcePath("docs/signals.md");
  const std::string page = FileContent(path);
  std::string current = absl::StrCat(page.substr(0, page.find(marker)), marker,
                                     "\n## All signals\n\n", SignalsTable());
  absl::string_view driver = "none yet";
  for (const CatalogEntry& entry : CatalogEntries()) {
    if (entry.driver == driver) continue;
    driver = entry.driver;
    absl::StrAppend(&current, "\n## ", driver.empty() ? "Any driver" : driver,
                    "\n\n", CountersTable(driver));
  }
  if (std::getenv("RDMASCOPE_UPDATE_DOCS") != nullptr) {
    std::ofstream(path) << current;
  }
  EXPECT_EQ(FileContent(path), current);
}

TEST(Catalog, EveryCounterHasAMeaning) {
  for (const CatalogEntry& entry : CatalogEntries()) {
    const std::string name = absl::StrReplaceAll(entry.name, {{"#", "3"}});
    EXPECT_THAT(MeaningOf(entry.scope, name, entry.info),
                testing::EndsWith("."))
        << entry.driver << " " << entry.scope << "/" << name;
  }
}

TEST(Catalog, AMeaningIsTheCountersOwnOrElseItsSignals) {
  const auto meaning = [](absl::string_view scope, absl::string_view name) {
    return MeaningOf(scope, name, LookUpCounter("mlx5", scope, name));
  };
  EXPECT_EQ(meaning("port", "np_cnp_sent"),
            FindSignal("cnp_sent")->description);
  EXPECT_EQ(meaning("cm_tx_retries", "req"), "Connection requests sent again.");
  EXPECT_EQ(meaning("device_resources", "qp"),
            "Live queue pairs. All owners together.");
  EXPECT_THAT(meaning("cm", "connect_us<=512"),
              testing::HasSubstr("from request to acceptance"));
  EXPECT_EQ(meaning("port", "novel"), "");
  EXPECT_EQ(meaning("novel", "req"), "");
}

}  // namespace
}  // namespace rdmascope
