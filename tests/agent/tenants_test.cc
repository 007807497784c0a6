#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <string>
#include <thread>

#include "absl/strings/str_cat.h"
#include "agent/tenants/process_resolver.h"
#include "common/status_macros.h"
#include "tests/support/assertions.h"
#include "tests/support/temp_dir.h"

namespace rdmascope {
namespace {

constexpr char kPodUid[] = "0d3f5c1e-77aa-4b0e-9c55-1f2e3d4c5b6a";
constexpr char kSystemdPod[] =
    "kubepods-burstable-pod0d3f5c1e_77aa_4b0e_9c55_1f2e3d4c5b6a.slice";
constexpr char kTask[] = "5f0c1a2b3c4d5e6f708192a3b4c5d6e7";
constexpr char kContainer[] =
    "abcdef0123456789abcdef0123456789abcdef0123456789abcdef0123456789";

class Tenants : public testing::Test {
 protected:
  Tenants() {
    root_.Write("proc/stat", "cpu 1 2 3\nbtime 1700000000\nprocesses 9\n");
    root_.Write("proc/sys/kernel/random/boot_id", "boot-a\n");
    root_.Write("passwd",
                "root:x:0:0::/:/bin/sh\nada:x:1000:1000::/:/bin/sh\n");
    root_.Write(absl::StrCat("pods/speech_trainer-0_", kPodUid, "/main/0.log"),
                "");
  }

  // It started 50 seconds after boot.
  void AddTask(int id, int tgid, const std::string& command,
               const std::string& cgroups) {
    const std::string dir = absl::StrCat("proc/", id);
    root_.Write(dir + "/status",
                absl::StrCat("Name:\tx\nTgid:\t", tgid, "\nPid:\t", id,
                             "\nUid:\t1000\t0\t0\t0\n"));
    root_.Write(dir + "/stat",
                absl::StrCat(id, " (", command,
                             ") S 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 ",
                             50 * sysconf(_SC_CLK_TCK), " 99 99\n"));
    root_.Write(dir + "/cgroup", cgroups + "\n");
  }

  // "tenant/job" of a process in these cgroups.
  std::string Whose(const std::string& cgroups) {
    AddTask(7, 7, "python3", cgroups);
    const v1::Process process = Must(ProcessResolver(options_).Resolve(7, {}));
    return absl::StrCat(process.tenant(), "/", process.job());
  }

  absl::StatusOr<TenantRules> Load(const std::string& yaml) {
    ASSIGN_OR_RETURN(const Setting file,
                     Setting::Load(root_.Write("agent.yaml", yaml)));
    RETURN_IF_ERROR(file.CheckKeys({"tenant_rules"}));
    return TenantRules::Parse(file["tenant_rules"]);
  }

  TempDir root_;
  ProcessResolver::Options options_ = {.proc_root = root_.Path("proc"),
                                       .pod_log_dir = root_.Path("pods"),
                                       .passwd_file = root_.Path("passwd")};
};

TEST_F(Tenants, OfPodsAreNamespaces) {
  for (const std::string& path :
       {absl::StrCat("/kubepods.slice/kubepods-burstable.slice/", kSystemdPod,
                     "/cri-containerd-", kContainer, ".scope"),
        absl::StrCat("/../../", kSystemdPod, "/crio-", kContainer,
                     ".scope/container"),
        absl::StrCat("/system.slice/containerd.service/", kSystemdPod,
                     ":cri-containerd:", kContainer),
        absl::StrCat("/kubepods/pod", kPodUid, "/", kContainer),
        absl::StrCat("/kubepods/besteffort/pod", kPodUid, "/docker-",
                     kContainer)}) {
    EXPECT_EQ(Whose("0::" + path), "speech/trainer-0") << path;
  }
  EXPECT_EQ(Whose(absl::StrCat("0::/kubepods/pod", kTask, "/x")),
            absl::StrCat("(unknown)/", kTask));
}

TEST_F(Tenants, OfSlurmJobsAreUsers) {
  EXPECT_EQ(
      Whose("0::/system.slice/n1_slurmstepd.scope/job_42/step_0/user/task_0"),
      "ada/42");
  EXPECT_EQ(Whose("0::/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_batch/"
                  "user/task_0"),
            "ada/sEKNKTV3WPV500");
  EXPECT_EQ(Whose("7:freezer:/slurm_n1/uid_2001/job_42/step_0\n1:name=systemd:/"
                  "system.slice/slurmd.service\n0::/"),
            "2001/42");
}

TEST_F(Tenants, OfContainersAndSessionsAreUsersAndOfServicesUnits) {
  EXPECT_EQ(Whose(absl::StrCat("3:cpu:/ecs/", kTask, "/", kContainer)),
            absl::StrCat("ada/", kTask));
  EXPECT_EQ(Whose(absl::StrCat("0::/ecstasks.slice/ecstasks-", kTask,
                               ".slice/docker-", kContainer, ".scope")),
            absl::StrCat("ada/", kTask));
  EXPECT_EQ(Whose(absl::StrCat("0::/docker/", kContainer)), "ada/abcdef012345");
  EXPECT_EQ(Whose("0::/system.slice/blockd.service/worker"), "blockd.service/");
  EXPECT_EQ(Whose("0::/user.slice/user-1000.slice/session-3.scope"), "ada/");
  EXPECT_EQ(Whose("0::/"), "ada/");
  EXPECT_EQ(Whose("2:devices:/system.slice/sshd.service\n"
                  "1:name=systemd:/user.slice/user-1000.slice/session-3.scope"),
            "ada/");
  EXPECT_EQ(Whose("2:devices:/\n1:name=systemd:/system.slice/blockd.service"),
            "blockd.service/");
}

TEST_F(Tenants, AreNotTakenFromCgroupsThatUsersName) {
  EXPECT_EQ(
      Whose(absl::StrCat("0::/user.slice/user-1000.slice/user@1000.service/",
                         kSystemdPod)),
      "ada/");
}

TEST_F(Tenants, OfAThreadAreThoseOfItsProcess) {
  AddTask(7, 7, "a) R (\xff\n", "0::/system.slice/a.service");
  AddTask(8, 7, "worker", "0::/");
  const v1::Process process = Must(ProcessResolver(options_).Resolve(8, {}));
  EXPECT_EQ(process.pid(), 7);
  EXPECT_EQ(process.command(), R"(a) R (\xff\x0a)");
  EXPECT_EQ(process.tenant(), "a.service");
  EXPECT_EQ(process.start_time().seconds(), 1700000050);
}

TEST_F(Tenants, AreReadFromTheRealProcfs) {
  ProcessResolver resolver({});
  absl::StatusOr<v1::Process> process;
  std::thread([&] { process = resolver.Resolve(gettid(), {}); }).join();
  EXPECT_EQ(Must(process).pid(), getpid());
  EXPECT_EQ(process->command(), "tenants_test");
  EXPECT_NE(process->tenant(), "");
  EXPECT_TRUE(process->has_start_time());
}

TEST_F(Tenants, FollowAReusedPid) {
  ProcessResolver resolver(options_);
  AddTask(7, 7, "old", "0::/");
  EXPECT_EQ(Must(resolver.Resolve(7, absl::Seconds(10))).command(), "old");
  AddTask(7, 7, "new", "0::/");
  EXPECT_EQ(Must(resolver.Resolve(7, absl::Seconds(11))).command(), "new");
  std::filesystem::remove_all(root_.Path("proc/7"));
  EXPECT_THAT(resolver.Resolve(7, absl::Seconds(12)).status(),
              IsError(absl::StatusCode::kNotFound, "proc/7/status"));
}

TEST_F(Tenants, KeepStartTimesAcrossAClockStepButNotAReboot) {
  options_.state_dir = root_.Path("state");
  AddTask(7, 7, "a", "0::/");
  const auto start = [&] {
    return Must(ProcessResolver(options_).Resolve(7, {}))
        .start_time()
        .seconds();
  };
  EXPECT_EQ(start(), 1700000050);
  root_.Write("proc/stat", "btime 1700009000\n");
  EXPECT_EQ(start(), 1700000050);
  root_.Write("proc/sys/kernel/random/boot_id", "boot-b\n");
  EXPECT_EQ(start(), 1700009050);
}

TEST_F(Tenants, ComeFromTheFirstRuleThenTheHost) {
  options_.host_tenant = "acme";
  options_.rules = Must(Load(R"(
tenant_rules:
  - match: {cgroup: '/teams/(?P<team>[^/]*)/.*', command: python.*}
    tenant: ${team}
    job: ${user}-${command}
  - match: {tenant: speech, uid: 1000}
    tenant: research
  - match: {command: python}
    tenant: only-if-the-whole-command-matches
)"));
  EXPECT_EQ(Whose("0::/teams/red/x"), "red/ada-python3");
  EXPECT_EQ(Whose("0::/teams//x"), "acme/ada-python3");
  EXPECT_EQ(Whose(absl::StrCat("0::/kubepods/pod", kPodUid)),
            "research/trainer-0");
  EXPECT_EQ(Whose("0::/system.slice/slurmstepd.scope/job_42"), "acme/42");
}

TEST_F(Tenants, RulesReadTheSameAsWindowsSavesThem) {
  options_.rules =
      Must(Load("\xef\xbb\xbftenant_rules:\r\n- match:\r\n    uid: "
                "\"1000\"\r\n  tenant: red\r\n"));
  EXPECT_EQ(Whose("0::/"), "red/");
  EXPECT_OK(Load("# Nothing yet.\n").status());
  EXPECT_OK(Load("tenant_rules:\n").status());
}

TEST_F(Tenants, MistakesInRulesNameTheLineAndTheFix) {
  const std::string rule = "tenant_rules:\n- match: {uid: 0}\n";
  const std::pair<std::string, std::string> mistakes[] = {
      {"tenant_rule: []",
       R"(:1: unknown key "tenant_rule" (did you mean "tenant_rules"?))"},
      {rule + "  tennant: a",
       R"(:3: unknown key "tennant" (did you mean "tenant"?))"},
      {rule, ":2: a rule needs"},
      {rule + "  job: a\n  job: b", R"(:4: "job" is given twice)"},
      {rule + "  tenant:\n\n\n", R"(:3: "tenant" needs one value)"},
      {rule + "  tenant: ''", R"(:3: "tenant" is empty)"},
      {rule + "  tenant: ${usr}",
       R"(:3: unknown reference "usr" (did you mean "user"?))"},
      {rule + "  tenant: team-$1", R"(:3: "$1" refers to nothing)"},
      {rule + "  job: a\n---\ntenant_rules: []", ":5: a second YAML document"},
      {"tenant_rules:\n- job: a\n  match: {command: '*py'}",
       R"(:3: "*py" is not a regular expression)"},
      {"tenant_rules:\n  match: {uid: 0}", ":1: tenant_rules must be a list"},
      {"tenant_rules:\n- match: {uid: [0", "not valid YAML"},
      {"just words", ":1: the file must hold"}};
  for (const auto& [yaml, message] : mistakes) {
    const absl::Status status = Load(yaml).status();
    EXPECT_THAT(status, IsError(absl::StatusCode::kInvalidArgument, message));
    EXPECT_THAT(status,
                IsError(absl::StatusCode::kInvalidArgument, "agent.yaml:"));
  }
  EXPECT_THAT(
      Setting::Load(root_.Path("none.yaml")).status(),
      IsError(absl::StatusCode::kInvalidArgument, "none.yaml: No such file"));
}

TEST_F(Tenants, ATracedProcessKeepsItsTenantAfterItAndItsCgroupAreGone) {
  const std::string pod = absl::StrCat("/kubepods.slice/", kSystemdPod);
  root_.Write("cgroup/cgroup.controllers", "");
  root_.Write("cgroup" + pod + "/cgroup.procs", "");
  struct stat folder;
  ASSERT_EQ(stat(root_.Path("cgroup" + pod).c_str(), &folder), 0);
  options_.cgroup_root = root_.Path("cgroup");
  ProcessResolver resolver(options_);
  const auto whose = [&](uint32_t pid, uint64_t cgroup, int now) {
    const v1::Process process = resolver.ResolveTraced(
        {pid, 1000, 50'000'999'999, cgroup, "recorded"}, absl::Seconds(now));
    return absl::StrCat(process.command(), " ", process.tenant(), "/",
                        process.job(), " ", process.start_time().seconds(), ".",
                        process.start_time().nanos());
  };
  AddTask(7, 7, "python3", "0::/system.slice/a.service");
  EXPECT_EQ(whose(7, 1, 60), "python3 a.service/ 1700000050.0");
  EXPECT_EQ(whose(8, folder.st_ino, 61),
            "recorded speech/trainer-0 1700000050.0");

  std::filesystem::remove_all(root_.Path("proc/7"));
  std::filesystem::remove_all(root_.Path("cgroup" + pod));
  EXPECT_EQ(whose(7, 1, 70), "python3 a.service/ 1700000050.0");
  EXPECT_EQ(whose(9, folder.st_ino, 71),
            "recorded speech/trainer-0 1700000050.0");
  EXPECT_EQ(whose(10, 2, 72), "recorded (unknown)/ 1700000050.0");

  // Another process has the pid by now.
  AddTask(11, 11, "newer", "0::/system.slice/a.service");
  EXPECT_EQ(resolver.ResolveTraced({11, 0, 1, 2}, absl::Seconds(73)).tenant(),
            "(unknown)");
  EXPECT_EQ(resolver.ResolveTraced({}, absl::Seconds(74)).tenant(), "(kernel)");
}

}  // namespace
}  // namespace rdmascope
