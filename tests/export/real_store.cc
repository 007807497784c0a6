#include "tests/export/real_store.h"

#include <cmath>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "tests/support/environment.h"
#include "tests/support/http.h"

namespace rdmascope {
namespace {

namespace pb = google::protobuf;

int FreePort() {
  const std::string url = TestReceiver().url();
  return std::stoi(url.substr(url.rfind(':') + 1));
}

std::string PercentEncoded(const std::string& text) {
  std::string encoded;
  for (const unsigned char byte : text) {
    absl::StrAppendFormat(&encoded, "%%%02X", byte);
  }
  return encoded;
}

PromSeries SeriesOf(const pb::Struct& result) {
  PromSeries series;
  const auto& fields = result.fields();
  for (const auto& label : fields.at("metric").struct_value().fields()) {
    series.labels[label.first] = label.second.string_value();
  }
  const auto add = [&](const pb::Value& point) {
    const auto& pair = point.list_value().values();
    series.points[std::llround(pair[0].number_value() * 1000)] =
        std::stod(pair[1].string_value());
  };
  if (fields.contains("value")) add(fields.at("value"));
  if (fields.contains("values")) {
    for (const pb::Value& point : fields.at("values").list_value().values()) {
      add(point);
    }
  }
  return series;
}

}  // namespace

RealStore::RealStore(std::string program, const std::string& config)
    : program_(std::move(program)), port_(FreePort()) {
  dir_.Write("config.yaml", config);
  Start();
}

void RealStore::Start() {
  const std::string address = absl::StrCat("127.0.0.1:", port_);
  const bool prometheus = program_ == kPrometheus;
  process_ = std::make_unique<Subprocess>(
      prometheus
          ? std::vector<std::string>{program_,
                                     "--config.file=" +
                                         dir_.Path("config.yaml"),
                                     "--storage.tsdb.path=" + dir_.Path("data"),
                                     "--web.listen-address=" + address,
                                     "--web.enable-remote-write-receiver"}
          // Else it hides the last 30 seconds, and remembers what it answered.
          : std::vector<std::string>{
                program_, "-storageDataPath=" + dir_.Path("data"),
                "-httpListenAddr=" + address, "-search.latencyOffset=1s",
                "-search.disableCache", "-memory.allowedBytes=256MB"});
  Eventually([&] {
    return !process_->Running() ||
           !HttpGet(port_, prometheus ? "/-/ready" : "/health").empty();
  });
  if (!process_->Running()) {
    throw std::runtime_error(program_ + " did not start: " + process_->err());
  }
}

std::string RealStore::write_url() const {
  return absl::StrCat("http://127.0.0.1:", port_, "/api/v1/write");
}

std::vector<PromSeries> RealStore::Query(const std::string& promql,
                                         absl::Time time) {
  if (program_ == kVictoriaMetrics) HttpGet(port_, "/internal/force_flush");
  const std::string json = HttpGet(
      port_, absl::StrFormat("/api/v1/query?time=%.3f&query=%s",
                             absl::ToDoubleSeconds(time - absl::UnixEpoch()),
                             PercentEncoded(promql)));
  pb::Struct answer;
  if (!pb::util::JsonStringToMessage(json, &answer).ok() || json.empty()) {
    throw std::runtime_error(program_ + " did not answer " + promql);
  }
  std::vector<PromSeries> all;
  const auto& data = answer.fields().at("data").struct_value().fields();
  for (const pb::Value& result : data.at("result").list_value().values()) {
    all.push_back(SeriesOf(result.struct_value()));
  }
  return all;
}

std::string PromtoolComplaints(const std::string& exposition) {
  const TempDir dir;
  Subprocess promtool({"sh", "-c", "promtool check metrics < \"$0\"",
                       dir.Write("metrics", exposition)});
  const int code = promtool.Wait();
  return code == 0 ? "" : absl::StrCat(code, ": ", promtool.err());
}

}  // namespace rdmascope
