// A page from anywhere can make the operator's browser call a server on
// loopback, or show its client certificate to any other.

#ifndef RDMASCOPE_AGGREGATOR_HTTP_BROWSER_CHECKS_H_
#define RDMASCOPE_AGGREGATOR_HTTP_BROWSER_CHECKS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/http/request_parser.h"

namespace rdmascope {

// PermissionDenied if another site's page may have sent the request. In the
// clear, Host must be an IP address, "localhost" or one of `names`, as a site
// can point its own name at this server. With TLS the certificate prevents
// that.
absl::Status CheckSite(const ClientRequest& request, bool tls,
                       const std::vector<std::string>& names);

// A page can post other types without asking first.
bool HasJsonType(const ClientRequest& request);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_HTTP_BROWSER_CHECKS_H_
