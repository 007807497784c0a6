// hosts and host.

#include <map>
#include <set>

#include "aggregator/cli/commands/incidents.h"
#include "aggregator/cli/commands/registry.h"
#include "aggregator/cli/commands/resources.h"
#include "common/text.h"

namespace rdmascope::cli {
namespace {

Cell StateOf(const v1::HostSummary& host) {
  const std::string word =
      Word(v1::HostState_Name(host.state()), "HOST_STATE_");
  return {word, word,
          host.state() == v1::HOST_STATE_ACTIVE   ? Tone::kGood
          : host.state() == v1::HOST_STATE_SILENT ? Tone::kBad
                                                  : Tone::kDoubtful};
}

// "8 mlx5, 1 efa".
std::string Devices(const v1::HostSummary& host) {
  std::map<std::string, int> counts;
  for (const v1::Device& device : host.devices()) {
    ++counts[device.driver().empty() ? "other" : device.driver()];
  }
  if (counts.empty()) return "none seen";
  return absl::StrJoin(counts, ", ", [](std::string* text, const auto& count) {
    absl::StrAppend(text, count.second, " ", count.first);
  });
}

std::string StateOf(const v1::SourceStatus& source) {
  return Word(v1::SourceState_Name(source.state()), "SOURCE_STATE_");
}

std::string KindOf(const v1::HostFlag& flag) {
  return Word(v1::HostFlag::Kind_Name(flag.kind()), "KIND_");
}

Cell Troubles(const v1::HostSummary& host) {
  std::vector<std::string> troubles;
  for (const v1::HostFlag& flag : host.flags())
    troubles.push_back(KindOf(flag));
  for (const v1::SourceStatus& source : host.sources()) {
    if (source.state() == v1::SOURCE_STATE_DEGRADED ||
        source.state() == v1::SOURCE_STATE_UNAVAILABLE) {
      troubles.push_back(source.source() + " " + StateOf(source));
    }
  }
  const std::string text = absl::StrJoin(troubles, ", ");
  return {text, text, Tone::kDoubtful};
}

absl::StatusOr<Answer> Hosts(Context& context) {
  constexpr absl::string_view kStates[] = {"active", "silent", "maintenance",
                                           "departed", "retired"};
  const std::vector<std::string> states = context.arguments.List("state");
  for (const absl::string_view state : states) {
    if (std::ranges::count(kStates, state) == 0) {
      return BadFlag("state", UnknownChoice("state", state, kStates));
    }
  }
  ASSIGN_OR_RETURN(auto response,
                   context.aggregators.Ask<v1::ListHostsResponse>(
                       context.scope.As<v1::ListHostsRequest>()));
  auto& hosts = *response.mutable_hosts();
  hosts.erase(std::remove_if(hosts.begin(), hosts.end(),
                             [&](const v1::HostSummary& host) {
                               return !states.empty() &&
                                      std::ranges::count(
                                          states, StateOf(host).text) == 0;
                             }),
              hosts.end());

  Answer answer = AnswerWith(response);
  answer.csv = {{{"HOST", "host"},
                 {"", "host_id"},
                 {"STATE", "state"},
                 {"REPORTED", "last_report_time"},
                 {"DEVICES", "devices"},
                 {"TYPE", ""},
                 {"RACK", ""},
                 {"", "labels"},
                 {"", "agent_version"},
                 {"", "kernel_release"},
                 {"SIM", "simulated"},
                 {"TROUBLES", "troubles"}}};
  for (const v1::HostSummary& summary : hosts) {
    const v1::Host& host = summary.host();
    answer.csv.rows.push_back(
        {host.name(), host.id(), StateOf(summary),
         Relative(summary.last_report_time(), context.now), Devices(summary),
         Member(host.labels(), "instance_type"), Member(host.labels(), "rack"),
         Pairs(host.labels()), host.agent_version(), host.kernel_release(),
         Yes(host.simulated()), Troubles(summary)});
    if (summary.state() == v1::HOST_STATE_SILENT)
      answer.verdict = ExitCode::kFound;
  }
  answer.Show(answer.csv);
  if (hosts.empty()) answer.Say("No hosts match.");
  AddCoverage(response.coverage(), answer);
  return answer;
}

// One host's page, beyond what GetHost gives.
class HostPage {
 public:
  HostPage(Context& context, const v1::GetHostResponse& host, Answer& answer)
      : context_(context),
        host_(host),
        scope_(Scope::Of(host.coverage())),
        answer_(answer) {
    scope_.filter.add_hosts(host.summary().host().id());
  }

  absl::Status ShowIncidents() {
    Scope scope = scope_;
    scope.filter.add_hosts(host_.summary().host().name());
    ASSIGN_OR_RETURN(const auto response,
                     context_.aggregators.Ask<v1::ListIncidentsResponse>(
                         scope.As<v1::ListIncidentsRequest>()));
    AddMoreCoverage(response.coverage(), answer_);
    answer_.Show(IncidentTable(response.incidents(), context_.now),
                 "Incidents");
    return absl::OkStatus();
  }

  absl::Status ShowPorts() {
    Table table{{{"PORT"},
                 {"DRIVER"},
                 {"LINK"},
                 {"FIRMWARE"},
                 {"STATE"},
                 {"RATE"},
                 {"SENT"},
                 {"RECEIVED"},
                 {"SENT OVER TIME"}}};
    ASSIGN_OR_RETURN(const auto sent, Query("tx_bytes", true, false));
    ASSIGN_OR_RETURN(const auto received, Query("rx_bytes", true, false));
    ASSIGN_OR_RETURN(const auto trend, Query("tx_bytes", true, true));
    for (const v1::Device& device : host_.summary().devices()) {
      for (const v1::Port& port : device.ports()) {
        // Some drivers count only for the device as a whole.
        const auto values = [&](const v1::QueryRangeResponse& response) {
          for (const v1::Series& series : response.series()) {
            const std::string number = Member(series.group(), "port");
            if (Member(series.group(), "device") == device.name() &&
                (number == absl::StrCat(port.number()) ||
                 (number.empty() && device.ports_size() == 1))) {
              return ValuesOf(series, response);
            }
          }
          return std::vector<std::optional<double>>(1);
        };
        const auto state = Level("port_state", device, port);
        const auto rate = Level("link_rate", device, port);
        table.rows.push_back(
            {PortName(device.name(), port.number()), device.driver(),
             port.link_layer(), device.firmware_version(),
             Cell(state ? FormatPortState(*state) : "?", "",
                  state == kPortActive ? Tone::kGood : Tone::kBad),
             Cell(rate ? FormatLinkRate(*rate) : "?", "", Tone::kPlain, true),
             Amount(values(sent).back(), "bytes/s"),
             Amount(values(received).back(), "bytes/s"),
             Sparkline(values(trend))});
      }
    }
    answer_.Show(table, "Ports, in " + WindowOf(host_.coverage()));
    return absl::OkStatus();
  }

  absl::Status ShowSignals() {
    std::set<std::string> moving;
    for (const v1::CounterValue& counter : host_.counters()) {
      if (counter.rate() > 0) moving.insert(counter.signal());
    }
    for (const char* shown : {"", "tx_bytes", "rx_bytes"}) moving.erase(shown);
    Table table{{{"SIGNAL"}, {"MEAN"}, {"OVER TIME"}}};
    for (const std::string& signal : moving) {
      ASSIGN_OR_RETURN(const auto mean, Query(signal, false, false));
      ASSIGN_OR_RETURN(const auto trend, Query(signal, false, true));
      if (mean.series().empty() || trend.series().empty()) continue;
      table.rows.push_back(
          {signal, Amount(ValuesOf(mean.series(0), mean).back(), mean.unit()),
           Sparkline(ValuesOf(trend.series(0), trend))});
    }
    answer_.Show(table, "Other signals that moved, over all ports");
    return absl::OkStatus();
  }

  absl::Status ShowResources() {
    auto request = scope_.As<v1::ListResourceUsageRequest>();
    request.add_group_by("tenant");
    request.add_group_by("job");
    ASSIGN_OR_RETURN(
        const auto response,
        context_.aggregators.Ask<v1::ListResourceUsageResponse>(request));
    AddMoreCoverage(response.coverage(), answer_);
    answer_.Show(UsageTable(response, {"tenant", "job"}), "Verbs objects");
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<v1::QueryRangeResponse> Query(const std::string& signal,
                                               bool by_port, bool in_steps) {
    auto request = scope_.As<v1::QueryRangeRequest>();
    request.set_signal(signal);
    if (!by_port) request.add_group_by("fleet");
    const absl::Duration window = *scope_.end - *scope_.start;
    *request.mutable_step() =
        in_steps ? SparklineStep(window) : ToProto(window);
    auto response = context_.aggregators.Ask<v1::QueryRangeResponse>(request);
    if (response.ok()) AddMoreCoverage(response->coverage(), answer_);
    return response;
  }

  std::optional<double> Level(const char* signal, const v1::Device& device,
                              const v1::Port& port) const {
    for (const v1::CounterValue& counter : host_.counters()) {
      if (counter.signal() == signal && counter.device() == device.name() &&
          counter.port() == port.number() && counter.has_value()) {
        return static_cast<double>(counter.value());
      }
    }
    return std::nullopt;
  }

  Context& context_;
  const v1::GetHostResponse& host_;
  Scope scope_;
  Answer& answer_;
};

void ShowFacts(const v1::HostSummary& summary, absl::Time now, Answer& answer) {
  const v1::Host& host = summary.host();
  std::vector<std::vector<Cell>> facts = {
      {"Host", host.name() + (host.simulated() ? " [simulated]" : "")},
      {"Id", host.id() == host.name() ? "" : host.id()},
      {"State", StateOf(summary)},
      {"Reported", Relative(summary.last_report_time(), now)},
      {"First seen", Relative(summary.first_report_time(), now)},
      {"Labels", Pairs(host.labels())},
      {"Tenant", host.tenant()},
      {"Devices", Devices(summary)},
      {"Kernel", host.kernel_release()},
      {"Agent", host.agent_version()}};
  for (const v1::HostFlag& flag : summary.flags()) {
    facts.push_back({"Flagged", Cell(KindOf(flag) + ": " + flag.detail(), "",
                                     Tone::kDoubtful)});
  }
  answer.List(facts);
}

Table Sources(const v1::HostSummary& host) {
  Table table{{{"SOURCE"}, {"STATE"}, {"WHY"}}};
  for (const v1::SourceStatus& source : host.sources()) {
    std::set<std::string> causes;
    for (const v1::Problem& problem : source.problems()) {
      if (!problem.recovered()) causes.insert(problem.cause());
    }
    table.rows.push_back(
        {source.source(), StateOf(source), absl::StrJoin(causes, "; ")});
  }
  return table;
}

Table Counters(const v1::GetHostResponse& response) {
  Table table{{{"PORT", ""},
               {"", "device"},
               {"", "port"},
               {"COUNTER", "counter"},
               {"TENANT", "tenant"},
               {"JOB", "job"},
               {"INSTANCE", "instance"},
               {"VALUE", "value"},
               {"UNIT", "unit"},
               {"RATE", "rate"},
               {"SATURATED", "saturated"},
               {"SIGNAL", "signal"},
               {"", "simulated"}}};
  for (const v1::CounterValue& counter : response.counters()) {
    const bool counts = counter.kind() == v1::COUNTER_KIND_CUMULATIVE ||
                        counter.kind() == v1::COUNTER_KIND_SATURATING;
    table.rows.push_back(
        {PortName(counter.device(), counter.port()), counter.device(),
         Whole(counter.port()), counter.counter(), counter.tenant(),
         counter.job(), counter.instance(), Whole(IF_SET(counter, value)),
         counter.unit(),
         counts ? Amount(IF_SET(counter, rate), counter.unit() + "/s") : Cell(),
         Yes(counter.saturated()), counter.signal(),
         Yes(response.summary().host().simulated())});
  }
  return table;
}

absl::StatusOr<Answer> Host(Context& context) {
  auto request = context.scope.As<v1::GetHostRequest>();
  request.set_host(context.arguments.operands()[0]);
  ASSIGN_OR_RETURN(const auto response,
                   context.aggregators.Ask<v1::GetHostResponse>(request));
  Answer answer = AnswerWith(response);
  answer.csv = Counters(response);
  AddCoverage(response.coverage(), answer);
  ShowFacts(response.summary(), context.now, answer);
  if (context.arguments.Has("counters")) {
    answer.Show(answer.csv, "Counters, in " + WindowOf(response.coverage()));
  } else if (context.ForPeople()) {
    HostPage page(context, response, answer);
    RETURN_IF_ERROR(page.ShowIncidents());
    RETURN_IF_ERROR(page.ShowPorts());
    RETURN_IF_ERROR(page.ShowSignals());
    RETURN_IF_ERROR(page.ShowResources());
    answer.Show(Sources(response.summary()), "Sources");
  }
  return answer;
}

}  // namespace

Command HostsCommand() {
  return {{"hosts",
           "",
           "The hosts, and whether they report.",
           "",
           Flags{{"state", "STATES",
                  "Only these, of active, silent, maintenance, departed and "
                  "retired"}} +
               WindowFlags("5m") + FilterFlags() + RepeatFlags("one is silent"),
           {"hosts", "hosts --state silent,maintenance",
            "hosts --driver efa --output csv"}},
          Hosts};
}

Command HostCommand() {
  return {{"host",
           "HOST",
           "One host's ports, signals, objects, incidents and sources.",
           "HOST is a name or an id. JSON and CSV have its raw counters.",
           Flags{{"counters", "", "Show every raw counter instead"}} +
               WindowFlags("5m") + RepeatFlags(),
           {"host node7", "host node7 --since 2h", "host node7 --counters"}},
          Host};
}

}  // namespace rdmascope::cli
