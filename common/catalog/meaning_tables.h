// How counters' meanings are written down. A test wants one for each counter of
// the catalogue that feeds no signal.

#ifndef RDMASCOPE_COMMON_CATALOG_MEANING_TABLES_H_
#define RDMASCOPE_COMMON_CATALOG_MEANING_TABLES_H_

#include <span>

#include "absl/strings/string_view.h"

namespace rdmascope::catalog {

struct Meaning {
  // As in Row.
  absl::string_view names;
  absl::string_view text;
};

struct MeaningTable {
  absl::string_view scope;
  std::span<const Meaning> rows;
};

// These stand for a scope, in the tables that give the two halves of a sentence
// about the connection manager's messages.
inline constexpr char kCmMessageTypes[] = "cm message types";
inline constexpr char kCmFolders[] = "cm folders";

std::span<const MeaningTable> MeaningTables();

}  // namespace rdmascope::catalog

#endif  // RDMASCOPE_COMMON_CATALOG_MEANING_TABLES_H_
