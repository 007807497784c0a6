// Runs the real command line, and a simulated fleet for it to ask about.

#ifndef RDMASCOPE_TESTS_AGGREGATOR_CLI_COMMAND_LINE_H_
#define RDMASCOPE_TESTS_AGGREGATOR_CLI_COMMAND_LINE_H_

#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "rdmascope/v1/cli.pb.h"
#include "tests/support/environment.h"
#include "tests/support/subprocess.h"
#include "tests/support/webhooks.h"

namespace rdmascope {

inline constexpr char kQuickRules[] =
    "cell: east\nevaluation: {interval: 1s, delay: 200ms}\n";

// Runs a shell's `line`, in which rdmascope asks `addresses` and nobody else.
inline std::vector<std::string> Shell(const std::string& addresses,
                                      const std::string& line) {
  return {"env",
          "-i",
          "PATH=" + ProgramPath("") + ":/usr/bin:/bin",
          "RDMASCOPE_AGGREGATOR=" + addresses,
          "bash",
          "-o",
          "pipefail",
          "-c",
          line};
}

struct Outcome {
  int code;
  std::string out;
  std::string err;

  std::string all() const { return absl::StrCat(code, " ", out, err); }
};

inline Outcome Ask(const std::string& addresses, const std::string& words) {
  Subprocess program(Shell(addresses, "rdmascope " + words));
  const int code = program.Wait();
  return {code, program.out(), program.err()};
}

template <typename Message>
Message AskJson(const std::string& addresses, const std::string& words) {
  const Outcome outcome = Ask(addresses, words + " -o json");
  if (outcome.out.empty()) throw std::runtime_error(outcome.all());
  return ParseJson<Message>(outcome.out);
}

inline bool Prints(Subprocess& program, const std::string& text) {
  return Eventually([&] {
           return absl::StrContains(program.out() + program.err(), text) ||
                  !program.Running();
         }) &&
         program.Running();
}

// The demo fleet, live, with a storm and a leak.
class Fleet {
 public:
  explicit Fleet(const std::string& addresses)
      : sim_({ProgramPath("rdmascope-sim"), "--aggregator=" + addresses,
              "--history=2h", "--live"}) {
    if (!Prints(sim_, "History delivered"))
      throw std::runtime_error(sim_.err());
  }

  static v1::Incident AwaitStorm(const std::string& address) {
    v1::ListIncidentsResponse storms;
    Eventually([&] {
      storms = AskJson<v1::ListIncidentsResponse>(address,
                                                  "incidents --kind cnp_storm");
      return !storms.incidents().empty();
    });
    return storms.incidents().at(0);
  }

  Subprocess& sim() { return sim_; }

 private:
  Subprocess sim_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_AGGREGATOR_CLI_COMMAND_LINE_H_
