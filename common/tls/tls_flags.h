// --tls_ca, --tls_cert, --tls_key and --insecure, which all programs share.

#ifndef RDMASCOPE_COMMON_TLS_TLS_FLAGS_H_
#define RDMASCOPE_COMMON_TLS_TLS_FLAGS_H_

#include "common/tls/tls_files.h"

namespace rdmascope {

TlsOptions TlsOptionsFromFlags();

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_TLS_TLS_FLAGS_H_
