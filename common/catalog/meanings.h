// What each catalogued counter counts, in a sentence.

#ifndef RDMASCOPE_COMMON_CATALOG_MEANINGS_H_
#define RDMASCOPE_COMMON_CATALOG_MEANINGS_H_

#include <string>

#include "absl/strings/string_view.h"
#include "common/catalog/catalog.h"

namespace rdmascope {

// `info` is LookUpCounter()'s. A counter with no words of its own has those of
// its signal. Empty if the catalogue does not know it.
std::string MeaningOf(absl::string_view scope, absl::string_view name,
                      const CounterInfo& info);

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_CATALOG_MEANINGS_H_
