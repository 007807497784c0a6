#include "common/hostname.h"

#include <unistd.h>

#include <climits>

#include "common/text.h"

namespace rdmascope {

std::string Hostname() {
  char name[HOST_NAME_MAX + 1] = "";
  gethostname(name, HOST_NAME_MAX);
  return CleanName(name);
}

}  // namespace rdmascope
