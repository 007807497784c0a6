#include "aggregator/recovery/backup.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <functional>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "aggregator/recovery/verify.h"
#include "aggregator/store/data_folder.h"
#include "aggregator/store/store.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxBackupNameBytes = 100;

// Only its owner may look in, as enrolments hold a private key.
absl::Status MakePrivateFolder(const fs::path& path) {
  if (mkdir(path.c_str(), 0700) == 0) return absl::OkStatus();
  if (errno == EEXIST) {
    return absl::AlreadyExistsError(absl::StrCat(path.string(), " exists"));
  }
  return FileError("make", path);
}

void Remove(const fs::path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

absl::StatusOr<uint64_t> SizeOfDatabases(const fs::path& dir) {
  uint64_t bytes = 0;
  ASSIGN_OR_RETURN(const auto names, DatabasesIn(dir));
  for (const std::string& name : names) {
    std::error_code error;
    for (const auto& file : fs::directory_iterator(dir / name, error)) {
      bytes += file.file_size(error);
      if (error) break;
    }
    if (error) return FileError("measure", dir / name, error);
  }
  return bytes;
}

// `spare` is what must stay free.
absl::Status CheckRoom(const fs::path& dir, uint64_t bytes, uint64_t spare) {
  std::error_code error;
  const uint64_t free = fs::space(dir, error).available;
  if (error) return FileError("measure", dir, error);
  if (free >= bytes + spare) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      dir.string(), " has ", free, " bytes free, and the copy needs ", bytes,
      spare == 0 ? "" : " beyond --min_free_space"));
}

// Copies, never links: a backup must not share the damage of its original.
absl::Status CopyDatabases(const fs::path& from, const fs::path& to,
                           const std::function<bool()>& cancelled) {
  ASSIGN_OR_RETURN(const auto names, DatabasesIn(from));
  for (const std::string& name : names) {
    RETURN_IF_ERROR(MakePrivateFolder(to / name));
    std::error_code error;
    for (const auto& file : fs::directory_iterator(from / name, error)) {
      if (cancelled && cancelled()) {
        return absl::CancelledError("the caller has gone");
      }
      const fs::path copy = to / name / file.path().filename();
      fs::copy_file(file.path(), copy, error);
      // A backup may have been made read-only.
      if (!error)
        fs::permissions(copy, fs::perms::owner_write, fs::perm_options::add,
                        error);
      if (error) return FileError("write", copy, error);
      RETURN_IF_ERROR(SyncPath(copy));
    }
    if (error) return FileError("list", from / name, error);
    RETURN_IF_ERROR(SyncPath(to / name));
  }
  return SyncPath(to);
}

// Takes little time and no room, as it links files. Alerts come before
// incidents, so a restored aggregator may repeat a page but never omits one.
absl::Status Stage(const Store& store, const fs::path& staging) {
  const fs::path dir = store.options().dir;
  ASSIGN_OR_RETURN(const auto names, DatabasesIn(dir));
  for (const std::string& name : names) {
    const absl::Status status =
        name == kHistoryFolder
            ? store.Checkpoint(staging / name)
            : Database::Checkpoint(dir / name, staging / name);
    // A database that is not open is somebody's copy.
    if (!absl::IsNotFound(status)) RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> NameOf(const v1::CreateBackupRequest& request,
                                   absl::Time now) {
  const std::string& name = request.name();
  if (name.empty()) {
    return absl::FormatTime("%Y%m%dT%H%M%SZ", now, absl::UTCTimeZone());
  }
  if (name.size() <= kMaxBackupNameBytes &&
      std::ranges::all_of(name, [](char c) {
        return absl::ascii_isalnum(c) || c == '-' || c == '_';
      })) {
    return name;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("name: ", Quoted(name), " is not up to ",
                   kMaxBackupNameBytes, " letters, digits, '-' and '_'"));
}

// The log draws a new id, so that watchers' resume tokens from after the backup
// are not taken for its own.
absl::Status RenewIncidentLog(const fs::path& data_dir) {
  ASSIGN_OR_RETURN(const auto log, Database::Open(data_dir / kIncidentsFolder));
  Database::Changes changes(*log);
  changes.Delete("id");
  return log->Write(changes, Database::Durability::kSynced);
}

}  // namespace

absl::StatusOr<v1::CreateBackupResponse> CreateBackup(
    const QueryContext& context, const v1::CreateBackupRequest& request) {
  const StoreOptions& options = context.store.options();
  if (options.backup_dir.empty()) {
    return absl::FailedPreconditionError(
        "the aggregator was started without --backup_dir");
  }
  ASSIGN_OR_RETURN(const std::string name, NameOf(request, context.now));
  RETURN_IF_ERROR(MakeFolder(options.backup_dir));
  const fs::path root = options.backup_dir;
  if (std::error_code error;
      fs::exists(fs::symlink_status(root / name, error))) {
    return absl::AlreadyExistsError(
        absl::StrCat("name: there is a backup called ", Quoted(name)));
  }

  const fs::path staging = fs::path(options.dir) / kStagingFolder;
  const absl::Status alone = MakePrivateFolder(staging);
  if (absl::IsAlreadyExists(alone)) {
    return absl::AbortedError("another backup is under way");
  }
  RETURN_IF_ERROR(alone);
  const fs::path partial = root / (name + ".partial");
  const absl::Cleanup tidy = [&] {
    Remove(partial);
    Remove(staging);
  };
  RETURN_IF_ERROR(Stage(context.store, staging));
  ASSIGN_OR_RETURN(const uint64_t bytes, SizeOfDatabases(staging));
  RETURN_IF_ERROR(CheckRoom(root, bytes, options.min_free_bytes));

  Remove(partial);
  RETURN_IF_ERROR(MakePrivateFolder(partial));
  RETURN_IF_ERROR(CopyDatabases(staging, partial, context.cancelled));
  RETURN_IF_ERROR(MarkDataFolder(partial));
  if (rename(partial.c_str(), (root / name).c_str()) != 0) {
    return FileError("make", root / name);
  }
  RETURN_IF_ERROR(SyncPath(root));
  v1::CreateBackupResponse response;
  response.set_path(CleanName((root / name).string()));
  response.set_size_bytes(bytes);
  return response;
}

absl::Status Restore(const std::string& backup, const std::string& data_dir) {
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(data_dir, error)) {
    if (entry.path().filename() == "lost+found") continue;
    return absl::FailedPreconditionError(absl::StrCat(
        data_dir, " is not empty; move it aside, or restore to another"));
  }
  ASSIGN_OR_RETURN(const Verdict verdict, Verify(backup));
  if (verdict.damaged > 0) {
    return absl::DataLossError(absl::StrCat(
        backup, " is damaged, so nothing was restored: ", verdict.damage[0]));
  }
  RETURN_IF_ERROR(MakeFolder(data_dir));
  ASSIGN_OR_RETURN(const uint64_t bytes, SizeOfDatabases(backup));
  RETURN_IF_ERROR(CheckRoom(data_dir, bytes, 0));

  // Until the end, no aggregator will take it.
  RETURN_IF_ERROR(MarkDataFolder(data_dir, "an unfinished restore"));
  RETURN_IF_ERROR(CopyDatabases(backup, data_dir, nullptr));
  RETURN_IF_ERROR(RenewIncidentLog(data_dir));
  return MarkDataFolder(data_dir);
}

}  // namespace rdmascope
