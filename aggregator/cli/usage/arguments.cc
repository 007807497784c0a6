#include "aggregator/cli/usage/arguments.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/config/quantities.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "google/protobuf/stubs/common.h"

namespace rdmascope::cli {
namespace {

// Times further off than this are mistakes, and may not fit in a request.
constexpr absl::Duration kLongest = absl::Hours(24 * 365 * 100);

const Flag* Find(const std::vector<Flag>& flags, absl::string_view name) {
  const auto found = std::ranges::find_if(flags, [&](const Flag& flag) {
    return flag.name == name ||
           (flag.letter != '\0' && name == absl::string_view(&flag.letter, 1));
  });
  return found == flags.end() ? nullptr : &*found;
}

const Flag* FindAnywhere(const Grammar& grammar, absl::string_view name) {
  const Flag* flag = Find(grammar.shared_flags, name);
  for (const Syntax& command : grammar.commands) {
    if (flag == nullptr) flag = Find(command.flags, name);
  }
  return flag;
}

absl::Status Unknown(absl::string_view what, absl::string_view given,
                     const std::vector<std::string>& valid) {
  return absl::InvalidArgumentError(UnknownChoice(
      what, given, std::vector<absl::string_view>(valid.begin(), valid.end())));
}

}  // namespace

absl::Status BadFlag(absl::string_view flag, absl::string_view problem) {
  return absl::InvalidArgumentError(absl::StrCat("--", flag, ": ", problem));
}

absl::StatusOr<Arguments> Arguments::Parse(const Grammar& grammar,
                                           std::span<const std::string> words) {
  for (const std::string& word : words) {
    if (!google::protobuf::internal::IsStructurallyValidUTF8(word)) {
      return absl::InvalidArgumentError(Quoted(word) + " is not UTF-8");
    }
  }
  Arguments arguments;
  if (words.empty()) arguments.flags_["help"].emplace_back();
  bool flags_ended = false;
  for (size_t i = 0; i < words.size(); ++i) {
    absl::string_view word = words[i];
    if (i == 0 && word == "help") word = "--help";
    if (flags_ended || word.size() < 2 || !absl::ConsumePrefix(&word, "-")) {
      arguments.operands_.emplace_back(word);
      continue;
    }
    absl::ConsumePrefix(&word, "-");
    flags_ended = word.empty();
    if (flags_ended) continue;

    const size_t equals = word.find('=');
    const std::string name =
        absl::StrReplaceAll(word.substr(0, equals), {{"-", "_"}});
    const Flag* flag = FindAnywhere(grammar, name);
    std::string& value =
        arguments.flags_[flag != nullptr ? flag->name : name].emplace_back();
    // CheckFlags() can say more, once the command is known.
    if (flag == nullptr) continue;
    const bool needs_value = !flag->value.empty() && flag->value[0] != '[';
    if (equals != absl::string_view::npos) {
      if (flag->value.empty()) return BadFlag(flag->name, "takes no value");
      value = std::string(word.substr(equals + 1));
    } else if (needs_value && i + 1 < words.size() &&
               !absl::StartsWith(words[i + 1], "--")) {
      value = words[++i];
    } else if (!flag->value.empty() && i + 1 < words.size() &&
               ParseLength(words[i + 1]).ok()) {
      return BadFlag(flag->name, absl::StrCat("write --", flag->name, "=",
                                              words[i + 1], ", with no space"));
    }
    // An unset shell variable must not widen a filter to the whole fleet.
    if (needs_value &&
        value.find_first_not_of(", \t\r\n") == std::string::npos) {
      return BadFlag(flag->name, "needs a value: " + flag->value);
    }
  }
  const absl::Status found = arguments.FindCommand(grammar);
  if (arguments.Has("help") || arguments.Has("version")) return arguments;
  // The value of a mistyped flag may have been taken for the command.
  if (found.ok() ||
      std::ranges::any_of(arguments.flags_, [&](const auto& flag) {
        return FindAnywhere(grammar, flag.first) == nullptr;
      })) {
    RETURN_IF_ERROR(arguments.CheckFlags(grammar));
  }
  RETURN_IF_ERROR(found);
  RETURN_IF_ERROR(arguments.CheckOperands());
  return arguments;
}

absl::Status Arguments::FindCommand(const Grammar& grammar) {
  if (operands_.empty()) {
    return absl::InvalidArgumentError("name a command: --help lists them");
  }
  std::vector<std::string> firsts;
  std::vector<std::string> seconds;
  for (const Syntax& command : grammar.commands) {
    const std::vector<std::string> name = absl::StrSplit(command.name, ' ');
    if (firsts.empty() || firsts.back() != name[0]) firsts.push_back(name[0]);
    if (name[0] != operands_[0]) continue;
    if (name.size() == 1 || (operands_.size() > 1 && operands_[1] == name[1])) {
      command_ = &command;
      operands_.erase(operands_.begin(), operands_.begin() + std::ssize(name));
      return absl::OkStatus();
    }
    seconds.push_back(name[1]);
  }
  if (seconds.empty()) return Unknown("command", operands_[0], firsts);
  if (operands_.size() > 1) {
    return Unknown(operands_[0] + " command", operands_[1], seconds);
  }
  return absl::InvalidArgumentError(absl::StrCat(
      operands_[0], " needs one of: ", absl::StrJoin(seconds, ", ")));
}

absl::Status Arguments::CheckFlags(const Grammar& grammar) const {
  std::vector<Flag> flags;
  if (command_ != nullptr) flags = command_->flags;
  flags.insert(flags.end(), grammar.shared_flags.begin(),
               grammar.shared_flags.end());
  std::vector<std::string> valid;
  valid.reserve(flags.size());
  for (const Flag& flag : flags) valid.push_back("--" + flag.name);
  for (const auto& [name, values] : flags_) {
    if (Find(flags, name) != nullptr) continue;
    if (FindAnywhere(grammar, name) == nullptr) {
      return Unknown("flag", "--" + name, valid);
    }
    if (command_ != nullptr) {
      return BadFlag(name,
                     absl::StrCat(command_->name, " does not take it; valid: ",
                                  absl::StrJoin(valid, ", ")));
    }
  }
  return absl::OkStatus();
}

absl::Status Arguments::CheckOperands() const {
  const std::string& wanted = command_->operands;
  const size_t most = wanted.empty()                  ? 0
                      : absl::EndsWith(wanted, "...") ? operands_.size()
                                                      : 1;
  if (operands_.size() > most) {
    return absl::InvalidArgumentError(
        absl::StrCat("unexpected argument ", Quoted(operands_[most]),
                     ": see rdmascope ", command_->name, " --help"));
  }
  const bool required = !wanted.empty() && wanted[0] != '[';
  if ((required && operands_.empty()) ||
      std::ranges::count(operands_, "") > 0) {
    return absl::InvalidArgumentError(
        absl::StrCat(command_->name, " needs ", wanted, ", as in: rdmascope ",
                     command_->examples.front()));
  }
  return absl::OkStatus();
}

std::string Arguments::Text(const std::string& flag) const {
  return Has(flag) ? flags_.at(flag).back() : "";
}

std::vector<std::string> Arguments::List(const std::string& flag) const {
  if (!Has(flag)) return {};
  return absl::StrSplit(absl::StrJoin(flags_.at(flag), ","), ',',
                        absl::SkipEmpty());
}

absl::StatusOr<absl::Duration> Arguments::Length(const std::string& flag,
                                                 absl::Duration usual) const {
  if (Text(flag).empty()) return usual;
  const auto length = ParseLength(Text(flag));
  if (!length.ok()) return BadFlag(flag, length.status().message());
  if (*length > kLongest) return BadFlag(flag, "is over 100 years");
  return *length;
}

absl::StatusOr<int> Arguments::Number(const std::string& flag, int usual,
                                      int least, int most) const {
  if (!Has(flag)) return usual;
  int number = 0;
  if (absl::SimpleAtoi(Text(flag), &number) && number >= least &&
      number <= most) {
    return number;
  }
  return BadFlag(
      flag, absl::StrCat(Quoted(Text(flag)), " is not a whole number from ",
                         least, " to ", most));
}

absl::StatusOr<std::optional<absl::Time>> Arguments::Time(
    const std::string& flag, absl::Time now, int direction) const {
  if (!Has(flag)) return std::nullopt;
  if (Text(flag) == "now") return now;
  if (const auto length = Length(flag, {}); length.ok()) {
    return now + direction * *length;
  }
  const std::string text = absl::StrReplaceAll(Text(flag), {{" ", "T"}});
  for (const char* format :
       {"%Y-%m-%dT%H:%M:%E*S%Ez", "%Y-%m-%dT%H:%M:%E*S", "%Y-%m-%dT%H:%M%Ez",
        "%Y-%m-%dT%H:%M", "%Y-%m-%d"}) {
    absl::Time time;
    if (absl::ParseTime(format, text, &time, nullptr) &&
        absl::AbsDuration(time - now) <= kLongest) {
      return time;
    }
  }
  return BadFlag(flag, Quoted(Text(flag)) +
                           " is neither a length, such as 90m, 2h or 7d, nor a "
                           "time, such as 2026-03-01T12:00Z");
}

}  // namespace rdmascope::cli
