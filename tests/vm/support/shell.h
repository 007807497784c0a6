#ifndef RDMASCOPE_TESTS_VM_SUPPORT_SHELL_H_
#define RDMASCOPE_TESTS_VM_SUPPORT_SHELL_H_

#include <cstdint>
#include <map>
#include <string>

namespace rdmascope {

// Runs a command line and returns its output. Throws if it fails.
std::string Shell(const std::string& command);

// Writes to a control file of the kernel. Throws if the kernel refuses.
void WriteControl(const std::string& path, const std::string& text);

using Numbers = std::map<std::string, uint64_t>;

// Reads words such as "ah=100 cq=1", and ignores all others.
Numbers ParseNumbers(const std::string& text);

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_VM_SUPPORT_SHELL_H_
