// libFuzzer's way into a target.

#include <cstdint>
#include <cstdlib>
#include <fstream>

#include "tests/fuzz/target.h"

// The seeds go into the corpus before libFuzzer reads it.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* const corpus = std::getenv("RDMASCOPE_CORPUS");
  if (corpus == nullptr) return 0;
  int number = 0;
  for (const std::string& seed : rdmascope::fuzz::Seeds()) {
    std::ofstream(corpus + ("/seed-" + std::to_string(++number))) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  rdmascope::fuzz::Try({reinterpret_cast<const char*>(data), size});
  return 0;
}
