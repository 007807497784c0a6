#include <cstdlib>
#include <iostream>

#include "gmock/gmock.h"

int main(int argc, char** argv) {
  if (std::getenv("RDMASCOPE_GUEST") == nullptr) {
    std::cerr << "These tests unplug and reconfigure RDMA devices. Run them in "
                 "the guest: tests/vm/run "
              << argv[0] << "\n";
    return 2;
  }
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
