// The real aggregator, as an agent's stream and an operator's shell meet it.

#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <filesystem>
#include <list>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "common/unique_fd.h"
#include "google/protobuf/empty.pb.h"
#include "grpcpp/create_channel.h"
#include "rdmascope/v1/ingest.grpc.pb.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"
#include "tests/support/running_aggregator.h"

namespace rdmascope {
namespace {

using ::testing::HasSubstr;

std::string Schema(const std::string& host) {
  return absl::StrFormat(
      R"(schema {
           host { id: "%1$s" name: "%1$s" boot_id: "b" interval { seconds: 1 } }
           run_id: 7
           devices { id: "d" name: "d" }
           layouts { scope: "port" names: "x" }
           sets { port: 1 }
         })",
      host);
}

std::string Batch(int sequence, const std::string& values = "1") {
  return absl::StrFormat(
      "batches { sequence: %1$d unix_ms: %2$d monotonic_us: %1$d000000 sets: 0 "
      "offsets_us: 0 values: [%3$s] }",
      sequence, absl::ToUnixMillis(absl::Now()), values);
}

class Stream {
 public:
  explicit Stream(const RunningAggregator& aggregator) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    stream_ = v1::IngestService::NewStub(
                  grpc::CreateCustomChannel(aggregator.address(),
                                            grpc::InsecureChannelCredentials(),
                                            arguments))
                  ->Report(&context_);
  }

  // The response, or the error that ended the stream.
  std::string Send(const std::string& request) {
    v1::ReportResponse response;
    if (stream_->Write(ParseProto<v1::ReportRequest>(request)) &&
        stream_->Read(&response)) {
      response.clear_backlog_pause_ms();
      return response.ShortDebugString();
    }
    const grpc::Status status = stream_->Finish();
    return absl::Status(static_cast<absl::StatusCode>(status.error_code()),
                        status.error_message())
        .ToString();
  }

 private:
  grpc::ClientContext context_;
  std::unique_ptr<
      grpc::ClientReaderWriter<v1::ReportRequest, v1::ReportResponse>>
      stream_;
};

bool HealthBecomes(const RunningAggregator& aggregator,
                   const std::string& status) {
  return Eventually([&] {
    Subprocess grpcurl({"grpcurl", "-plaintext", aggregator.address(),
                        "grpc.health.v1.Health/Check"});
    grpcurl.Wait();
    return absl::StrContains(grpcurl.out(), '"' + status + '"');
  });
}

TEST(AggregatorTest, WhatWasAcknowledgedIsStatedOnConnectAfterAKill) {
  RunningAggregator aggregator;
  {
    Stream stream(aggregator);
    EXPECT_EQ(stream.Send(Schema("a")), "");
    EXPECT_EQ(stream.Send(Batch(1) + Batch(2)),
              "stored { run_id: 7 first: 1 last: 2 }");
    EXPECT_THAT(
        stream.Send(Batch(3, "1, 2") + Batch(4, "99")),
        HasSubstr("stored { run_id: 7 first: 4 last: 4 } "
                  "refused { run_id: 7 sequence: 3 reason: \"batch.values"));
    aggregator.process().Stop(SIGKILL);
  }
  aggregator.Start();
  EXPECT_EQ(Stream(aggregator).Send(Schema("a")),
            "stored { run_id: 7 first: 1 last: 2 } "
            "stored { run_id: 7 first: 4 last: 4 }");
  EXPECT_EQ(Must(aggregator.GetHost("host: 'a'")).counters().at(0).value(), 99);
}

TEST(AggregatorTest, AStreamThatBreaksTheRulesEndsWithTheReason) {
  RunningAggregator aggregator;
  EXPECT_THAT(Stream(aggregator).Send(Batch(1)),
              HasSubstr("INVALID_ARGUMENT: schema is required"));
  EXPECT_THAT(Stream(aggregator).Send(Schema("")),
              HasSubstr("INVALID_ARGUMENT: schema.host.id is empty"));
  Stream stream(aggregator);
  EXPECT_EQ(stream.Send(Schema("a")), "");
  EXPECT_THAT(stream.Send(Schema("b")),
              HasSubstr("this stream is that of \"a\""));
}

TEST(AggregatorTest, ARequestOverTheSizeLimitEndsOnlyItsStream) {
  RunningAggregator aggregator;
  Stream other(aggregator);
  EXPECT_THAT(
      Stream(aggregator).Send(Schema(std::string(2 << 20, 'n'))),
      testing::AllOf(HasSubstr("RESOURCE_EXHAUSTED"), HasSubstr("4194304")));
  EXPECT_THAT(other.Send(Schema("a") + Batch(1)), HasSubstr("stored"));
}

TEST(AggregatorTest, ABackupIsMadeVerifiedAndRestored) {
  REQUIRE_OR_SKIP(IsOnPath("grpcurl"), "grpcurl");
  const TempDir dir;
  const auto run = [](const std::string& flag, const std::string& data_dir) {
    Subprocess program(
        {ProgramPath("rdmascope-aggregator"), flag, "--data_dir=" + data_dir});
    const int code = program.Wait();
    return absl::StrFormat("%d %s%s", code, program.out(), program.err());
  };
  RunningAggregator first({"--backup_dir=" + dir.path()});
  ASSERT_THAT(Stream(first).Send(Schema("a") + Batch(1, "99")),
              HasSubstr("stored"));
  Subprocess grpcurl({"grpcurl", "-plaintext", "-d", R"({"name": "b"})",
                      first.address(),
                      "rdmascope.v1.FleetService/CreateBackup"});
  ASSERT_EQ(grpcurl.Wait(), 0) << grpcurl.err();
  EXPECT_TRUE(std::filesystem::exists(dir.Path("b/enrolments/CURRENT")));
  EXPECT_THAT(run("--verify", dir.Path("b")),
              testing::StartsWith("0 sound: batches in journals: 1\n"));
  EXPECT_THAT(run("--restore=" + dir.Path("b"), dir.Path("new")),
              testing::StartsWith("0 restored"));

  RunningAggregator second({"--data_dir=" + dir.Path("new")});
  EXPECT_EQ(Must(second.GetHost("host: 'a'")).counters().at(0).value(), 99);
  EXPECT_THAT(run("--verify", dir.Path("new")), HasSubstr("an aggregator has"));
  dir.Write("b/history/CURRENT", "rot");
  EXPECT_THAT(
      run("--verify", dir.Path("b")),
      testing::AllOf(testing::StartsWith("1 "), HasSubstr("damaged: history")));
}

TEST(AggregatorTest, StopsCleanlyWhileAnAgentIsConnected) {
  RunningAggregator aggregator;
  Stream stream(aggregator);
  EXPECT_THAT(stream.Send(Schema("a") + Batch(1)), HasSubstr("stored"));
  EXPECT_EQ(aggregator.process().Stop(), 0);
}

TEST(AggregatorTest, AFailedWriteStopsAcknowledgementsButNotQueries) {
  REQUIRE_OR_SKIP(IsOnPath("grpcurl"), "grpcurl");
  RunningAggregator aggregator;
  Stream stream(aggregator);
  ASSERT_THAT(stream.Send(Schema("a") + Batch(1)), HasSubstr("stored"));
  EXPECT_TRUE(HealthBecomes(aggregator, "SERVING"));

  // No file of its can grow past 4 kB, as on a disk that has filled.
  const rlimit limit{4096, 4096};
  ASSERT_EQ(prlimit(aggregator.process().pid(), RLIMIT_FSIZE, &limit, nullptr),
            0);
  std::string batches;
  for (int i = 2; i < 500; ++i) batches += Batch(i);
  ASSERT_THAT(stream.Send(batches),
              HasSubstr("UNAVAILABLE: the aggregator cannot store"));
  EXPECT_TRUE(HealthBecomes(aggregator, "NOT_SERVING"));
  EXPECT_THAT(aggregator.process().err(), HasSubstr("cannot store"));
  const auto hosts = Must(aggregator.ListHosts(""));
  EXPECT_EQ(hosts.hosts_size(), 1);
  EXPECT_THAT(hosts.coverage().warnings(),
              testing::ElementsAre(HasSubstr("cannot store")));
}

TEST(AggregatorTest, IsUnhealthyWhileSpaceIsLowAndThenResumes) {
  REQUIRE_OR_SKIP(IsOnPath("grpcurl"), "grpcurl");
  const TempDir dir;
  const std::string free_mib = dir.Write("free", std::string(1000, '.'));
  setenv("FREE_SPACE_FILE", free_mib.c_str(), 1);
  setenv("LD_PRELOAD", FREE_SPACE_SHIM, 1);
  absl::Cleanup unload = [] { unsetenv("LD_PRELOAD"); };
  RunningAggregator aggregator;
  std::move(unload).Invoke();
  const auto report = [&](int sequence) {
    return Stream(aggregator).Send(Schema("a") + Batch(sequence));
  };
  ASSERT_THAT(report(1), HasSubstr("first: 1 last: 1"));

  std::filesystem::resize_file(free_mib, 511);
  EXPECT_TRUE(HealthBecomes(aggregator, "NOT_SERVING"));
  // Stopping and starting are an eighth apart.
  std::filesystem::resize_file(free_mib, 575);
  EXPECT_THAT(report(2), HasSubstr("less than --min_free_space"));

  std::filesystem::resize_file(free_mib, 576);
  EXPECT_TRUE(HealthBecomes(aggregator, "SERVING"));
  EXPECT_THAT(aggregator.process().err(), HasSubstr("storing again"));
  EXPECT_THAT(report(2), HasSubstr("first: 1 last: 2"));
}

TEST(AggregatorTest, RunsWithoutHttpIfItsUsualPortIsTakenButNotIfAnotherIs) {
  const UniqueFd usual(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(7411),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int on = 1;
  setsockopt(usual.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  REQUIRE_OR_SKIP(bind(usual.get(), reinterpret_cast<const sockaddr*>(&address),
                       sizeof address) == 0 &&
                      listen(usual.get(), 1) == 0,
                  "port 7411 to itself");
  RunningAggregator aggregator({"--http_listen=127.0.0.1:7411"});
  EXPECT_THAT(aggregator.process().err(), HasSubstr("no HTTP until"));
  EXPECT_THAT(Stream(aggregator).Send(Schema("a") + Batch(1)),
              HasSubstr("stored"));

  EXPECT_THAT(
      [&] { RunningAggregator({"--http_listen=" + aggregator.address()}); },
      testing::ThrowsMessage<std::runtime_error>(
          HasSubstr("--http_listen: cannot listen")));
}

TEST(AggregatorTest, ABadFlagIsNamed) {
  RunningAggregator other;
  const TempDir dir;
  const std::string data_dir = "--data_dir=" + dir.path();
  const std::pair<std::vector<std::string>, std::string> cases[] = {
      {{}, "--data_dir is required"},
      {{"--data_dir=" + dir.Write("file", "")}, "--data_dir: cannot make"},
      {{data_dir, "--retention=30"}, "--retention: \"30\" is not a length"},
      {{data_dir, "--retention_size=big"}, "--retention_size: \"big\""},
      {{data_dir, "--min_free_space=x"}, "--min_free_space: \"x\""},
      {{data_dir, "--grpc_listen=7410"}, "is not HOST:PORT"},
      {{data_dir, "--grpc_listen=" + other.address()}, "it is in use"},
      {{data_dir, "stray"}, "unexpected argument \"stray\""},
  };
  for (auto [argv, message] : cases) {
    argv.insert(argv.begin(), ProgramPath("rdmascope-aggregator"));
    Subprocess aggregator(argv);
    EXPECT_NE(aggregator.Wait(), 0);
    EXPECT_THAT(aggregator.err(), HasSubstr(message));
  }
}

TEST(ReflectionTest, IdleStreamsCannotTakeEveryThread) {
  using google::protobuf::Empty;
  RunningAggregator aggregator;
  const auto channel = grpc::CreateChannel(aggregator.address(),
                                           grpc::InsecureChannelCredentials());
  const grpc::internal::RpcMethod method(
      "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
      grpc::internal::RpcMethod::BIDI_STREAMING);
  std::list<grpc::ClientContext> contexts;
  std::vector<std::unique_ptr<grpc::ClientReaderWriter<Empty, Empty>>> streams;
  const auto answers = [&](size_t stream) {
    Empty message;
    return streams[stream]->Write(message) && streams[stream]->Read(&message);
  };
  for (size_t i = 0; i <= 128; ++i) {
    streams.emplace_back(
        grpc::internal::ClientReaderWriterFactory<Empty, Empty>::Create(
            channel.get(), method, &contexts.emplace_back()));
    ASSERT_TRUE(answers(i));
  }
  EXPECT_TRUE(Eventually([&] { return !answers(0); }));
  EXPECT_TRUE(answers(1));
}

}  // namespace
}  // namespace rdmascope
