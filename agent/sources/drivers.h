// Which driver a device has, by the catalogue's names. A device's own name says
// nothing: it can be changed to anything.

#ifndef RDMASCOPE_AGENT_SOURCES_DRIVERS_H_
#define RDMASCOPE_AGENT_SOURCES_DRIVERS_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace rdmascope {

// By the kernel's enum rdma_driver_id. Empty if unknown.
absl::string_view DriverWithId(uint32_t id);

// By the driver that the parent device is bound to, such as "mlx5_core" or
// "ice". Empty if unknown.
absl::string_view DriverAbove(absl::string_view bus_driver);

// Whether ib_uverbs is loaded, given any device's directory. Until it is,
// asking for a driver's id or for libibverbs's devices would load it.
bool UverbsIsLoaded(const std::string& device_path);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_DRIVERS_H_
