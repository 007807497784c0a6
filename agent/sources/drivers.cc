#include "agent/sources/drivers.h"

#include <rdma/ib_user_ioctl_verbs.h>

#include <array>

#include "absl/algorithm/container.h"
#include "agent/sources/os/files.h"

namespace rdmascope {
namespace {

// Newer than the Linux 6.1 headers.
constexpr uint32_t kDriverMana = 20;
constexpr uint32_t kDriverIonic = 21;

struct Driver {
  absl::string_view name;
  uint32_t id;
  std::array<absl::string_view, 4> bus_drivers;
};

constexpr Driver kDrivers[] = {
    {"bnxt_re", RDMA_DRIVER_BNXT_RE, {"bnxt_en"}},
    {"efa", RDMA_DRIVER_EFA, {"efa"}},
    {"erdma", RDMA_DRIVER_ERDMA, {"erdma"}},
    {"hfi1", RDMA_DRIVER_HFI1, {"hfi1"}},
    {"hns", RDMA_DRIVER_HNS, {"hns3"}},
    {"ionic", kDriverIonic, {"ionic"}},
    {"irdma", RDMA_DRIVER_IRDMA, {"ice", "i40e", "idpf"}},
    {"mana", kDriverMana, {"mana"}},
    {"mlx4", RDMA_DRIVER_MLX4, {"mlx4_core"}},
    {"mlx5", RDMA_DRIVER_MLX5, {"mlx5_core", "mlx5_core.sf"}},
    {"rxe", RDMA_DRIVER_RXE, {}},
    {"siw", RDMA_DRIVER_SIW, {}},
    {"vmw_pvrdma", RDMA_DRIVER_VMW_PVRDMA, {"vmw_pvrdma"}},
};

}  // namespace

absl::string_view DriverWithId(uint32_t id) {
  for (const Driver& driver : kDrivers) {
    if (driver.id == id) return driver.name;
  }
  return "";
}

absl::string_view DriverAbove(absl::string_view bus_driver) {
  if (bus_driver.empty()) return "";
  for (const Driver& driver : kDrivers) {
    if (absl::c_linear_search(driver.bus_drivers, bus_driver)) {
      return driver.name;
    }
  }
  return "";
}

bool UverbsIsLoaded(const std::string& device_path) {
  return Exists(device_path + "/subsystem/../infiniband_verbs");
}

}  // namespace rdmascope
