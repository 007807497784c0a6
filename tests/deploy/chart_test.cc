// The Helm chart. With no cluster, each pod's volumes become a folder, and the
// real programs run there with the rendered flags.

#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/program.h"
#include "gmock/gmock.h"
#include "tests/support/http_url.h"
#include "tests/support/page.h"
#include "tests/support/running_aggregator.h"
#include "yaml-cpp/yaml.h"

namespace rdmascope {
namespace {

using ::testing::HasSubstr;
using Words = std::vector<std::string>;

// For the page's commands. A Secret becomes a folder of its name.
constexpr char kStandIns[] = R"sh(
apt-get() { :; }
rdmascope-ca() { deploy/ca "$@"; }
helm() { command helm template "${@:2}"; }
kubectl() {
  [[ $4 == secret ]] || return 0
  mkdir "$6"
  for file in "${@:7}"; do
    file=${file#--from-file=}
    cp "${file#*=}" "$6/$(basename "${file%=*}")"
  done
}
)sh";

std::string Text(const YAML::Node& node) { return node.as<std::string>(); }

// A pod's only container.
struct Container {
  YAML::Node spec;
  // Each path in it, and the one here that stands for it.
  std::vector<std::pair<std::string, std::string>> mounts;

  Words Here(const YAML::Node& words) const {
    Words moved;
    for (const YAML::Node& word : words) {
      moved.push_back(absl::StrReplaceAll(Text(word), mounts));
    }
    return moved;
  }
};

class Chart : public testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_OR_SKIP(IsOnPath("helm"), "helm");
    std::filesystem::create_symlink(SourcePath("deploy"), dir_.Path("deploy"));
  }

  std::unique_ptr<Subprocess> Shell(const std::string& script) const {
    return std::make_unique<Subprocess>(
        Words{"env", "-C", dir_.path(), "no_proxy=*", "bash", "-ec", script});
  }

  void InstallAsThePageSays() {
    const auto shell =
        Shell(absl::StrCat(kStandIns, BlockWith("deployment.md", "pki init"),
                           BlockWith("deployment.md", "helm install")));
    ASSERT_EQ(shell->Wait(), 0) << shell->err();
    objects_ = YAML::LoadAll(shell->out());
  }

  YAML::Node Find(const std::string& kind, const std::string& name) const {
    for (const YAML::Node& object : objects_) {
      if (object.IsMap() && Text(object["kind"]) == kind &&
          Text(object["metadata"]["name"]) == name) {
        return object;
      }
    }
    throw std::runtime_error(absl::StrCat("there is no ", kind, " ", name));
  }

  void Fill(const YAML::Node& volume, const std::string& folder) const {
    const auto write = [&](const YAML::Node& files) {
      for (const auto& file : files) {
        dir_.Write(folder + "/" + Text(file.first), Text(file.second));
      }
    };
    if (volume["configMap"]) {
      write(Find("ConfigMap", Text(volume["configMap"]["name"]))["data"]);
    } else if (volume["secret"]) {
      const std::string name = Text(volume["secret"]["secretName"]);
      if (!std::filesystem::exists(dir_.Path(name))) {
        return write(Find("Secret", name)["stringData"]);
      }
      std::filesystem::copy(dir_.Path(name), dir_.Path(folder));
    } else if (volume["hostPath"] &&
               Text(volume["hostPath"]["path"]) == "/sys") {
      dir_.Write(folder + "/class/infiniband/nic0/ports/1/state", "4: ACTIVE");
    }
  }

  Container Mount(const YAML::Node& workload, const std::string& pod) const {
    const YAML::Node spec = workload["spec"]["template"]["spec"];
    Container container{spec["containers"][0]};
    for (const YAML::Node& mount : container.spec["volumeMounts"]) {
      const std::string folder = pod + "/" + Text(mount["name"]);
      std::filesystem::create_directories(dir_.Path(folder));
      container.mounts.emplace_back(Text(mount["mountPath"]),
                                    dir_.Path(folder));
      for (const YAML::Node& volume : spec["volumes"]) {
        if (Text(volume["name"]) == Text(mount["name"])) Fill(volume, folder);
      }
    }
    // The rest of the image is read-only, and has no config.
    for (const std::string& flag : container.Here(container.spec["args"])) {
      EXPECT_EQ(absl::StrContains(flag, "=/"),
                absl::StrContains(flag, "=" + dir_.path()))
          << flag << " is in no volume";
    }
    return container;
  }

  // Starts the replica that `address` leads to, and tries its probes.
  std::unique_ptr<RunningAggregator> StartBehind(const std::string& address) {
    const Words parts = absl::StrSplit(address, absl::ByAnyChar(".:"));
    const YAML::Node service = Find("Service", parts.front())["spec"];
    EXPECT_EQ(Text(service["ports"][0]["port"]), parts.back());
    const std::string pod =
        Text(service["selector"]["statefulset.kubernetes.io/pod-name"]);
    const Container container =
        Mount(Find("StatefulSet", pod.substr(0, pod.rfind('-'))), pod);
    const auto named = Shell(absl::StrCat(
        "openssl x509 -noout -in ", pod, "/tls/tls.crt -checkhost ",
        address.substr(0, address.find(':')), " | grep 'does match'"));
    EXPECT_EQ(named->Wait(), 0) << "the certificate lacks " << address;

    Words flags = container.Here(container.spec["args"]);
    EXPECT_THAT(flags,
                testing::Contains("--grpc_listen=0.0.0.0:" + parts.back()));
    flags.insert(flags.end(),
                 {"--grpc_listen=127.0.0.1:0", "--http_listen=127.0.0.1:0"});
    auto aggregator = std::make_unique<RunningAggregator>(flags);
    // As the kubelet does: with no certificate, and trusting any.
    const std::string url = HttpUrlOf(*aggregator);
    for (const char* probe : kProbes) {
      const YAML::Node get = container.spec[probe]["httpGet"];
      const auto curl =
          Shell(absl::StrCat("curl -fsSk ", Text(get["scheme"]),
                             url.substr(url.find(':')), Text(get["path"])));
      EXPECT_EQ(curl->Wait(), 0) << probe << ": " << curl->err();
    }
    return aggregator;
  }

  static constexpr const char* kProbes[] = {"startupProbe", "readinessProbe",
                                            "livenessProbe"};
  TempDir dir_;
  std::vector<YAML::Node> objects_;
};

TEST_F(Chart, PassesLintAndHasTheProgramsVersion) {
  const auto lint = Shell(
      "helm lint --strict deploy/helm/rdmascope/ --set image.registry=r "
      "--set aggregator.replicas=2,aggregator.config.cell=a");
  EXPECT_EQ(lint->Wait(), 0) << lint->out() << lint->err();
  const YAML::Node chart =
      YAML::LoadFile(SourcePath("deploy/helm/rdmascope/Chart.yaml"));
  EXPECT_EQ(Text(chart["appVersion"]), Version());
}

TEST_F(Chart, NamesAMistakeInItsValues) {
  const std::pair<std::string, std::string> mistakes[] = {
      {"image.registry=", "image.registry must"},
      {"aggregator.config=", "aggregator.config must"},
      {"aggregator.replicas=3", "replicas"},
      {"aggregator.enabled=false", "agent.aggregators must"},
      {"agent.flag=x", "flag"}};
  for (const auto& [value, advice] : mistakes) {
    const auto helm = Shell(
        "helm template deploy/helm/rdmascope --set image.registry=r "
        "--set aggregator.config='cell: a' --set " +
        value);
    EXPECT_NE(helm->Wait(), 0) << value;
    EXPECT_THAT(helm->err(), HasSubstr(advice));
  }
}

TEST_F(Chart, AnAgentEnrolsWithBothReplicasAndPassesItsProbesWhileItTicks) {
  ASSERT_NO_FATAL_FAILURE(InstallAsThePageSays());
  const Container container = Mount(Find("DaemonSet", "rdmascope-agent"), "a");
  Words command = container.Here(container.spec["args"]);
  const std::string named = command[0].substr(command[0].find('=') + 1);
  std::vector<std::unique_ptr<RunningAggregator>> replicas;
  Words addresses;
  for (const std::string& address : Words(absl::StrSplit(named, ','))) {
    replicas.push_back(StartBehind(address));
    addresses.push_back(absl::StrReplaceAll(replicas.back()->address(),
                                            {{"127.0.0.1", "localhost"}}));
  }
  ASSERT_EQ(replicas.size(), 2);

  const auto passes = [&](const char* probe) {
    const YAML::Node words = container.spec[probe]["exec"]["command"];
    return Subprocess(container.Here(words)).Wait() == 0;
  };
  EXPECT_FALSE(passes("startupProbe"));
  command.insert(command.begin(), ProgramPath("rdmascope-agent"));
  command.insert(command.end(),
                 {"--aggregator=" + absl::StrJoin(addresses, ","),
                  "--host=node7", "--farewell=agent"});
  Subprocess agent(command);
  for (const std::string& address : addresses) {
    EXPECT_TRUE(Eventually([&] {
      return !agent.Running() ||
             Shell(absl::StrCat(ProgramPath("rdmascope"),
                                " host node7 --tls_ca=pki/ca.crt --token_file="
                                "pki/admin-ops.token --aggregator=",
                                address, " | grep nic0"))
                     ->Wait() == 0;
    }));
  }
  for (const char* probe : kProbes) EXPECT_TRUE(passes(probe)) << probe;
  EXPECT_EQ(agent.Stop(), 0) << agent.err();
  ASSERT_EQ(Shell("touch -c -d '3 minutes ago' a/run/heartbeat")->Wait(), 0);
  EXPECT_FALSE(passes("livenessProbe"));
}

}  // namespace
}  // namespace rdmascope
