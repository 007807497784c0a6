#include "tests/vm/support/tracing.h"

#include <unistd.h>

#include <filesystem>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace rdmascope {
namespace {

constexpr char kInstance[] = "/sys/kernel/tracing/instances/test";

std::string NvmeScript() { return SourcePath("tests/vm/support/nvme-loop"); }

}  // namespace

Ftrace::Ftrace(std::vector<std::string> systems)
    : systems_(std::move(systems)) {
  std::filesystem::create_directory(kInstance);
  WriteControl(absl::StrCat(kInstance, "/options/context-info"), "0");
  for (const std::string& system : systems_) {
    WriteControl(absl::StrCat(kInstance, "/events/", system, "/enable"), "1");
  }
}

Ftrace::~Ftrace() { rmdir(kInstance); }

Ftrace::Events Ftrace::Read() const {
  Events events;
  for (const std::string& system : systems_) {
    for (const auto& event : std::filesystem::directory_iterator(
             absl::StrCat(kInstance, "/events/", system))) {
      if (event.is_directory()) events[event.path().filename()];
    }
  }
  const std::string trace = Shell(absl::StrCat("cat ", kInstance, "/trace"));
  for (const absl::string_view line :
       absl::StrSplit(trace, '\n', absl::SkipEmpty())) {
    if (line[0] == '#') continue;
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(line, absl::MaxSplits(": ", 1));
    events.at(parts.first).push_back(parts.second);
  }
  const std::string overruns = Shell(absl::StrCat(
      "sed -n '/^overrun: [1-9]/p' ", kInstance, "/per_cpu/*/stats"));
  if (!overruns.empty()) throw std::runtime_error("ftrace had " + overruns);
  return events;
}

NvmeLoop::NvmeLoop() { Shell(NvmeScript() + " up"); }

NvmeLoop::~NvmeLoop() {
  Subprocess down({NvmeScript(), "down"});
  EXPECT_EQ(down.Wait(), 0) << down.err();
}

v1::GetTraceSummaryResponse TracingTest::Summary(const std::string& filter) {
  return Must(
      aggregator_.GetTraceSummary(absl::StrCat("filter {", filter, "}")));
}

std::vector<std::string> TracingTest::Problems(const std::string& source) {
  const v1::GetHostResponse host = Must(aggregator_.GetHost("host: 'guest'"));
  std::vector<std::string> problems;
  for (const v1::SourceStatus& status : host.summary().sources()) {
    if (status.source() != source) continue;
    for (const v1::Problem& problem : status.problems()) {
      problems.push_back(absl::StrCat(problem.scope(), ": ", problem.cause()));
    }
  }
  return problems;
}

}  // namespace rdmascope
