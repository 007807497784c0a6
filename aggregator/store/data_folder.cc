#include "aggregator/store/data_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/small_file.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {

namespace fs = std::filesystem;

absl::Status FileError(absl::string_view verb, const std::string& path,
                       std::error_code error) {
  return absl::FailedPreconditionError(
      absl::StrCat("cannot ", verb, " ", path, ": ", error.message()));
}

absl::Status CheckDataFolder(const std::string& dir) {
  const fs::path path = fs::path(dir) / kFormatFile;
  if (std::error_code error; !fs::exists(path, error) && !error) {
    return absl::NotFoundError(absl::StrCat(
        dir, " is not a data folder: it has no file ", kFormatFile));
  }
  ASSIGN_OR_RETURN(const std::string content, ReadSmallFile(path));
  const absl::string_view format = absl::StripAsciiWhitespace(content);
  if (format == kDataFormat) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the format of ", dir, " is ", Quoted(format), ", and this build reads ",
      Quoted(kDataFormat),
      ". Nothing was changed: run the version that wrote it, or restore a "
      "backup to another folder"));
}

absl::Status PrepareDataFolder(const std::string& dir) {
  RETURN_IF_ERROR(MakeFolder(dir));
  const absl::Status known = CheckDataFolder(dir);
  return absl::IsNotFound(known) ? MarkDataFolder(dir) : known;
}

absl::Status MarkDataFolder(const std::string& dir, absl::string_view format) {
  const std::string path = fs::path(dir) / kFormatFile;
  const std::string draft = path + ".new";
  if (!(std::ofstream(draft) << format << '\n' << std::flush)) {
    return FileError("write", draft);
  }
  RETURN_IF_ERROR(SyncPath(draft));
  if (rename(draft.c_str(), path.c_str()) != 0) return FileError("write", path);
  return SyncPath(dir);
}

absl::StatusOr<std::vector<std::string>> DatabasesIn(const std::string& dir) {
  std::vector<std::string> names;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(dir, error)) {
    // The aggregator can read its own folders. Others, such as lost+found, are
    // not its business.
    if (std::error_code other; fs::exists(entry.path() / "CURRENT", other)) {
      names.push_back(entry.path().filename());
    }
  }
  if (error) return FileError("list", dir, error);
  std::ranges::sort(names);
  return names;
}

absl::Status MakeFolder(const std::string& dir) {
  std::error_code error;
  fs::path parent = fs::absolute(dir, error).root_path();
  for (const fs::path& name : fs::absolute(dir, error).relative_path()) {
    const fs::path path = parent / name;
    if (!fs::is_directory(path, error)) {
      fs::create_directory(path, error);
      if (error) return FileError("make", dir, error);
      RETURN_IF_ERROR(SyncPath(parent));
    }
    parent = path;
  }
  return absl::OkStatus();
}

absl::Status SyncPath(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return FileError("open", path);
  const absl::Cleanup closer = [file] { close(file); };
  return fsync(file) == 0 ? absl::OkStatus() : FileError("sync", path);
}

}  // namespace rdmascope
