#ifndef RDMASCOPE_AGGREGATOR_ACCESS_TOKENS_H_
#define RDMASCOPE_AGGREGATOR_ACCESS_TOKENS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "aggregator/access/caller.h"
#include "aggregator/access/pattern.h"
#include "common/config/setting.h"

namespace rdmascope {

// The config's access.tokens. Only their hashes are kept, and no error shows a
// token. `authorization` is the value of that header.
class Tokens {
 public:
  // Relative paths start in `folder`.
  static absl::StatusOr<Tokens> Parse(const Setting& list,
                                      const std::string& folder);

  // An error is an Unauthenticated.
  absl::StatusOr<Caller> CallerOf(absl::string_view authorization,
                                  absl::Time now) const;

  // The name of the join token, if it may enrol this host.
  absl::StatusOr<std::string> JoinTokenFor(const std::string& host_id,
                                           absl::string_view authorization,
                                           absl::Time now) const;

  bool has_join_token() const;

  // A line for each.
  std::vector<std::string> Describe() const;

 private:
  struct Token {
    std::string hash;
    Caller caller;  // A join token has the role kAgent.
    std::optional<NamePattern> hosts;
  };

  static absl::StatusOr<Token> ParseToken(const Setting& entry,
                                          const std::string& folder);

  absl::StatusOr<const Token*> Find(absl::string_view authorization,
                                    absl::Time now) const;

  std::vector<Token> tokens_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_ACCESS_TOKENS_H_
