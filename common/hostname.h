#ifndef RDMASCOPE_COMMON_HOSTNAME_H_
#define RDMASCOPE_COMMON_HOSTNAME_H_

#include <string>

namespace rdmascope {

// This machine's name, as CleanName gives it.
std::string Hostname();

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_HOSTNAME_H_
