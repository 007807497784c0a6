#include "common/config/setting.h"

#include <iconv.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <sstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/config/quantities.h"
#include "common/small_file.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "google/protobuf/stubs/common.h"
#include "yaml-cpp/eventhandler.h"
#include "yaml-cpp/yaml.h"

namespace rdmascope {

struct Setting::Node {
  bool present = false;
  std::string file;
  // The key's, if there is one: an empty value is marked where the next thing
  // starts.
  int line = 0;
  std::string key;
  YAML::Node value;
  // How many "<<" led here.
  int merges = 0;
};

namespace {

using Node = Setting::Node;

// Low, as a file that a caller sends can make the work grow by this power.
constexpr int kMaxMerges = 3;

std::shared_ptr<const Node> MakeNode(absl::string_view file,
                                     const YAML::Mark& where, std::string key,
                                     const YAML::Node& value) {
  return std::make_shared<const Node>(Node{true, std::string(file),
                                           std::max(where.line, 0) + 1,
                                           std::move(key), value});
}

// As far as it is valid, with a zero byte after that if it is not.
std::string Utf16ToUtf8(std::string in) {
  const std::unique_ptr<void, int (*)(iconv_t)> converter(
      iconv_open("UTF-8", "UTF-16"), iconv_close);
  std::string out(2 * in.size(), '\0');
  char* from = in.data();
  char* to = out.data();
  size_t unread = in.size();
  size_t room = out.size();
  iconv(converter.get(), &from, &unread, &to, &room);
  out.resize(out.size() - room + (unread > 0 ? 1 : 0));
  return out;
}

// yaml-cpp takes a lone CR for no line break, and misses a quote that is never
// closed if white space ends the file. Either would hide the rest of it.
std::string Normalised(const std::string& text) {
  const bool utf16 =
      absl::StartsWith(text, "\xFF\xFE") || absl::StartsWith(text, "\xFE\xFF");
  std::string plain = absl::StrReplaceAll(utf16 ? Utf16ToUtf8(text) : text,
                                          {{"\r\n", "\n"}, {"\r", "\n"}});
  absl::StripTrailingAsciiWhitespace(&plain);
  return plain;
}

// Throws if a document starts where the one before did. yaml-cpp makes empty
// ones for ever of a token that it cannot place, such as a leading comma.
class ProgressCheck final : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(last_start_, mark.pos) == mark.pos) {
      throw YAML::ParserException(mark, "unexpected punctuation");
    }
  }

  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t,
                const std::string&) override {}
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                  YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

 private:
  int last_start_ = -1;
};

// Throws as YAML::LoadAll() does.
std::vector<YAML::Node> LoadDocuments(const std::string& text) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  ProgressCheck check;
  while (parser.HandleNextDocument(check)) {
  }
  return YAML::LoadAll(text);
}

// Where the value starts that runs on to the end of `text`, or else `end`.
YAML::Mark StartOfLastValue(const std::string& text, const YAML::Mark& end) {
  try {
    YAML::Node last = LoadDocuments(text + "\n").back();
    // The bound is for an alias that leads back to its own map.
    for (int depth = 0; depth < 100 && last.size() > 0; ++depth) {
      const auto item = *std::next(last.begin(), std::ssize(last) - 1);
      last.reset(last.IsMap() ? item.second : item);
    }
    return last.IsScalar() ? last.Mark() : end;
  } catch (const YAML::Exception&) {
    return end;
  }
}

}  // namespace

Setting::Setting() : node_(std::make_shared<const Node>()) {}

Setting::Setting(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

absl::StatusOr<Setting> Setting::Load(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadSmallFile(path);
  if (!text.ok()) return absl::InvalidArgumentError(text.status().message());
  return Parse(*text, path);
}

absl::StatusOr<Setting> Setting::Parse(const std::string& text,
                                       absl::string_view file_name) {
  const auto at = [&](const YAML::Mark& where, const YAML::Node& value = {}) {
    return Setting(MakeNode(file_name, where, "the file", value));
  };
  const std::string plain = Normalised(text);
  if (absl::StrContains(plain, '\0')) {
    return at(YAML::Mark()).Mistake("this is not text: save it as UTF-8");
  }
  std::vector<YAML::Node> documents;
  try {
    documents = LoadDocuments(plain);
  } catch (const YAML::Exception& error) {
    if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
      return at(StartOfLastValue(plain, error.mark))
          .Mistake("this quote is never closed, or an earlier one is not");
    }
    return at(error.mark)
        .Mistake(absl::StrCat(
            "not valid YAML: ", CleanName(error.msg),
            " (indent with spaces, and put patterns in single quotes)"));
  }
  const auto filled = [](const YAML::Node& node) { return !node.IsNull(); };
  const auto first = std::ranges::find_if(documents, filled);
  if (first == documents.end()) return at(YAML::Mark());
  const auto second = std::find_if(first + 1, documents.end(), filled);
  if (second != documents.end()) {
    return at(second->Mark())
        .Mistake("a second YAML document; remove the \"---\" before it");
  }
  return at(first->Mark(), *first);
}

Setting::operator bool() const { return node_->present; }

bool Setting::is_empty() const { return node_->value.IsNull(); }

bool Setting::is_map() const { return node_->value.IsMap(); }

const std::string& Setting::key() const { return node_->key; }

std::string Setting::Dump() const { return YAML::Dump(node_->value); }

absl::Status Setting::Mistake(absl::string_view what) const {
  if (node_->file.empty()) return absl::InvalidArgumentError(what);
  return absl::InvalidArgumentError(
      absl::StrCat(node_->file, ":", node_->line, ": ", what));
}

absl::Status Setting::CheckKeys(
    const std::vector<absl::string_view>& keys) const {
  if (!is_empty() && !is_map()) {
    return Mistake(absl::StrCat(key(),
                                " must hold \"key: value\" pairs, such as \"",
                                keys[0], ": ...\""));
  }
  ASSIGN_OR_RETURN(const std::vector<Setting> entries, Entries());
  for (const Setting& entry : entries) {
    if (std::ranges::find(keys, entry.key()) == keys.end()) {
      // In {secret:x} or {secret x} the value is a part of the key.
      std::string shown = entry.key();
      if (const size_t end = shown.find_first_of(":= "); end != shown.npos) {
        shown.replace(end + 1, shown.npos, "...");
      }
      return entry.Mistake(UnknownChoice("key", shown, keys));
    }
  }
  return absl::OkStatus();
}

Setting Setting::operator[](absl::string_view key) const {
  // An error is for CheckKeys() to report.
  for (const Setting& entry : Entries().value_or(std::vector<Setting>())) {
    if (entry.key() == key) return entry;
  }
  // What is missing is a mistake of the map that lacks it.
  return Setting(std::make_shared<const Node>(
      Node{false, node_->file, node_->line, std::string(key)}));
}

absl::StatusOr<std::vector<Setting>> Setting::Entries() const {
  std::vector<Setting> entries;
  if (is_empty()) return entries;
  if (!is_map()) return Mistake(key() + " must hold \"key: value\" pairs");
  std::set<std::string> seen;
  std::vector<Setting> merged;
  for (const auto& pair : node_->value) {
    const Setting entry(MakeNode(node_->file, pair.first.Mark(),
                                 pair.first.Scalar(), pair.second));
    if (!seen.insert(entry.key()).second) {
      return entry.Mistake(Quoted(entry.key()) + " is given twice");
    }
    if (entry.key() == "<<") {
      ASSIGN_OR_RETURN(merged, entry.OneOrMore());
    } else {
      entries.push_back(entry);
    }
  }
  // YAML's merge key: a map's own keys come first, then those of each other.
  for (const Setting& other : merged) {
    Node node = *other.node_;
    node.merges = node_->merges + 1;
    if (node.merges > kMaxMerges) {
      return other.Mistake("\"<<\" merges a map into itself, or goes too deep");
    }
    ASSIGN_OR_RETURN(const std::vector<Setting> more,
                     Setting(std::make_shared<const Node>(node)).Entries());
    for (const Setting& entry : more) {
      if (seen.insert(entry.key()).second) entries.push_back(entry);
    }
  }
  return entries;
}

absl::StatusOr<std::vector<Setting>> Setting::List(
    absl::string_view noun) const {
  std::vector<Setting> items;
  if (is_empty()) return items;
  if (!node_->value.IsSequence()) {
    return Mistake(absl::StrCat(key(), " must be a list: start each ", noun,
                                " with \"- \""));
  }
  for (const YAML::Node& item : node_->value) {
    items.push_back(Setting(
        MakeNode(node_->file, item.Mark(), absl::StrCat("a ", noun), item)));
  }
  return items;
}

absl::StatusOr<std::vector<Setting>> Setting::OneOrMore() const {
  if (is_empty()) return std::vector<Setting>();
  if (!node_->value.IsSequence()) return std::vector{*this};
  std::vector<Setting> items;
  for (const YAML::Node& item : node_->value) {
    items.push_back(Setting(MakeNode(node_->file, item.Mark(), key(), item)));
  }
  return items;
}

absl::StatusOr<std::string> Setting::Text() const {
  if (!*this) return Mistake(Quoted(key()) + " is missing");
  if (!node_->value.IsScalar()) {
    return Mistake(absl::StrCat(
        Quoted(key()), " needs one value",
        is_empty() ? "" : "; put it in quotes if it starts with [ or {"));
  }
  const std::string& text = node_->value.Scalar();
  if (!google::protobuf::internal::IsStructurallyValidUTF8(text)) {
    return Mistake(Quoted(key()) + " is not in UTF-8: save the file as that");
  }
  const bool unquoted = node_->value.Tag() == "?";
  if (unquoted &&
      (absl::StartsWith(text, "\u201c") || absl::StartsWith(text, "\u2018"))) {
    return Mistake(Quoted(key()) + " has curly quotes: use ' or \"");
  }
  return text;
}

absl::StatusOr<bool> Setting::Bool() const {
  ASSIGN_OR_RETURN(const std::string text, Text());
  const std::string word =
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return Mistake(absl::StrCat(Quoted(key()), " must be true or false, not ",
                              Quoted(text)));
}

absl::StatusOr<double> Setting::Number(double least, double most) const {
  ASSIGN_OR_RETURN(const std::string text, Text());
  const std::string plain = absl::StrReplaceAll(text, {{"_", ""}});
  absl::string_view digits = absl::StripAsciiWhitespace(plain);
  const double divisor = absl::ConsumeSuffix(&digits, "%") ? 100 : 1;
  double number = 0;
  if (absl::SimpleAtod(digits, &number) && number / divisor >= least &&
      number / divisor <= most) {
    return number / divisor;
  }
  return Mistake(absl::StrCat(Quoted(key()), " must be a number from ", least,
                              " to ", most, ", not ", Quoted(text)));
}

absl::StatusOr<int64_t> Setting::Integer(int64_t least, int64_t most) const {
  ASSIGN_OR_RETURN(const std::string text, Text());
  const absl::StatusOr<double> number =
      Number(static_cast<double>(least), static_cast<double>(most));
  if (number.ok() && *number == std::trunc(*number) &&
      std::abs(*number) <= 0x1p53) {
    return static_cast<int64_t>(*number);
  }
  return Mistake(absl::StrCat(Quoted(key()), " must be a whole number from ",
                              least, " to ", most, ", not ", Quoted(text)));
}

absl::StatusOr<absl::Duration> Setting::Duration(absl::Duration least,
                                                 absl::Duration most) const {
  ASSIGN_OR_RETURN(const std::string text, Text());
  const std::string tight = absl::StrReplaceAll(text, {{" ", ""}});
  absl::StatusOr<absl::Duration> length = ParseLength(tight);
  if (absl::Duration zero;
      absl::ParseDuration(tight, &zero) && zero == absl::ZeroDuration()) {
    length = zero;
  }
  if (length.ok() && *length >= least && *length <= most) return length;
  return Mistake(absl::StrCat(
      Quoted(key()), " must be a length of time from ",
      absl::FormatDuration(least), " to ", absl::FormatDuration(most),
      ", with its unit (ms, s, m, h or d), not ", Quoted(text)));
}

absl::StatusOr<size_t> Setting::Choice(
    const std::vector<absl::string_view>& valid) const {
  ASSIGN_OR_RETURN(const std::string text, Text());
  const auto found = std::ranges::find(valid, absl::string_view(text));
  if (found != valid.end()) return found - valid.begin();
  return Mistake(UnknownChoice(key(), text, valid));
}

}  // namespace rdmascope
