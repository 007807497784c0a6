// RunReplay.

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "aggregator/diagnosis/backtest.h"
#include "aggregator/diagnosis/correlation/correlator.h"
#include "aggregator/diagnosis/rulebook.h"
#include "aggregator/store/interner.h"
#include "common/text.h"
#include "google/protobuf/io/zero_copy_stream_impl.h"
#include "google/protobuf/util/delimited_message_util.h"

namespace rdmascope {
namespace {

namespace protobuf = google::protobuf;

constexpr int kBufferBytes = 1 << 16;

// Time that passes with nothing in a recording is evaluated all the same, but
// not for ever.
constexpr int64_t kLongestLullMs = 2 * Engine::kHostMemoryMs;

class Replay {
 public:
  Replay(const Rules::Book& book, UnixMs start,
         protobuf::io::ZeroCopyOutputStream& out)
      : out_(out),
        engine_(book.lookout, book.cadence, start),
        correlator_(book.kinds, {}, nullptr) {}

  absl::Status Play(v1::ReplayRecord& record) {
    const UnixMs now = record.arrival_unix_ms();
    if (now <= 0 || now - engine_.next_due() > kLongestLullMs) {
      return absl::InvalidArgumentError(
          "arrival_unix_ms must be set, and within two days of the one before");
    }
    while (engine_.next_due() <= now) RETURN_IF_ERROR(Evaluate());
    if (!record.has_request()) return absl::OkStatus();

    v1::ReportRequest& request = *record.mutable_request();
    std::shared_ptr<const HostSchema>& schema = schemas_[record.stream()];
    if (request.has_schema()) {
      ASSIGN_OR_RETURN(schema, HostSchema::Make(request.schema(), interner_));
    } else if (schema == nullptr) {
      return absl::InvalidArgumentError("its stream has had no schema");
    }
    for (v1::Batch& batch : *request.mutable_batches()) {
      RETURN_IF_ERROR(schema->Check(batch));
      engine_.Add(schema, batch, now);
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Evaluate() {
    std::vector<v1::Incident> news;
    engine_.AdvanceTo(engine_.next_due(),
                      [&](UnixMs time, const std::vector<Finding>& findings) {
                        correlator_.Update(time, findings, news);
                      });
    for (const v1::Incident& incident : news) {
      if (!protobuf::util::SerializeDelimitedToZeroCopyStream(incident,
                                                              &out_)) {
        return absl::UnavailableError("cannot write to standard output");
      }
    }
    return absl::OkStatus();
  }

  protobuf::io::ZeroCopyOutputStream& out_;
  Interner interner_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<const HostSchema>> schemas_;
  Engine engine_;
  Correlator correlator_;
};

}  // namespace

absl::Status RunReplay(const std::string& path, const Rules& rules) {
  const int fd = path == "-" ? dup(STDIN_FILENO)
                             : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return absl::ErrnoToStatus(errno, "cannot open " + Quoted(path));
  protobuf::io::FileInputStream in(fd, kBufferBytes);
  in.SetCloseOnDelete(true);
  protobuf::io::FileOutputStream out(STDOUT_FILENO);

  std::optional<Replay> replay;
  v1::ReplayRecord record;
  for (uint64_t number = 1;; ++number) {
    bool at_end = false;
    record.Clear();
    absl::Status status =
        absl::DataLossError("it is cut short, or is no ReplayRecord");
    if (protobuf::util::ParseDelimitedFromZeroCopyStream(&record, &in,
                                                         &at_end)) {
      if (!replay) replay.emplace(rules.book(), record.arrival_unix_ms(), out);
      status = replay->Play(record);
    } else if (in.GetErrno() != 0) {
      return absl::ErrnoToStatus(in.GetErrno(), "cannot read " + Quoted(path));
    } else if (at_end) {
      break;
    }
    if (!status.ok()) {
      return {status.code(),
              absl::StrCat("record ", number, ": ", status.message())};
    }
  }
  if (out.Flush()) return absl::OkStatus();
  return absl::ErrnoToStatus(out.GetErrno(), "cannot write to standard output");
}

}  // namespace rdmascope
