// It goes by docs/storage.md, not through the classes that write these
// databases, which stop at the first damage and read only what they need.

#include "aggregator/recovery/verify.h"

#include <fcntl.h>
#include <snappy.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <optional>

#include "absl/strings/str_cat.h"
#include "aggregator/alerts/matchers.h"
#include "aggregator/store/coding.h"
#include "aggregator/store/data_folder.h"
#include "aggregator/store/database.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "rdmascope/store/v1/export.pb.h"
#include "rdmascope/v1/alert.pb.h"
#include "rdmascope/v1/enrolment.pb.h"

namespace rdmascope {
namespace {

constexpr size_t kMaxDamageListed = 100;

absl::Status Require(bool condition, absl::string_view otherwise) {
  return condition ? absl::OkStatus() : absl::DataLossError(otherwise);
}

absl::Status Parse(absl::string_view bytes, google::protobuf::Message&& into) {
  return Require(into.ParseFromString(std::string(bytes)), "it does not parse");
}

bool IsInUse(const std::filesystem::path& database) {
  const int file = open((database / "LOCK").c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  struct flock lock = {.l_type = F_WRLCK};
  const bool held = fcntl(file, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
  close(file);
  return held;
}

// One database's records, a first byte of their keys at a time.
class Records {
 public:
  Records(const std::string& name, const Database& database, Verdict& verdict)
      : name_(name), database_(database), verdict_(verdict) {}

  // `check` gets a key without its first byte, and the value.
  void Check(char first_byte, const std::string& what,
             const std::function<absl::Status(absl::string_view,
                                              absl::string_view)>& check) {
    const auto visit = [&](absl::string_view key, absl::string_view value) {
      verdict_.sound[what] +=
          verdict_.Check(absl::StrCat(name_, ": key ", Quoted(key)),
                         check(key.substr(1), value));
      return absl::OkStatus();
    };
    verdict_.Check(name_, database_.ForEach(first_byte, visit));
  }

  absl::StatusOr<std::string> Get(absl::string_view key) const {
    ASSIGN_OR_RETURN(std::optional<std::string> value, database_.Get(key));
    if (value) return *std::move(value);
    return absl::DataLossError(
        absl::StrCat("key ", Quoted(key), " is missing"));
  }

 private:
  const std::string& name_;
  const Database& database_;
  Verdict& verdict_;
};

void VerifyIncidents(Records& records) {
  records.Check('I', "incidents", [&](auto id, absl::string_view value) {
    v1::Incident incident;
    RETURN_IF_ERROR(
        Require(value.size() > 8 &&
                    incident.ParseFromString(std::string(value.substr(8))) &&
                    incident.id() == id,
                "it is not that incident"));
    ASSIGN_OR_RETURN(const std::string last, records.Get("sequence"));
    ASSIGN_OR_RETURN(const std::string changed,
                     records.Get(absl::StrCat("C", value.substr(0, 8))));
    return Require(changed == id && value.substr(0, 8) <= last,
                   "its sequence number is not its own");
  });
  records.Check('C', "incident changes", [&](auto sequence, auto id) {
    ASSIGN_OR_RETURN(const std::string incident,
                     records.Get(absl::StrCat("I", id)));
    return Require(incident.substr(0, 8) == sequence,
                   "it is not its incident's last change");
  });
  records.Check('T', "incident outlines",
                [&](absl::string_view key, auto value) {
                  RETURN_IF_ERROR(Require(key.size() > 16, "it is too short"));
                  RETURN_IF_ERROR(
                      records.Get(absl::StrCat("I", key.substr(16))).status());
                  return Parse(value, v1::Incident());
                });
}

void VerifyAlerts(Records& records) {
  records.Check('S', "silences", [](auto id, absl::string_view value) {
    v1::Silence silence;
    RETURN_IF_ERROR(Require(
        silence.ParseFromString(std::string(value)) && silence.id() == id,
        "it is not that silence"));
    return CompileMatchers(silence.matchers(), nullptr).status();
  });
  records.Check('O', "outbox records", [](absl::string_view key, auto value) {
    const absl::string_view part =
        key.substr(std::min(key.find('\0'), key.size()));
    if (part == absl::string_view("\0r", 2)) {
      return Require(value.size() >= 16, "it is too short");
    }
    RETURN_IF_ERROR(
        Require(part.size() > 2 &&
                    (part[1] == 't' || (part[1] == 'q' && part.size() == 10)),
                "it is no key of an outbox"));
    return Parse(value, v1::Notification());
  });
}

void VerifyEnrolments(Records& records) {
  records.Check('E', "enrolments", [](auto, absl::string_view value) {
    return Parse(value, v1::Enrolment());
  });
}

// A time, a flag, and the series of a host.
absl::Status CheckExportedHost(absl::string_view value) {
  std::string plain;
  store::v1::ExportedHost host;
  RETURN_IF_ERROR(Require(
      value.size() >= 9 &&
          snappy::Uncompress(value.data() + 9, value.size() - 9, &plain) &&
          host.ParseFromString(plain),
      "it does not parse"));
  return Require(BigEndian(host.heard_ms(), 8) == value.substr(0, 8),
                 "its two times differ");
}

void VerifyExport(Records& records) {
  const auto after_name = [](absl::string_view key) {
    return key.size() - std::min(key.find('\0'), key.size() - 1) - 1;
  };
  records.Check('C', "remote write cursors", [](auto, absl::string_view value) {
    return Parse(value, store::v1::ExportCursor());
  });
  records.Check('H', "remote write hosts",
                [](auto, auto value) { return CheckExportedHost(value); });
  records.Check('G', "remote write gaps", [&](auto key, auto value) {
    RETURN_IF_ERROR(Require(after_name(key) > 8, "it is too short"));
    return CheckExportedHost(value);
  });
  records.Check('Q', "remote write requests", [&](auto key, auto value) {
    return Require(
        after_name(key) == 9 && value.size() > 4 &&
            snappy::IsValidCompressedBuffer(value.data() + 4, value.size() - 4),
        "it is no request");
  });
}

void VerifyDatabase(const std::filesystem::path& dir, const std::string& name,
                    Verdict& verdict) {
  const auto database = Database::OpenReadOnly(dir / name);
  if (!verdict.Check(name, database.status())) return;
  verdict.sound["databases' checksums"] +=
      verdict.Check(name, (*database)->VerifyChecksums());
  Records records(name, **database, verdict);
  const absl::StatusOr<std::string> version = records.Get("version");
  if (!verdict.Check(name, version.ok()
                               ? Require(*version == kDatabaseVersion,
                                         absl::StrCat("its version is not ",
                                                      kDatabaseVersion))
                               : version.status())) {
    return;
  }
  if (name == kHistoryFolder) VerifyHistory(**database, verdict);
  if (name == kIncidentsFolder) VerifyIncidents(records);
  if (name == kAlertsFolder) VerifyAlerts(records);
  if (name == kEnrolmentsFolder) VerifyEnrolments(records);
  if (name == kExportFolder) VerifyExport(records);
}

}  // namespace

bool Verdict::Check(absl::string_view where, const absl::Status& status) {
  if (!status.ok() && ++damaged <= kMaxDamageListed) {
    damage.push_back(absl::StrCat(where, ": ", status.message()));
  }
  return status.ok();
}

absl::StatusOr<Verdict> Verify(const std::string& dir) {
  RETURN_IF_ERROR(CheckDataFolder(dir));
  if (IsInUse(std::filesystem::path(dir) / kHistoryFolder)) {
    return absl::FailedPreconditionError(absl::StrCat(
        "an aggregator has ", dir, " open; stop it, or verify a backup"));
  }
  Verdict verdict;
  ASSIGN_OR_RETURN(const std::vector<std::string> names, DatabasesIn(dir));
  for (const std::string name :
       {kHistoryFolder, kIncidentsFolder, kAlertsFolder}) {
    verdict.Check(name, Require(std::ranges::count(names, name) > 0,
                                "the database is missing, or cannot be read"));
  }
  for (const std::string& name : names) VerifyDatabase(dir, name, verdict);
  return verdict;
}

}  // namespace rdmascope
