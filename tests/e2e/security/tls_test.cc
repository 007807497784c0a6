// Each refusal, and rotation.

#include "absl/time/clock.h"
#include "tests/e2e/security/secured_fleet.h"

namespace rdmascope {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

// Files as the kubelet mounts a Secret: links through one link that it swaps.
class MountedSecret {
 public:
  MountedSecret(const std::string& ca, const KeyPair& pair) {
    Update(ca, pair);
    for (const std::string name : {"ca.crt", "tls.crt", "tls.key"}) {
      fs::create_symlink("..data/" + name, dir_.Path(name));
    }
  }

  void Update(const std::string& ca, const KeyPair& pair) {
    const std::string version = absl::StrCat("..", ++versions_);
    dir_.Write(version + "/ca.crt", ca);
    dir_.Write(version + "/tls.crt", pair.chain);
    dir_.Write(version + "/tls.key", pair.key);
    fs::create_symlink(version, dir_.Path("..next"));
    fs::rename(dir_.Path("..next"), dir_.Path("..data"));
    fs::remove_all(dir_.Path(absl::StrCat("..", versions_ - 1)));
  }

  Words Flags() const {
    return TestIdentity{
        {dir_.Path("ca.crt"), dir_.Path("tls.crt"), dir_.Path("tls.key")}}
        .Flags();
  }

 private:
  TempDir dir_;
  int versions_ = 0;
};

using TlsTest = SecuredFleet;

TEST_F(TlsTest, PlaintextBeyondLoopbackIsRefusedBeforeAnySocket) {
  // Were the check to fail, the folder would still keep it from listening.
  for (const std::string address : {"0.0.0.0:0", "[::]:0", "a.invalid:0"}) {
    const Words command = {ProgramPath("rdmascope-aggregator"),
                           "--data_dir=/dev/null/x",
                           "--grpc_listen=" + address};
    Subprocess refused(command);
    EXPECT_EQ(refused.Wait(), 2);
    EXPECT_THAT(refused.err(), ContainsRegex("--grpc_listen: .*--insecure"));
    for (const Words& flags : {Words{"--insecure"}, server_.Flags()}) {
      Subprocess allowed(command + flags);
      EXPECT_TRUE(Logs(allowed, "--data_dir"));
    }
  }
  // This is not a loopback address, yet could reach only our own aggregator.
  RunningAggregator own;
  const std::string address =
      "0.0.0.0" + own.address().substr(own.address().rfind(':'));
  EXPECT_TRUE(
      Logs(*Agent(address, "h", {}), "--insecure to send in the clear"));
  Subprocess sim({ProgramPath("rdmascope-sim"), "--aggregator=" + address});
  EXPECT_TRUE(Logs(sim, "--insecure to send in the clear"));
  EXPECT_EQ(sim.Wait(), 2);
}

}  // namespace
}  // namespace rdmascope
