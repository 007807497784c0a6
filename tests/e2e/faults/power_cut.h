#ifndef RDMASCOPE_TESTS_E2E_FAULTS_POWER_CUT_H_
#define RDMASCOPE_TESTS_E2E_FAULTS_POWER_CUT_H_

#include <cstdint>
#include <random>
#include <string>

#include "tests/support/temp_dir.h"

namespace rdmascope {

// A folder for a program under the shim, which can lose power.
class VolatileFolder {
 public:
  VolatileFolder();

  const std::string& path() const { return path_; }
  const std::string& journal() const { return journal_; }

  // How much of a file is synced.
  uint64_t SyncedBytes(const std::string& file) const;

  // Call it once the program is dead. With `random`, a folder may go back to
  // the files that it had when it was last synced, and what a file has gained
  // since its last sync is kept, dropped, torn or has a hole. Without, all that
  // is unsynced goes. Folders themselves stay. Returns the bytes lost.
  uint64_t CutPower(std::mt19937_64* random);

 private:
  TempDir dir_;
  const std::string path_;
  const std::string journal_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_E2E_FAULTS_POWER_CUT_H_
