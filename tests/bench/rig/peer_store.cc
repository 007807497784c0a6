#include "tests/bench/rig/peer_store.h"

#include <httplib.h>

#include <algorithm>
#include <deque>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "aggregator/export/wire/write_request.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "tests/bench/rig/meters.h"
#include "tests/support/environment.h"

namespace rdmascope::bench {
namespace {

// Five times what Prometheus's own sender puts in one.
constexpr size_t kSamplesARequest = 10'000;

const char* ProgramOf(PeerStore::Kind kind) {
  return kind == PeerStore::kPrometheus ? "prometheus" : "victoria-metrics";
}

bool Succeeded(const httplib::Result& result) {
  return result && result->status / 100 == 2;
}

void AddBatch(const v1::Schema& schema, const v1::Batch& batch,
              WriteRequestBuilder& request) {
  const uint64_t* value = batch.values().data();
  std::string metric;
  for (const v1::CounterSet& set : schema.sets()) {
    const std::string port = absl::StrCat(set.port());
    const WriteRequestBuilder::Label labels[] = {
        {"device", schema.devices(static_cast<int>(set.device())).name()},
        {"host", schema.host().name()},
        {"port", port},
        {"rack", schema.host().labels().at("rack")}};
    for (const std::string& name :
         schema.layouts(static_cast<int>(set.layout())).names()) {
      metric.assign("rdma_").append(name);
      request.StartSeries(metric, labels);
      request.AddSample(batch.unix_ms(), static_cast<double>(*value++));
    }
  }
}

}  // namespace

int FreePort() {
  httplib::Server server;
  const int port = server.bind_to_any_port("127.0.0.1");
  std::thread listening([&] { server.listen_after_bind(); });
  Eventually([&] { return server.is_running(); });
  server.stop();
  listening.join();
  return port;
}

std::string VersionOf(const std::string& program) {
  Subprocess process({program, "--version"});
  Require(process.Wait() == 0, program + " is installed");
  const std::string text = process.out() + process.err();
  const absl::string_view version = absl::StripAsciiWhitespace(
      absl::string_view(text).substr(0, text.find_first_of("(\n")));
  // Debian's VictoriaMetrics is built without one.
  return version.empty() ? "version not stated" : std::string(version);
}

PeerStore::PeerStore(Kind kind) : kind_(kind) {
  const int port = FreePort();
  const std::string address = absl::StrCat("127.0.0.1:", port);
  const std::string data = dir_.Path("data");
  process_.emplace(
      kind == kPrometheus
          ? std::vector<std::string>{ProgramOf(kind),
                                     "--config.file=" +
                                         dir_.Write("empty.yml", ""),
                                     "--storage.tsdb.path=" + data,
                                     "--web.listen-address=" + address,
                                     "--web.enable-remote-write-receiver",
                                     "--web.enable-admin-api"}
          : std::vector<std::string>{ProgramOf(kind),
                                     "-storageDataPath=" + data,
                                     "-httpListenAddr=" + address});
  client_ = std::make_unique<httplib::Client>("127.0.0.1", port);
  client_->set_keep_alive(true);
  client_->set_tcp_nodelay(true);
  client_->set_read_timeout(600);
  client_->set_default_headers({{"Accept-Encoding", "identity"}});
  Require(Eventually([&] { return Succeeded(client_->Get("/-/ready")); }),
          name() + " starts: " + process_->err());
}

PeerStore::~PeerStore() = default;

std::string PeerStore::name() const {
  return kind_ == kPrometheus ? "Prometheus" : "VictoriaMetrics";
}

std::string PeerStore::version() const { return VersionOf(ProgramOf(kind_)); }

void PeerStore::Write(const LoadOptions& fleet) {
  std::deque<MadeUpHost> hosts;
  std::vector<v1::Schema> schemas;
  schemas.reserve(fleet.hosts);
  for (int i = 0; i < fleet.hosts; ++i) {
    schemas.push_back(
        hosts.emplace_back(fleet.shape, i, fleet.StartOf(i)).Schema());
  }
  WriteRequestBuilder request;
  const auto send = [&] {
    Require(Succeeded(
                client_->Post("/api/v1/write",
                              {{"Content-Encoding", "snappy"},
                               {"X-Prometheus-Remote-Write-Version", "0.1.0"}},
                              request.Finish(), "application/x-protobuf")),
            name() + " takes a request");
  };
  v1::Batch batch;
  while (hosts.front().next_ms() < fleet.end_ms) {
    for (int i = 0; i < fleet.hosts; ++i) {
      batch.Clear();
      hosts[i].Next(batch);
      AddBatch(schemas[i], batch, request);
      if (request.samples() >= kSamplesARequest) send();
    }
  }
  if (request.samples() > 0) send();
  if (kind_ == kVictoriaMetrics) Post("/internal/force_flush");
}

void PeerStore::Post(const std::string& path) {
  Require(Succeeded(client_->Post(path, "", "text/plain")),
          absl::StrCat(name(), " answers ", path));
}

std::string PeerStore::Ask(const std::string& promql, int64_t time_ms) {
  const httplib::Result answer = client_->Get(
      "/api/v1/query",
      {{"query", promql},
       {"time", absl::StrFormat("%d.%03d", time_ms / 1000, time_ms % 1000)},
       {"nocache", "1"}},
      httplib::Headers());
  Require(Succeeded(answer), absl::StrCat(name(), " answers ", promql));
  return answer->body;
}

std::vector<PeerStore::Row> PeerStore::RowsOf(const std::string& answer) {
  google::protobuf::Struct json;
  Require(google::protobuf::util::JsonStringToMessage(answer, &json).ok(),
          "an answer is JSON");
  const auto& data = json.fields().at("data").struct_value().fields();
  std::vector<Row> rows;
  for (const auto& result : data.at("result").list_value().values()) {
    const auto& fields = result.struct_value().fields();
    Row& row = rows.emplace_back();
    row.value =
        std::stod(fields.at("value").list_value().values(1).string_value());
    for (const auto& [name, value] :
         fields.at("metric").struct_value().fields()) {
      row.labels[name] = value.string_value();
    }
  }
  std::ranges::sort(rows, std::greater(), &Row::value);
  return rows;
}

uint64_t PeerStore::SealedBytes() {
  if (kind_ == kPrometheus) {
    Post("/api/v1/admin/tsdb/snapshot");
    return FileBytes(dir_.Path("data/snapshots"));
  }
  Post("/internal/force_merge");
  for (double before = 0; CpuSeconds(pid()) - before > 0.2;) {
    before = CpuSeconds(pid());
    absl::SleepFor(absl::Seconds(5));
  }
  return FileBytes(dir_.Path("data/data")) +
         FileBytes(dir_.Path("data/indexdb"));
}

}  // namespace rdmascope::bench
