#ifndef RDMASCOPE_AGGREGATOR_RECOVERY_BACKUP_H_
#define RDMASCOPE_AGGREGATOR_RECOVERY_BACKUP_H_

#include <string>

#include "absl/status/statusor.h"
#include "aggregator/query/context.h"
#include "rdmascope/v1/admin.pb.h"

namespace rdmascope {

// Copies the store's data folder, with every database in it, while they are in
// use. A backup is a data folder, and has its name only once it is whole.
absl::StatusOr<v1::CreateBackupResponse> CreateBackup(
    const QueryContext& context, const v1::CreateBackupRequest& request);

// Verifies `backup`, and copies it to `data_dir`, which must be new or empty.
absl::Status Restore(const std::string& backup, const std::string& data_dir);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_RECOVERY_BACKUP_H_
