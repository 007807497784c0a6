#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <iostream>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "absl/time/time.h"
#include "common/program.h"
#include "common/status_macros.h"
#include "tests/vm/workload/verbs_objects.h"

ABSL_FLAG(std::string, device, "rxe0", "The RDMA device.");
ABSL_FLAG(int, ahs, 0, "Address handles to hold.");
ABSL_FLAG(int, destroy_ahs, 0, "How many of those AHs to destroy again.");
ABSL_FLAG(int, refusals, 0, "Then make AHs until this many have been refused.");
ABSL_FLAG(int, peers, 60000, "Destinations that the AHs go to, in turn.");
ABSL_FLAG(int, cqs, 0, "CQs to hold. QPs need one.");
ABSL_FLAG(int, qps, 0, "UD QPs to hold.");
ABSL_FLAG(int, srd_qps, 0, "EFA SRD QPs to hold.");
ABSL_FLAG(int, mrs, 0, "MRs of 8 KiB to hold.");
ABSL_FLAG(int, srqs, 0, "SRQs to hold.");
ABSL_FLAG(std::string, leak, "",
          "A type (ah, qp, srd_qp, mr, srq, cq) to make one more of each "
          "period.");
ABSL_FLAG(std::string, churn, "",
          "A type to make 20 of in one period and destroy in the next.");
ABSL_FLAG(absl::Duration, period, absl::Milliseconds(200),
          "The pace of --leak and --churn.");
ABSL_FLAG(int, threads, 1,
          "Threads that leak and churn, each on a PD of its own.");
ABSL_FLAG(int, forks, 0,
          "Children that share the device's file and do nothing else. With "
          "--exit they outlive their parent, until they are killed.");
ABSL_FLAG(bool, exit, false, "Exit once ready, destroying nothing.");
ABSL_FLAG(bool, open_in_thread, false,
          "Open the device in a thread that then exits.");
ABSL_FLAG(bool, create_in_thread, false,
          "Make the PD and what is held in a thread that then exits.");

namespace rdmascope {
namespace {

constexpr char kUsage[] =
    "Holds, leaks or churns verbs objects until it is killed. "
    "Prints "
    "\"ready\" and its counts once they are made. On SIGUSR1, stops leaking "
    "and "
    "churning and prints \"settled\" and its counts.";

constexpr int kChurnSize = 20;

template <typename Function>
auto CallInThreadIf(bool in_thread, Function function) {
  return in_thread ? std::async(std::launch::async, function).get()
                   : function();
}

absl::StatusOr<VerbsObjects> MakeHeldObjects(
    const std::shared_ptr<ibv_context>& context) {
  ASSIGN_OR_RETURN(VerbsObjects objects,
                   VerbsObjects::Create(context, absl::GetFlag(FLAGS_peers)));
  RETURN_IF_ERROR(objects.Add("cq", absl::GetFlag(FLAGS_cqs)));
  RETURN_IF_ERROR(objects.Add("qp", absl::GetFlag(FLAGS_qps)));
  RETURN_IF_ERROR(objects.Add("srd_qp", absl::GetFlag(FLAGS_srd_qps)));
  RETURN_IF_ERROR(objects.Add("mr", absl::GetFlag(FLAGS_mrs)));
  RETURN_IF_ERROR(objects.Add("srq", absl::GetFlag(FLAGS_srqs)));
  RETURN_IF_ERROR(objects.Add("ah", absl::GetFlag(FLAGS_ahs)));
  objects.Remove("ah", absl::GetFlag(FLAGS_destroy_ahs));
  for (int left = absl::GetFlag(FLAGS_refusals); left > 0;) {
    if (!objects.Add("ah", 1).ok()) --left;
  }
  return objects;
}

absl::Status LeakAndChurn(VerbsObjects& objects,
                          const absl::Notification& stop) {
  const std::string leak = absl::GetFlag(FLAGS_leak);
  const std::string churn = absl::GetFlag(FLAGS_churn);
  int churning = 0;
  while (!stop.WaitForNotificationWithTimeout(absl::GetFlag(FLAGS_period))) {
    if (!leak.empty()) RETURN_IF_ERROR(objects.Add(leak, 1));
    if (churn.empty()) continue;
    objects.Remove(churn, churning);
    churning = kChurnSize - churning;
    RETURN_IF_ERROR(objects.Add(churn, churning));
  }
  if (churning > 0) objects.Remove(churn, churning);
  return absl::OkStatus();
}

// One thread for each of `pds`. Ends at a signal, or at the first failure.
absl::Status LeakAndChurnUntil(const sigset_t& signals,
                               std::vector<VerbsObjects>& pds) {
  absl::Notification stop;
  std::vector<std::future<absl::Status>> threads;
  threads.reserve(pds.size());
  for (VerbsObjects& objects : pds) {
    threads.push_back(std::async(std::launch::async, [&] {
      absl::Status status = LeakAndChurn(objects, stop);
      if (!status.ok()) kill(getpid(), SIGUSR1);
      return status;
    }));
  }
  while (sigwaitinfo(&signals, nullptr) < 0) continue;
  stop.Notify();
  absl::Status status;
  for (auto& thread : threads) status.Update(thread.get());
  return status;
}

// Returns words such as " child0=123".
std::string Fork(int children, const ibv_context& context) {
  std::string words;
  for (int i = 0; i < children; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      if (dup(context.cmd_fd) < 0) _exit(1);
      if (!absl::GetFlag(FLAGS_exit)) prctl(PR_SET_PDEATHSIG, SIGKILL);
      while (true) pause();
    }
    absl::StrAppend(&words, " child", i, "=", child);
  }
  return words;
}

absl::Status Run() {
  if (absl::GetFlag(FLAGS_peers) < 1) {
    return absl::InvalidArgumentError("--peers must be at least 1");
  }
  sigset_t settle;
  sigemptyset(&settle);
  sigaddset(&settle, SIGUSR1);
  sigprocmask(SIG_BLOCK, &settle, nullptr);

  ASSIGN_OR_RETURN(const auto context,
                   CallInThreadIf(absl::GetFlag(FLAGS_open_in_thread), [] {
                     return OpenDevice(absl::GetFlag(FLAGS_device));
                   }));
  ASSIGN_OR_RETURN(VerbsObjects objects,
                   CallInThreadIf(absl::GetFlag(FLAGS_create_in_thread),
                                  [&] { return MakeHeldObjects(context); }));
  const std::string children = Fork(absl::GetFlag(FLAGS_forks), *context);
  std::cout << std::unitbuf
            << "ready " + VerbsObjects::Counts({&objects, 1}) + children + "\n";
  if (absl::GetFlag(FLAGS_exit)) _exit(0);

  std::vector<VerbsObjects> pds;
  pds.push_back(std::move(objects));
  while (std::ssize(pds) < absl::GetFlag(FLAGS_threads)) {
    ASSIGN_OR_RETURN(VerbsObjects more,
                     VerbsObjects::Create(context, absl::GetFlag(FLAGS_peers)));
    pds.push_back(std::move(more));
  }
  RETURN_IF_ERROR(LeakAndChurnUntil(settle, pds));
  std::cout << "settled " + VerbsObjects::Counts(pds) + "\n";
  while (true) pause();
}

}  // namespace
}  // namespace rdmascope

int main(int argc, char** argv) {
  return rdmascope::RunProgram(argc, argv, rdmascope::kUsage, rdmascope::Run);
}
