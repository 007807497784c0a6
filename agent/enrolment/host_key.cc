#include "agent/enrolment/host_key.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "common/small_file.h"
#include "common/status_macros.h"
#include "common/tls/issuer.h"
#include "common/unique_fd.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

bool SyncFolder(const std::string& path) {
  const UniqueFd folder(open(path.c_str(), O_DIRECTORY | O_CLOEXEC));
  return folder.valid() && fsync(folder.get()) == 0;
}

absl::Status Save(const std::filesystem::path& path, const std::string& key) {
  const std::filesystem::path folder = path.parent_path();
  const std::string draft = path.string() + ".new";
  const auto failure = [&] {
    return absl::ErrnoToStatus(errno, "cannot save a key as " + path.string());
  };
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) return failure();
  unlink(draft.c_str());
  const UniqueFd file(
      open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file.valid()) return failure();
  errno = ENOSPC;  // What a short write means.
  if (write(file.get(), key.data(), key.size()) != std::ssize(key) ||
      fsync(file.get()) != 0 || std::rename(draft.c_str(), path.c_str()) != 0 ||
      !SyncFolder(folder) || !SyncFolder(folder / "..")) {
    return failure();
  }
  return absl::OkStatus();
}

}  // namespace

std::string HostKeyPath(const std::string& state_dir,
                        const std::string& host_id) {
  return absl::StrCat(state_dir, "/enrolment/",
                      absl::BytesToHexString(Sha256(host_id).substr(0, 8)),
                      ".key");
}

absl::StatusOr<KeyPair> LoadOrMakeHostKey(const std::string& path) {
  const CertificateSpec spec{.common_name = "not enrolled"};
  if (const auto kept = ReadSmallFile(path); kept.ok()) {
    absl::StatusOr<KeyPair> pair = SelfSigned(spec, *kept);
    if (!absl::IsInvalidArgument(pair.status())) return pair;
    spdlog::warn("{}: {}; making a new one", path,
                 std::string(pair.status().message()));
  } else if (!absl::IsNotFound(kept.status())) {
    return kept.status();
  }
  ASSIGN_OR_RETURN(const std::string key, NewPrivateKey());
  RETURN_IF_ERROR(Save(path, key));
  return SelfSigned(spec, key);
}

}  // namespace rdmascope
