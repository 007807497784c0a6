#include "agent/sources/ethtool/ethtool.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>

#include "common/status_macros.h"
#include "common/unique_fd.h"

namespace rdmascope {
namespace {

static_assert(InterfaceStatistics::kNameBytes == ETH_GSTRING_LEN);

// The kernel writes as many statistics as there are by then, whatever room it
// is told of. So we keep room for twice the most we accept; pages that it never
// writes cost no memory.
constexpr uint32_t kMaxStatistics = 30'000;
constexpr size_t kRoom = 2 * kMaxStatistics;

// One of the kernel's structures, followed by room for its flexible array.
template <typename Header>
class Reply {
 public:
  explicit Reply(size_t array_bytes)
      : words_(new uint64_t[(sizeof(Header) + array_bytes + 7) / 8]) {}

  Header& Reset(uint32_t command) {
    auto* header = new (words_.get()) Header();
    header->cmd = command;
    return *header;
  }

 private:
  std::unique_ptr<uint64_t[]> words_;
};

absl::Status Call(int socket, const std::string& netdev, void* command) {
  ifreq request = {};
  netdev.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_data = static_cast<char*>(command);
  if (ioctl(socket, SIOCETHTOOL, &request) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "ethtool");
}

class IoctlEthtool : public Ethtool {
 public:
  absl::StatusOr<InterfaceStatistics> Read(
      const NetworkNamespace& network_namespace,
      const std::string& netdev) override {
    UniqueFd foreign_socket;
    UniqueFd& fd = network_namespace.is_own() ? own_socket_ : foreign_socket;
    if (!fd.valid()) {
      RETURN_IF_ERROR(network_namespace.Run([&] {
        fd = UniqueFd(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
        return absl::ErrnoToStatus(fd.valid() ? 0 : errno, "socket");
      }));
    }
    ASSIGN_OR_RETURN(const uint32_t count, Count(fd.get(), netdev));
    if (count == 0) return InterfaceStatistics();

    // The names are fetched every time: when PFC moves to another priority,
    // mlx5 changes them without changing their number.
    ethtool_gstrings& names = names_.Reset(ETHTOOL_GSTRINGS);
    names.string_set = ETH_SS_STATS;
    names.len = count;
    RETURN_IF_ERROR(Call(fd.get(), netdev, &names));
    ethtool_stats& values = values_.Reset(ETHTOOL_GSTATS);
    values.n_stats = count;
    RETURN_IF_ERROR(Call(fd.get(), netdev, &values));
    if (names.len != count || values.n_stats != count) {
      return absl::AbortedError("its statistics changed while being read");
    }
    return InterfaceStatistics{
        {reinterpret_cast<const char*>(names.data), count * ETH_GSTRING_LEN},
        {reinterpret_cast<const uint64_t*>(values.data), count}};
  }

 private:
  absl::StatusOr<uint32_t> Count(int socket, const std::string& netdev) {
    ethtool_sset_info& info = info_.Reset(ETHTOOL_GSSET_INFO);
    info.sset_mask = uint64_t{1} << ETH_SS_STATS;
    RETURN_IF_ERROR(Call(socket, netdev, &info));
    const uint32_t count = info.sset_mask == 0 ? 0 : info.data[0];
    if (count > kMaxStatistics) {
      return absl::OutOfRangeError("it has too many statistics to read");
    }
    return count;
  }

  UniqueFd own_socket_;
  Reply<ethtool_sset_info> info_{sizeof(uint32_t)};
  Reply<ethtool_gstrings> names_{kRoom * ETH_GSTRING_LEN};
  Reply<ethtool_stats> values_{kRoom * sizeof(uint64_t)};
};

}  // namespace

std::unique_ptr<Ethtool> KernelEthtool() {
  return std::make_unique<IoctlEthtool>();
}

}  // namespace rdmascope
