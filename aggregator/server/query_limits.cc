#include "aggregator/server/query_limits.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <ctime>
#include <future>
#include <system_error>
#include <thread>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "aggregator/query/threads.h"
#include "common/protocol.h"
#include "common/status_macros.h"
#include "google/protobuf/message.h"

namespace rdmascope {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr int kMaxListEntries = 10'000;
// Of a text that is no single name, such as a config file or a page token.
constexpr size_t kMaxTextBytes = size_t{256} << 10;

constexpr std::chrono::milliseconds kSupervisionInterval(20);

absl::Status TooLarge(absl::string_view path, size_t size, const char* unit,
                      size_t limit) {
  if (size <= limit) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      path, ": has ", size, " ", unit, ", and the limit is ", limit));
}

// `names`: its texts are names, as all that are in lists and maps are.
absl::Status CheckFields(const Message& message, const std::string& prefix,
                         bool names) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const std::string path = prefix + field->name();
    const bool list = field->is_repeated();
    const int size = list ? reflection.FieldSize(message, field) : 1;
    RETURN_IF_ERROR(TooLarge(path, size, "entries", kMaxListEntries));
    for (int i = 0; i < size; ++i) {
      if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
        RETURN_IF_ERROR(
            CheckFields(list ? reflection.GetRepeatedMessage(message, field, i)
                             : reflection.GetMessage(message, field),
                        path + ".", field->is_map()));
      } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
        const std::string text =
            list ? reflection.GetRepeatedString(message, field, i)
                 : reflection.GetString(message, field);
        RETURN_IF_ERROR(
            TooLarge(path, text.size(), "bytes",
                     names || list ? kMaxNameBytes : kMaxTextBytes));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckRequestBytes(size_t bytes) {
  return TooLarge("the request", bytes, "bytes", kMaxQueryBytes);
}

absl::Status CheckRequestSize(const Message& request) {
  RETURN_IF_ERROR(CheckRequestBytes(request.ByteSizeLong()));
  return CheckFields(request, "", /*names=*/false);
}

absl::Status Admission::Run(const Caller& caller,
                            const std::function<absl::Status()>& work) {
  RETURN_IF_ERROR(Enter(caller));
  const absl::Cleanup leave = [&] { Leave(caller); };
  return work();
}

absl::Status Admission::Enter(const Caller& caller) {
  const auto full = [&](int limit, const char* whose) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the limit of ", limit, " concurrent ", what_, whose,
                     " is reached: try again when one has ended"));
  };
  const bool tenant = caller.role == Role::kTenant;
  const std::lock_guard lock(mutex_);
  const auto own = by_caller_.find({caller.role, caller.name});
  // Callers that nobody checks cannot be told apart.
  if (caller.role != Role::kAnyone && own != by_caller_.end() &&
      own->second >= seats_.for_one_caller) {
    return full(seats_.for_one_caller, " for one caller");
  }
  if (tenant && tenants_ >= seats_.for_tenants) {
    return full(seats_.for_tenants, " for all tenants");
  }
  if (all_ >= seats_.in_all) return full(seats_.in_all, "");
  ++all_;
  tenants_ += tenant;
  ++by_caller_[{caller.role, caller.name}];
  return absl::OkStatus();
}

void Admission::Leave(const Caller& caller) {
  const std::lock_guard lock(mutex_);
  --all_;
  tenants_ -= caller.role == Role::kTenant;
  const auto own = by_caller_.find({caller.role, caller.name});
  if (--own->second == 0) by_caller_.erase(own);
}

absl::Status RunSupervised(
    absl::Duration deadline, const std::function<bool()>& gone,
    const std::function<absl::Status(const std::function<bool()>&)>& work) {
  const auto start = std::chrono::steady_clock::now();
  std::atomic<bool> cancelled = false;
  std::atomic<pid_t> worker_id = 0;
  std::packaged_task<absl::Status()> task([&] {
    worker_id = gettid();
    return work([&] { return cancelled.load(std::memory_order_relaxed); });
  });
  std::future<absl::Status> result = task.get_future();
  std::thread worker;
  try {
    worker = std::thread(std::move(task));
  } catch (const std::system_error&) {
    return absl::ResourceExhaustedError("the aggregator is out of threads");
  }

  bool heavy = false;
  bool late = false;
  while (!cancelled &&
         result.wait_for(kSupervisionInterval) != std::future_status::ready) {
    if (clockid_t clock = 0;
        !heavy && pthread_getcpuclockid(worker.native_handle(), &clock) == 0) {
      heavy = GiveWayIfHeavy(worker_id, clock);
    }
    late =
        absl::FromChrono(std::chrono::steady_clock::now() - start) > deadline;
    cancelled = late || gone();
  }
  worker.join();
  absl::Status status = result.get();
  if (!late || !absl::IsCancelled(status)) return status;
  return absl::DeadlineExceededError(absl::StrCat(
      "the query ran past the limit of ", absl::FormatDuration(deadline),
      "; shorten the window, or narrow the filter"));
}

}  // namespace rdmascope
