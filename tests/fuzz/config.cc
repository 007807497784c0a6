// The input is a config file, which both programs' parsers read.

#include "agent/sources/sets/config.h"

#include "absl/strings/match.h"
#include "agent/tenants/tenant_rules.h"
#include "aggregator/access/policy.h"
#include "aggregator/alerts/hooks.h"
#include "aggregator/diagnosis/rules.h"
#include "tests/fuzz/target.h"

namespace rdmascope::fuzz {

std::vector<std::string> Seeds() {
  return {
      R"(evaluation: {interval: 10s, delay: 5s}
detectors:
  leak: {min_duration: 5m, min_growth: "10", wait_share: 15%}
  cnp_storm: {min_rate: 2e4, severity: critical}
rules:
  - {name: slow, signal: rnr_sent, above: 1_000, match: {drivers: mlx5, labels: {pool: gpu}}}
  - {name: raw, counter: port/new, function: rate, below: 1, network: true}
)",
      "\xEF\xBB\xBF"
      "cell: east\r\nhooks:\r\n"
      "- {name: am, type: alertmanager, url: ['http://u:p@127.0.0.1:9093'], "
      "labels: {team: a}, resend: 300s}\r\n"
      "- {name: w, type: webhook, url: 'https://127.0.0.1/x', secret: "
      "0123456789abcdef, route: {kinds: [leak]}}\r\n",
      R"(access:
  tokens:
    - {role: join, name: nodes, hosts: 'i-.*', expires: 2030-01-31,
       sha256: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08}
  certificates: [{uri: 'spiffe://a/(.+)', role: agent, name: $1}, default]
  revoked: {serials: [4B2E], hosts: [i-1]}
  enrolment: {lifetime: 7d}
)",
      R"(tenant_rules:
  - {match: {cgroup: '/system.slice/(?P<unit>.*)'}, tenant: '${unit}', job: '${tenant}'}
)",
      R"(counter_sets:
  a:
    devices: &cards [mlx5_0, "0000:3b:00.*"]
    points: [{name: one, qp_numbers: [412]}, {name: ecn, optional: [cc_rx_ce_pkts]}]
  b:
    devices: *cards
    points:
      - name: nvme
        flows: [{protocol: tcp, source: "fd00:1::/32", destination_port: 4420}]
)"};
}

bool Try(absl::string_view input) {
  // Such keys name other files, which are not the fuzzer's to read.
  if (absl::StrContains(input, "file")) return false;
  bool valid = true;
  const auto check = [&](const absl::Status& status) {
    Require(status.ok() || (absl::IsInvalidArgument(status) &&
                            absl::StartsWith(status.message(), "in.yaml:")),
            "a mistake says where it is");
    valid &= status.ok();
  };
  const auto file = Setting::Parse(std::string(input), "in.yaml");
  check(file.status());
  if (!valid) return false;
  check(file->CheckKeys({"access", "cell", "counter_sets", "hooks",
                         "tenant_rules", "evaluation", "detectors", "rules"}));
  if (!valid) return false;

  const auto rules = Rules::Parse(*file);
  check(rules.status());
  if (rules.ok()) check(ParseHooks(*file, "", rules->kinds(), "").status());
  check(AccessPolicy::Parse((*file)["access"], "").status());
  check(ParseCounterSets((*file)["counter_sets"]).status());
  const auto tenants = TenantRules::Parse((*file)["tenant_rules"]);
  check(tenants.status());
  if (tenants.ok()) {
    std::string tenant, job;
    tenants->Apply({"/system.slice/a.service", "trainer", "0", "root", "a", ""},
                   tenant, job);
  }
  return valid;
}

}  // namespace rdmascope::fuzz
