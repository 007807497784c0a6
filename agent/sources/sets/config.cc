#include "agent/sources/sets/config.h"

#include <arpa/inet.h>
#include <fnmatch.h>

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "agent/sources/netlink/nldev.h"
#include "common/protocol.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

constexpr size_t kMaxNameLength = 64;
// 0 and 1 are each port's management QPs.
constexpr int64_t kFirstQp = 2;
constexpr int64_t kLastQp = (1 << 24) - 1;

absl::Status CheckName(const Setting& where, absl::string_view name) {
  const bool plain = absl::c_all_of(name, [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
  });
  if (plain && !name.empty() && name.size() <= kMaxNameLength) {
    return absl::OkStatus();
  }
  return where.Mistake(
      absl::StrCat(Quoted(name), " cannot be a name: use up to ",
                   kMaxNameLength, " letters, digits, \"_\", \"-\" and \".\""));
}

absl::StatusOr<std::vector<Setting>> AtLeastOne(const Setting& setting,
                                                absl::string_view example) {
  ASSIGN_OR_RETURN(std::vector<Setting> items, setting.OneOrMore());
  if (!items.empty()) return items;
  return setting.Mistake(
      absl::StrCat(Quoted(setting.key()), " needs a value, such as ", example));
}

absl::StatusOr<std::string> Word(const Setting& item) {
  ASSIGN_OR_RETURN(std::string text, item.Text());
  if (!text.empty() && text.find_first_of(", ") == std::string::npos)
    return text;
  return item.Mistake(
      absl::StrCat(Quoted(text), " is not one name; write several as [a, b]"));
}

absl::StatusOr<std::set<std::string>> Words(const Setting& setting,
                                            absl::string_view example) {
  ASSIGN_OR_RETURN(const auto items, AtLeastOne(setting, example));
  std::set<std::string> words;
  for (const Setting& item : items) {
    ASSIGN_OR_RETURN(std::string word, Word(item));
    words.insert(std::move(word));
  }
  return words;
}

// Also settles the rule's version of IP.
absl::Status ParsePrefix(const Setting& setting, FlowRule& rule,
                         IpPrefix& prefix) {
  if (!setting) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string text, setting.Text());
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(text, absl::MaxSplits('/', 1));
  const bool v6 = absl::StrContains(text, ':');
  const int bits = v6 ? 128 : 32;
  prefix.length = bits;
  if (inet_pton(v6 ? AF_INET6 : AF_INET, parts.first.c_str(),
                prefix.address.data()) != 1 ||
      (absl::StrContains(text, '/') &&
       !absl::SimpleAtoi(parts.second, &prefix.length)) ||
      prefix.length < 0 || prefix.length > bits) {
    return setting.Mistake(
        absl::StrCat(Quoted(setting.key()),
                     " must be an address or a prefix, such as 10.1.0.0/16 or "
                     "fd00::/8, not ",
                     Quoted(text)));
  }
  for (int bit = prefix.length; bit < bits; ++bit) {
    prefix.address[bit / 8] &= ~(0x80 >> bit % 8);
  }
  const auto network = v6 ? FlowRule::kIpv6 : FlowRule::kIpv4;
  if (rule.network != FlowRule::kAnyNetwork && rule.network != network) {
    return setting.Mistake("no packet has both an IPv4 and an IPv6 address");
  }
  rule.network = network;
  return absl::OkStatus();
}

absl::Status ParsePort(const Setting& setting, const FlowRule& rule,
                       std::optional<uint16_t>& port) {
  if (!setting) return absl::OkStatus();
  if (rule.transport == FlowRule::kAnyTransport) {
    return setting.Mistake(
        absl::StrCat(Quoted(setting.key()),
                     " needs \"protocol: tcp\" or \"protocol: udp\""));
  }
  ASSIGN_OR_RETURN(port, setting.Integer(1, UINT16_MAX));
  return absl::OkStatus();
}

absl::StatusOr<FlowRule> ParseFlowRule(const Setting& item) {
  RETURN_IF_ERROR(item.CheckKeys({"protocol", "source", "destination",
                                  "source_port", "destination_port"}));
  if (!item.is_map()) {
    return item.Mistake("the rule is empty; write {} to count every packet");
  }
  FlowRule rule;
  if (item["protocol"]) {
    ASSIGN_OR_RETURN(const size_t choice,
                     item["protocol"].Choice({"tcp", "udp"}));
    rule.transport = choice == 0 ? FlowRule::kTcp : FlowRule::kUdp;
  }
  RETURN_IF_ERROR(ParsePrefix(item["source"], rule, rule.source));
  RETURN_IF_ERROR(ParsePrefix(item["destination"], rule, rule.destination));
  RETURN_IF_ERROR(ParsePort(item["source_port"], rule, rule.source_port));
  RETURN_IF_ERROR(
      ParsePort(item["destination_port"], rule, rule.destination_port));
  return rule;
}

absl::Status ParseQps(const Setting& setting, SamplingPoint& point) {
  constexpr uint32_t kMasks[] = {kByThread, kByQpType, kByThread | kByQpType};
  ASSIGN_OR_RETURN(
      const size_t choice,
      setting.Choice({"by_process", "by_type", "by_process_and_type"}));
  point.auto_mask = kMasks[choice];
  return absl::OkStatus();
}

absl::Status ParseQpNumbers(const Setting& setting, SamplingPoint& point) {
  ASSIGN_OR_RETURN(const auto items, AtLeastOne(setting, "[412, 413]"));
  for (const Setting& item : items) {
    ASSIGN_OR_RETURN(const int64_t number, item.Integer(kFirstQp, kLastQp));
    point.qp_numbers.insert(number);
  }
  return absl::OkStatus();
}

absl::Status ParseOptional(const Setting& setting, SamplingPoint& point) {
  ASSIGN_OR_RETURN(point.optional, Words(setting, "[cc_rx_cnp_pkts]"));
  return absl::OkStatus();
}

absl::Status ParseFlows(const Setting& setting, SamplingPoint& point) {
  ASSIGN_OR_RETURN(
      const auto items,
      AtLeastOne(setting, "[{protocol: tcp, destination_port: 4420}]"));
  for (const Setting& item : items) {
    ASSIGN_OR_RETURN(const FlowRule rule, ParseFlowRule(item));
    point.flows.push_back(rule);
  }
  return absl::OkStatus();
}

constexpr struct {
  absl::string_view key;
  absl::Status (*parse)(const Setting&, SamplingPoint&);
} kKinds[] = {{"qps", ParseQps},
              {"qp_numbers", ParseQpNumbers},
              {"optional", ParseOptional},
              {"flows", ParseFlows}};

absl::StatusOr<SamplingPoint> ParsePoint(const Setting& item) {
  RETURN_IF_ERROR(item.CheckKeys(
      {"qps", "qp_numbers", "optional", "flows", "name", "counters"}));
  SamplingPoint point;
  for (const auto& [key, parse] : kKinds) {
    if (!item[key]) continue;
    if (!point.name.empty()) {
      return item[key].Mistake(
          absl::StrCat("a point cannot have both ", Quoted(point.name), " and ",
                       Quoted(key), "; start another with \"- \""));
    }
    point.name = std::string(key);
    RETURN_IF_ERROR(parse(item[key], point));
  }
  if (point.name.empty()) {
    return item.Mistake(
        "a point needs one of qps, qp_numbers, optional and flows");
  }
  if (const Setting name = item["name"]) {
    ASSIGN_OR_RETURN(point.name, name.Text());
    RETURN_IF_ERROR(CheckName(name, point.name));
  }
  if (const Setting counters = item["counters"]) {
    if (point.auto_mask == 0 && point.qp_numbers.empty()) {
      return counters.Mistake("\"counters\" is only for qps and qp_numbers");
    }
    ASSIGN_OR_RETURN(point.counters, Words(counters, "[out_of_buffer]"));
  }
  return point;
}

template <typename T>
bool Overlap(const std::set<T>& a, const std::set<T>& b) {
  return absl::c_any_of(a, [&](const T& each) { return b.contains(each); });
}

// Why one set cannot have both, or empty if it can.
absl::string_view Clash(const SamplingPoint& a, const SamplingPoint& b) {
  if (Contradict(a, b)) return kContradiction;
  if (a.auto_mask != 0 && b.auto_mask != 0) {
    return "the set would count each QP twice; write \"qps: "
           "by_process_and_type\", or make two sets";
  }
  if (!a.flows.empty() && !b.flows.empty()) {
    return "the device adds up all of a set's flows; list the rules in one "
           "point, or make two sets to count them apart";
  }
  if (Overlap(a.qp_numbers, b.qp_numbers) || Overlap(a.optional, b.optional)) {
    return "the set would count twice what both of them list";
  }
  return a.name == b.name ? "give each a \"name\" of its own" : "";
}

// Whether they surely share a port. What patterns do not show, the source finds
// out on the device.
bool SharePort(const CounterSetConfig& a, const CounterSetConfig& b) {
  const auto covers = [](const CounterSetConfig& wide,
                         const CounterSetConfig& narrow) {
    return absl::c_any_of(narrow.devices, [&](const std::string& pattern) {
      return absl::c_linear_search(wide.devices, pattern) ||
             absl::c_linear_search(wide.devices, "*") ||
             (pattern.find_first_of("*?[") == std::string::npos &&
              wide.Matches(pattern));
    });
  };
  return a.port == b.port && (covers(a, b) || covers(b, a));
}

absl::Status CheckFits(const Setting& where, const SamplingPoint& point,
                       const CounterSetConfig& set,
                       const std::vector<CounterSetConfig>& earlier_sets) {
  for (const SamplingPoint& other : set.points) {
    const absl::string_view clash = Clash(other, point);
    if (clash.empty()) continue;
    return where.Mistake(absl::StrCat("this point clashes with point ",
                                      Quoted(other.name), ": ", clash));
  }
  for (const CounterSetConfig& earlier : earlier_sets) {
    for (const SamplingPoint& other : earlier.points) {
      if (!Contradict(other, point) || !SharePort(earlier, set)) continue;
      return where.Mistake(absl::StrCat("this point contradicts set ",
                                        Quoted(earlier.name), ": ",
                                        kContradiction));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<CounterSetConfig> ParseSet(
    const Setting& entry, const std::vector<CounterSetConfig>& earlier_sets) {
  RETURN_IF_ERROR(CheckName(entry, entry.key()));
  RETURN_IF_ERROR(entry.CheckKeys({"devices", "port", "points"}));
  CounterSetConfig set{.name = entry.key()};
  ASSIGN_OR_RETURN(const auto devices, Words(entry["devices"], "\"mlx5_*\""));
  set.devices.assign(devices.begin(), devices.end());
  if (entry["port"]) {
    ASSIGN_OR_RETURN(set.port, entry["port"].Integer(1, UINT8_MAX));
  }
  ASSIGN_OR_RETURN(const auto items, entry["points"].List("point"));
  if (items.empty()) {
    return entry["points"].Mistake(
        "a set needs \"points\", such as \"- qps: by_process\"");
  }
  for (const Setting& item : items) {
    ASSIGN_OR_RETURN(SamplingPoint point, ParsePoint(item));
    RETURN_IF_ERROR(CheckFits(item, point, set, earlier_sets));
    point.scope = set.scope();
    set.points.push_back(std::move(point));
  }
  return set;
}

}  // namespace

std::string CounterSetConfig::scope() const { return scope::kSetPrefix + name; }

bool CounterSetConfig::Matches(const std::string& name_or_address) const {
  return !name_or_address.empty() &&
         absl::c_any_of(devices, [&](const std::string& pattern) {
           return fnmatch(pattern.c_str(), name_or_address.c_str(), 0) == 0;
         });
}

bool Contradict(const SamplingPoint& a, const SamplingPoint& b) {
  return (a.auto_mask != 0 && !b.qp_numbers.empty()) ||
         (b.auto_mask != 0 && !a.qp_numbers.empty());
}

absl::StatusOr<std::vector<CounterSetConfig>> ParseCounterSets(
    const Setting& setting) {
  if (!setting.is_empty() && !setting.is_map()) {
    return setting.Mistake(
        "counter_sets is not a list: start each set with its name and a colon");
  }
  ASSIGN_OR_RETURN(const std::vector<Setting> entries, setting.Entries());
  std::vector<CounterSetConfig> sets;
  for (const Setting& entry : entries) {
    ASSIGN_OR_RETURN(CounterSetConfig set, ParseSet(entry, sets));
    sets.push_back(std::move(set));
  }
  return sets;
}

}  // namespace rdmascope
