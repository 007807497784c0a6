// A record of what a process has synced, which is all that a loss of power
// would surely leave. The journal is a folder with a hard link to each file,
// named by its inode, and a file "log" of these lines:
//
//   file INODE SIZE .
//   folder PATH NAME INODE NAME INODE... .

#ifndef RDMASCOPE_TESTS_E2E_FAULTS_SYNC_JOURNAL_H_
#define RDMASCOPE_TESTS_E2E_FAULTS_SYNC_JOURNAL_H_

#include <string>

namespace rdmascope {

// `path` is a file or a folder, has no spaces, and may be a link to one.
void NoteSynced(const std::string& journal, const std::string& path);

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_E2E_FAULTS_SYNC_JOURNAL_H_
