#ifndef RDMASCOPE_AGGREGATOR_RECOVERY_VERIFY_H_
#define RDMASCOPE_AGGREGATOR_RECOVERY_VERIFY_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace rdmascope {

class Database;

struct Verdict {
  // How much is sound, by what it is, such as "incidents".
  std::map<std::string, uint64_t> sound;
  uint64_t damaged = 0;
  // The first 100, each with where it is.
  std::vector<std::string> damage;

  // Notes an error as damage. Returns whether there was none.
  bool Check(absl::string_view where, const absl::Status& status);
};

// Reads all of a data folder, and changes nothing. An error means that it is no
// data folder, is of another format, or is in use.
absl::StatusOr<Verdict> Verify(const std::string& dir);

// The part of that for the database "history".
void VerifyHistory(const Database& database, Verdict& verdict);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_RECOVERY_VERIFY_H_
