// The command line's grammar. Abseil's flags are global to a program, so they
// cannot belong to one command, or say that they belong to another.

#ifndef RDMASCOPE_AGGREGATOR_CLI_USAGE_ARGUMENTS_H_
#define RDMASCOPE_AGGREGATOR_CLI_USAGE_ARGUMENTS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace rdmascope::cli {

struct Flag {
  std::string name;
  // Such as "NAME". Empty for a switch, and in brackets if it may be left out.
  // Commands that share a flag agree on whether it takes one.
  std::string value;
  std::string help;
  char letter = '\0';
};

struct Syntax {
  std::string name;  // One word or two.
  // Such as "HOST", "[ID]" or "MATCHER...". Empty if it takes none.
  std::string operands;
  std::string summary;
  std::string details;
  std::vector<Flag> flags;
  // What follows "rdmascope".
  std::vector<std::string> examples;
};

struct Grammar {
  std::vector<Syntax> commands;
  std::vector<Flag> shared_flags;
};

// Every error is InvalidArgument, and names the flag.
class Arguments {
 public:
  // Flags may stand anywhere, as "--name=value" or "--name value", with "-" or
  // "_" in the name. "--" ends them. `grammar` must outlive the result.
  static absl::StatusOr<Arguments> Parse(const Grammar& grammar,
                                         std::span<const std::string> words);

  // Null if none was named, which is an error unless there is --help or
  // --version. "help" as the first word, or no word at all, counts as --help.
  const Syntax* command() const { return command_; }
  const std::vector<std::string>& operands() const { return operands_; }

  bool Has(const std::string& flag) const { return flags_.contains(flag); }

  // The last one given, else empty.
  std::string Text(const std::string& flag) const;
  // All that were given, split at commas.
  std::vector<std::string> List(const std::string& flag) const;

  absl::StatusOr<absl::Duration> Length(const std::string& flag,
                                        absl::Duration usual) const;
  absl::StatusOr<int> Number(const std::string& flag, int usual, int least,
                             int most) const;
  // A date, a time (UTC unless it has an offset), or a length, which times
  // `direction` is added to `now`.
  absl::StatusOr<std::optional<absl::Time>> Time(const std::string& flag,
                                                 absl::Time now,
                                                 int direction) const;

 private:
  absl::Status FindCommand(const Grammar& grammar);
  absl::Status CheckFlags(const Grammar& grammar) const;
  absl::Status CheckOperands() const;

  const Syntax* command_ = nullptr;
  std::vector<std::string> operands_;
  std::map<std::string, std::vector<std::string>> flags_;
};

// InvalidArgument, as "--flag: problem".
absl::Status BadFlag(absl::string_view flag, absl::string_view problem);

}  // namespace rdmascope::cli

#endif  // RDMASCOPE_AGGREGATOR_CLI_USAGE_ARGUMENTS_H_
