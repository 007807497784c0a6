#include "aggregator/access/tokens.h"

#include <openssl/crypto.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/tls/certificate.h"
#include "common/tls/tls_files.h"

namespace rdmascope {
namespace {

constexpr size_t kShortestToken = 16;

// In the order of Role.
std::vector<absl::string_view> RoleNames() {
  return {"join", "tenant", "reader", "admin"};
}

absl::StatusOr<std::string> ParseHash(const Setting& entry,
                                      const std::string& folder) {
  const Setting file = entry["file"];
  const Setting hash = entry["sha256"];
  if (static_cast<bool>(file) == static_cast<bool>(hash)) {
    return entry.Mistake("a token needs either sha256 or file");
  }
  ASSIGN_OR_RETURN(const std::string text, (file ? file : hash).Text());
  if (hash) {
    if (text.size() == 64 && std::ranges::all_of(text, absl::ascii_isxdigit)) {
      return absl::HexStringToBytes(text);
    }
    return hash.Mistake(
        "sha256 must be 64 hex digits: printf %s \"$TOKEN\" | sha256sum");
  }
  const auto token = ReadTokenFile(std::filesystem::path(folder) / text);
  if (!token.ok()) return file.Mistake(token.status().message());
  if (token->size() >= kShortestToken) return Sha256(*token);
  return file.Mistake(absl::StrCat("a token of under ", kShortestToken,
                                   " characters could be guessed"));
}

absl::StatusOr<absl::Time> ParseExpiry(const Setting& setting) {
  ASSIGN_OR_RETURN(const std::string text, setting.Text());
  absl::Time time;
  if (absl::ParseTime(absl::RFC3339_full, text, &time, nullptr) ||
      absl::ParseTime("%Y-%m-%d", text, &time, nullptr)) {
    return time;
  }
  return setting.Mistake(
      "expires must be such as 2030-01-31 or 2030-01-31T18:00:00Z");
}

}  // namespace

absl::StatusOr<Tokens::Token> Tokens::ParseToken(const Setting& entry,
                                                 const std::string& folder) {
  RETURN_IF_ERROR(
      entry.CheckKeys({"name", "role", "sha256", "file", "expires", "hosts"}));
  Token token;
  ASSIGN_OR_RETURN(const size_t role, entry["role"].Choice(RoleNames()));
  token.caller.role = static_cast<Role>(role);
  ASSIGN_OR_RETURN(token.caller.name, entry["name"].Text());
  if (token.caller.name.empty() ||
      CleanName(token.caller.name) != token.caller.name) {
    return entry["name"].Mistake("name must be a short line of text");
  }
  ASSIGN_OR_RETURN(token.hash, ParseHash(entry, folder));
  if (const Setting given = entry["expires"]) {
    ASSIGN_OR_RETURN(token.caller.expiry, ParseExpiry(given));
  }
  if (const Setting given = entry["hosts"]) {
    if (token.caller.role != Role::kAgent) {
      return given.Mistake("only a join token has hosts");
    }
    ASSIGN_OR_RETURN(token.hosts, NamePattern::Parse(given));
  }
  return token;
}

absl::StatusOr<Tokens> Tokens::Parse(const Setting& list,
                                     const std::string& folder) {
  ASSIGN_OR_RETURN(const std::vector<Setting> entries, list.List("token"));
  Tokens tokens;
  for (const Setting& entry : entries) {
    ASSIGN_OR_RETURN(Token token, ParseToken(entry, folder));
    if (std::ranges::count(tokens.tokens_, token.hash, &Token::hash) > 0) {
      return entry.Mistake("this token is given twice");
    }
    tokens.tokens_.push_back(std::move(token));
  }
  return tokens;
}

absl::StatusOr<const Tokens::Token*> Tokens::Find(
    absl::string_view authorization, absl::Time now) const {
  constexpr absl::string_view kScheme = "Bearer ";
  const absl::string_view secret =
      absl::StartsWithIgnoreCase(authorization, kScheme)
          ? absl::StripAsciiWhitespace(authorization.substr(kScheme.size()))
          : "";
  if (secret.empty()) {
    return absl::UnauthenticatedError(
        "the authorization header must be \"Bearer TOKEN\"");
  }
  const std::string hash = Sha256(secret);
  const Token* found = nullptr;
  for (const Token& token : tokens_) {
    if (CRYPTO_memcmp(token.hash.data(), hash.data(), hash.size()) == 0) {
      found = &token;
    }
  }
  if (found == nullptr) {
    return absl::UnauthenticatedError(
        "the token is not in the aggregator's config");
  }
  if (now < found->caller.expiry) return found;
  return absl::UnauthenticatedError(
      absl::StrCat("the token ", Quoted(found->caller.name), " expired at ",
                   WholeSeconds(found->caller.expiry)));
}

absl::StatusOr<Caller> Tokens::CallerOf(absl::string_view authorization,
                                        absl::Time now) const {
  ASSIGN_OR_RETURN(const Token* token, Find(authorization, now));
  if (token->caller.role != Role::kAgent) return token->caller;
  return absl::UnauthenticatedError("a join token only enrols hosts");
}

absl::StatusOr<std::string> Tokens::JoinTokenFor(
    const std::string& host_id, absl::string_view authorization,
    absl::Time now) const {
  if (authorization.empty()) {
    return absl::UnauthenticatedError(
        "a host needs a join token, unless it is enrolled and has not expired");
  }
  ASSIGN_OR_RETURN(const Token* token, Find(authorization, now));
  const std::string& name = token->caller.name;
  if (token->caller.role != Role::kAgent) {
    return absl::PermissionDeniedError(
        absl::StrCat("the token ", Quoted(name), " is not a join token"));
  }
  if (!token->hosts || token->hosts->Match(host_id)) return name;
  return absl::PermissionDeniedError(absl::StrCat(
      "the join token ", Quoted(name), " is not for host ", Quoted(host_id)));
}

bool Tokens::has_join_token() const {
  return std::ranges::any_of(tokens_, [](const Token& token) {
    return token.caller.role == Role::kAgent;
  });
}

std::vector<std::string> Tokens::Describe() const {
  std::vector<std::string> lines;
  for (const Token& token : tokens_) {
    const Caller& caller = token.caller;
    lines.push_back(
        absl::StrCat("token ", caller.name, ": ",
                     RoleNames()[static_cast<size_t>(caller.role)],
                     caller.expiry == absl::InfiniteFuture()
                         ? ""
                         : " until " + WholeSeconds(caller.expiry)));
  }
  return lines;
}

}  // namespace rdmascope
