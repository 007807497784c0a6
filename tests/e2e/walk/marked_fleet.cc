#include "tests/e2e/walk/marked_fleet.h"

#include <vector>

#include "aggregator/incidents/incident_log.h"
#include "common/proto_time.h"
#include "tests/aggregator/test_fleet.h"

namespace rdmascope {
namespace {

constexpr uint64_t kSeconds = 1800;

// Gives every text the marker, so that a field added later is covered too.
void MarkAll(google::protobuf::Message& message) {
  using Field = google::protobuf::FieldDescriptor;
  const auto& reflection = *message.GetReflection();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const Field* field = message.GetDescriptor()->field(i);
    if (field->cpp_type() == Field::CPPTYPE_MESSAGE) {
      MarkAll(field->is_repeated()
                  ? *reflection.AddMessage(&message, field)
                  : *reflection.MutableMessage(&message, field));
    } else if (field->cpp_type() == Field::CPPTYPE_STRING) {
      field->is_repeated() ? reflection.AddString(&message, field, kMarker)
                           : reflection.SetString(&message, field, kMarker);
    }
  }
}

std::vector<v1::Incident> Incidents(absl::Time end) {
  v1::Incident theirs;
  MarkAll(theirs);
  theirs.set_state(v1::INCIDENT_STATE_CLEARED);
  theirs.set_severity(v1::SEVERITY_WARNING);
  *theirs.mutable_onset_time() = ToProto(end - absl::Minutes(9));
  *theirs.mutable_open_time() = ToProto(end - absl::Minutes(8));
  *theirs.mutable_end_time() = ToProto(end - absl::Minutes(2));
  *theirs.mutable_clear_time() = ToProto(end - absl::Minutes(1));
  v1::Finding& finding = *theirs.mutable_findings(0);
  *finding.mutable_onset_time() = theirs.onset_time();
  *finding.mutable_end_time() = theirs.end_time();

  // Only what is so of red's own port is without the marker.
  v1::Incident both = theirs;
  both.set_id("zqx-both");
  both.add_tenants("red");
  both.add_hosts("shared");
  both.mutable_changes(0)->add_hosts("shared");
  v1::Finding& reds = *both.add_findings() = finding;
  reds.MergeFrom(
      ParseProto<v1::Finding>("host: 'shared' host_id: 'shared' device: 'dev0' "
                              "port: 1 tenants: 'red'"));

  v1::Incident open = both;
  open.set_id("zqx-open");
  // This kind waits five minutes for its sign to show again after a start.
  open.set_kind("exhaustion");
  open.mutable_findings(1)->set_kind("exhaustion");
  open.mutable_findings(1)->clear_end_time();
  // Only an operator's rule can choose the name of a figure.
  open.mutable_findings(1)->clear_evidence();
  open.set_state(v1::INCIDENT_STATE_OPEN);
  open.clear_end_time();
  open.clear_clear_time();
  return {theirs, both, open};
}

void AddTenant(const std::string& tenant, uint64_t t, double start,
               std::vector<TestSet>& sets, std::vector<TestOwner>& owners) {
  const bool marked = tenant == kMarker;
  owners.push_back(
      {tenant, {{"qp", 4}, {"ah_exact", t}}, marked ? 2U : 1U, tenant});
  const auto traced = [&](const char* scope, const char* counter,
                          const std::string& instance) {
    sets.push_back(
        {{{counter, t}}, scope, 0, 0, tenant, tenant, instance, start});
  };
  traced("ah_calls", "creates", "");
  traced("ah_errors", "failures", "ENOMEM");
  traced("cm", "attempts", "");
  traced("cm_peers", "rejects", marked ? kMarker : "10.0.0.2");
  sets.push_back(
      {{{tenant, t}}, "set:" + tenant, 1, 0, tenant, tenant, tenant});
}

TestTick TickOf(TestHost& host, const std::vector<std::string>& tenants,
                uint64_t t, double start) {
  const uint64_t cnps = t < 900 ? 0 : (t - 900) * 500'000;
  std::vector<TestSet> sets = {
      {{{"np_cnp_sent", cnps}, {"local_ack_timeout_err", 0}}},
      {{{"state", 4}}, "status"},
      {.counters = {{"packets", t}}, .scope = "set:zqx", .instance = kMarker}};
  if (host.schema().devices_size() > 1) {
    sets.push_back({{{"np_cnp_sent", cnps}, {kMarker, t}}, "port", 1, 1});
  }
  std::vector<TestOwner> owners;
  for (const std::string& tenant : tenants) {
    AddTenant(tenant, t, start, sets, owners);
  }
  TestTick tick = host.Tick(start + static_cast<double>(t), sets, owners);
  for (v1::ProcessUsage& usage : *tick.batch.mutable_processes()) {
    usage.mutable_process()->set_command(usage.process().tenant());
  }
  if (t == kSeconds) tick.batch.set_farewell(v1::FAREWELL_HOST_DEPARTING);
  return tick;
}

void GiveToMarked(TestHost& host) {
  MarkAll(*host.device().mutable_assignment());
  host.host().set_name(kMarker);
  host.host().set_tenant(kMarker);
  (*host.host().mutable_labels())[kMarker] = kMarker;
}

}  // namespace

void WriteMarkedFleet(const std::string& data_dir, absl::Time end) {
  const auto start =
      static_cast<double>(absl::ToUnixSeconds(end) * 1000 - kEpochMs) / 1000 -
      kSeconds;
  TestHost shared("shared");
  TestHost handed("handed");
  TestHost theirs(kMarker);
  GiveToMarked(theirs);
  theirs.device().mutable_ports(0)->add_addresses("10.0.0.2");
  (*shared.device().mutable_limits())["ah"] = 10'000;
  shared.host().set_tenant(kMarker);
  shared.schema().MergeFrom(ParseProto<v1::Schema>(R"(
      devices { id: "zqx" name: "zqx" driver: "mlx5" ports { number: 1 }
                assignment { tenant: "zqx" job: "zqx" } }
      sources { source: "netlink" state: SOURCE_STATE_DEGRADED
                scopes: ["port", "resources", "set:zqx"]
                problems { scope: "resources" cause: "cannot see zqx" }
                problems { device: "zqx" cause: "is away" }
                problems { scope: "set:zqx" counter: "zqx" cause: "full" } })"));
  for (TestHost* host : {&shared, &handed, &theirs}) host->Reboot(start - 60);

  const auto store = Must(Store::Open({.dir = data_dir}));
  std::vector<Delivery> deliveries;
  const auto send = [&](TestHost& host, const std::vector<std::string>& tenants,
                        uint64_t t) {
    const TestTick tick = TickOf(host, tenants, t, start);
    deliveries.push_back({Must(store->Prepare(tick.schema))});
    *deliveries.back().batches.Add() = tick.batch;
  };
  for (uint64_t t = 10; t <= kSeconds; t += 10) {
    if (t == 1600) GiveToMarked(handed);
    send(shared, {"red", kMarker}, t);
    send(handed, {t < 1600 ? "red" : kMarker}, t);
    send(theirs, {kMarker}, t);
  }
  ASSERT_OK(store->Commit(deliveries, end));
  for (const Delivery& delivery : deliveries) {
    ASSERT_TRUE(delivery.outcome.refused().empty())
        << delivery.outcome.DebugString();
  }
  ASSERT_OK(Must(IncidentLog::Open(data_dir))->Record(Incidents(end)));
}

}  // namespace rdmascope
