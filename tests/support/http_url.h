// Where a running aggregator serves HTTP.

#ifndef RDMASCOPE_TESTS_SUPPORT_HTTP_URL_H_
#define RDMASCOPE_TESTS_SUPPORT_HTTP_URL_H_

#include <stdexcept>
#include <string>

#include "tests/support/running_aggregator.h"

namespace rdmascope {

// Such as "http://127.0.0.1:40000", as its log has it.
inline std::string HttpUrlOf(RunningAggregator& aggregator) {
  const std::string marker = "serving HTTP on ";
  const std::string log = aggregator.process().err();
  const size_t found = log.find(marker);
  if (found == std::string::npos) throw std::runtime_error("no HTTP: " + log);
  const size_t start = found + marker.size();
  return log.substr(start, log.find('\n', start) - start);
}

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_SUPPORT_HTTP_URL_H_
