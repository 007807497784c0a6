// The folder that --data_dir names. Its format is in a plain file, so that a
// newer one is refused before RocksDB touches anything.

#ifndef RDMASCOPE_AGGREGATOR_STORE_DATA_FOLDER_H_
#define RDMASCOPE_AGGREGATOR_STORE_DATA_FOLDER_H_

#include <cerrno>
#include <string>
#include <system_error>
#include <vector>

#include "absl/status/statusor.h"

namespace rdmascope {

// Of the folder, and of each database in it. They rise together.
inline constexpr char kDataFormat[] = "rdmascope data 1";
inline constexpr char kDatabaseVersion[] = "1";

// What is in it.
inline constexpr char kFormatFile[] = "FORMAT";
inline constexpr char kHistoryFolder[] = "history";
inline constexpr char kIncidentsFolder[] = "incidents";
inline constexpr char kAlertsFolder[] = "alerts";
inline constexpr char kEnrolmentsFolder[] = "enrolments";
// Exists once there has been a receiver of remote write.
inline constexpr char kExportFolder[] = "export";
// Exists only during a backup.
inline constexpr char kStagingFolder[] = "staging";

// Changes nothing. NotFound if `dir` has no format file, and FailedPrecondition
// if this build does not read the format.
absl::Status CheckDataFolder(const std::string& dir);

// Makes `dir` a data folder if it is none, and else checks it.
absl::Status PrepareDataFolder(const std::string& dir);

// Replaces its format file.
absl::Status MarkDataFolder(const std::string& dir,
                            absl::string_view format = kDataFormat);

// The names of its folders that hold a database, in order.
absl::StatusOr<std::vector<std::string>> DatabasesIn(const std::string& dir);

// Makes a folder and its parents so that they survive a power loss.
absl::Status MakeFolder(const std::string& dir);

// Writes a file's content, or a folder's names, to the disk.
absl::Status SyncPath(const std::string& path);

// Such as: cannot `verb` PATH: No space left on device
absl::Status FileError(absl::string_view verb, const std::string& path,
                       std::error_code error = {errno,
                                                std::generic_category()});

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_DATA_FOLDER_H_
