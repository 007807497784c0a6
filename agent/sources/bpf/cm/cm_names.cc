#include "agent/sources/bpf/cm/cm_names.h"

#include <cstring>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"

namespace rdmascope {
namespace {

// Both by number, which the InfiniBand specification and user space rely on.
constexpr const char* kRejectReasons[] = {nullptr,
                                          "NO_QP",
                                          "NO_EEC",
                                          "NO_RESOURCES",
                                          "TIMEOUT",
                                          "UNSUPPORTED",
                                          "INVALID_COMM_ID",
                                          "INVALID_COMM_INSTANCE",
                                          "INVALID_SERVICE_ID",
                                          "INVALID_TRANSPORT_TYPE",
                                          "STALE_CONN",
                                          "RDC_NOT_EXIST",
                                          "INVALID_GID",
                                          "INVALID_LID",
                                          "INVALID_SL",
                                          "INVALID_TRAFFIC_CLASS",
                                          "INVALID_HOP_LIMIT",
                                          "INVALID_PACKET_RATE",
                                          "INVALID_ALT_GID",
                                          "INVALID_ALT_LID",
                                          "INVALID_ALT_SL",
                                          "INVALID_ALT_TRAFFIC_CLASS",
                                          "INVALID_ALT_HOP_LIMIT",
                                          "INVALID_ALT_PACKET_RATE",
                                          "PORT_CM_REDIRECT",
                                          "PORT_REDIRECT",
                                          "INVALID_MTU",
                                          "INSUFFICIENT_RESP_RESOURCES",
                                          "CONSUMER_DEFINED",
                                          "INVALID_RNR_RETRY",
                                          "DUPLICATE_LOCAL_COMM_ID",
                                          "INVALID_CLASS_VERSION",
                                          "INVALID_FLOW_LABEL",
                                          "INVALID_ALT_FLOW_LABEL",
                                          nullptr,
                                          "VENDOR_OPTION_NOT_SUPPORTED"};
constexpr const char* kCompletionStatuses[] = {
    "SUCCESS",           "LOC_LEN_ERR",
    "LOC_QP_OP_ERR",     "LOC_EEC_OP_ERR",
    "LOC_PROT_ERR",      "WR_FLUSH_ERR",
    "MW_BIND_ERR",       "BAD_RESP_ERR",
    "LOC_ACCESS_ERR",    "REM_INV_REQ_ERR",
    "REM_ACCESS_ERR",    "REM_OP_ERR",
    "RETRY_EXC_ERR",     "RNR_RETRY_EXC_ERR",
    "LOC_RDD_VIOL_ERR",  "REM_INV_RD_REQ_ERR",
    "REM_ABORT_ERR",     "INV_EECN_ERR",
    "INV_EEC_STATE_ERR", "FATAL_ERR",
    "RESP_TIMEOUT_ERR",  "GENERAL_ERR"};

const char* NameIn(std::span<const char* const> names, int number) {
  return number >= 0 && std::cmp_less(number, names.size()) ? names[number]
                                                            : nullptr;
}

std::string NameOrDigits(const char* name, int number) {
  return name != nullptr ? name : absl::StrCat(number);
}

}  // namespace

std::string RejectReasonName(int status) {
  return NameOrDigits(
      status < 0 ? strerrorname_np(-status) : NameIn(kRejectReasons, status),
      status);
}

std::string CompletionStatusName(int status) {
  return NameOrDigits(NameIn(kCompletionStatuses, status), status);
}

}  // namespace rdmascope
