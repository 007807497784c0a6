#include "aggregator/cli/usage/help.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace rdmascope::cli {
namespace {

using Rows = std::vector<std::vector<Cell>>;

void Section(const std::string& title, Rows rows, Answer& help) {
  if (rows.empty()) return;
  for (auto& row : rows) row[0].text.insert(0, "  ");
  help.List(std::move(rows));
  help.blocks.back().text = title;
  help.blocks.back().tone = Tone::kStrong;
}

Rows FlagRows(const std::vector<Flag>& flags) {
  Rows rows;
  for (const Flag& flag : flags) {
    std::string name = "--" + flag.name;
    if (flag.letter != '\0')
      name.insert(0, std::string{'-', flag.letter, ',', ' '});
    if (!flag.value.empty() && flag.value[0] != '[') name += ' ';
    rows.push_back({name + flag.value, flag.help});
  }
  return rows;
}

std::string Synopsis(const Syntax& command) {
  return std::string(
      absl::StripAsciiWhitespace(command.name + " " + command.operands));
}

void Describe(const Syntax& command, Answer& help) {
  if (!help.blocks.empty()) help.Say("");
  help.Say(absl::StrCat("Usage: rdmascope ", Synopsis(command), " [flags]"),
           Tone::kStrong);
  help.Say("");
  help.Say(absl::StrCat(command.summary, " ", command.details));
  Section("Flags", FlagRows(command.flags), help);
  if (command.flags.empty()) help.Say("");
  help.Say("Examples", Tone::kStrong);
  for (const std::string& example : command.examples) {
    help.Say("rdmascope " + example, Tone::kPlain, 2);
  }
}

Answer Overview(const Grammar& grammar) {
  Answer help;
  help.Say("Usage: rdmascope COMMAND [flags]", Tone::kStrong);
  help.Say("");
  help.Say(
      "Asks an rdmascope aggregator about a fleet of RDMA hosts. If you "
      "were paged, start with: rdmascope status");
  Rows commands;
  for (const Syntax& command : grammar.commands) {
    commands.push_back({Synopsis(command), command.summary});
  }
  Section("Commands", commands, help);
  Section("Flags of every command", FlagRows(grammar.shared_flags), help);
  Section("Exit codes",
          {{"0", "Answered. For check: pass. For diagnose: not the network"},
           {"1", "Any other error, such as a host that is not known"},
           {"2", "A mistake in the command"},
           {"3", "check: fail. diagnose: the network. --exit_code: found"},
           {"4", "check, diagnose, --exit_code: unknown, as not all was seen"},
           {"5", "No aggregator answered"},
           {"6", "The token or certificate was refused"},
           {"7", "A change reached only some aggregators: repeat it"}},
          help);
  help.Say("For a command's own flags, and examples: rdmascope COMMAND --help");
  return help;
}

}  // namespace

absl::StatusOr<Answer> Help(const Grammar& grammar,
                            const Arguments& arguments) {
  const Syntax* named = arguments.command();
  if (named == nullptr && arguments.operands().empty())
    return Overview(grammar);
  Answer help;
  for (const Syntax& command : grammar.commands) {
    if (named != nullptr
            ? &command == named
            : absl::StartsWith(command.name, arguments.operands()[0] + " ")) {
      Describe(command, help);
    }
  }
  if (help.blocks.empty()) {
    // For the likely meaning.
    const absl::Status mistake =
        Arguments::Parse(grammar, {&arguments.operands()[0], 1}).status();
    return mistake.ok() ? absl::StatusOr<Answer>(Overview(grammar)) : mistake;
  }
  help.Say("");
  help.Say("For --aggregator, --output, TLS and exit codes: rdmascope --help");
  return help;
}

}  // namespace rdmascope::cli
