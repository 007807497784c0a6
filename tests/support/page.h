// The examples in a page of the manual.

#ifndef RDMASCOPE_TESTS_SUPPORT_PAGE_H_
#define RDMASCOPE_TESTS_SUPPORT_PAGE_H_

#include <stdexcept>
#include <string>

#include "tests/support/environment.h"
#include "tests/support/temp_dir.h"

namespace rdmascope {

// The first block of code in docs/`page` that has `text`. Throws if none has.
inline std::string BlockWith(const std::string& page, const std::string& text) {
  const std::string content = FileContent(SourcePath("docs/" + page));
  for (size_t fence = content.find("```"); fence != std::string::npos;) {
    const size_t start = content.find('\n', fence) + 1;
    const size_t end = content.find("```", start);
    std::string block = content.substr(start, end - start);
    if (block.find(text) != std::string::npos) return block;
    fence = content.find("```", end + 3);
  }
  throw std::runtime_error(page + " has no example with " + text);
}

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_SUPPORT_PAGE_H_
