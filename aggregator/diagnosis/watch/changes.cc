#include "aggregator/diagnosis/watch/changes.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/protocol.h"

namespace rdmascope {
namespace {

constexpr size_t kMaxChanges = 32;

// What happens on several devices at once is one change.
void Note(HostChange change, std::vector<HostChange>& changes) {
  if (std::ranges::any_of(changes, [&](const HostChange& known) {
        return known.time == change.time && known.summary == change.summary;
      })) {
    return;
  }
  if (changes.size() == kMaxChanges) changes.erase(changes.begin());
  changes.push_back(std::move(change));
}

// The kernel's own few QPs, such as those for management, are on every device.
bool MayBeMain(const User& user) {
  return user.tenant != kKernelTenant && user.tenant != kUnknownTenant;
}

}  // namespace

void NoteChanges(const Inventory& before, const Inventory& after, UnixMs time,
                 std::vector<HostChange>& changes) {
  const auto compare = [&](const char* what, const std::string& from,
                           const std::string& to) {
    if (from == to || from.empty() || to.empty()) return;
    Note({time, what, absl::StrCat(what, " went from ", from, " to ", to)},
         changes);
  };
  const bool rebooted = before.host->boot_id() != after.host->boot_id();
  if (rebooted) Note({time, "reboot", "the host rebooted"}, changes);
  compare("kernel", before.host->kernel_release(),
          after.host->kernel_release());
  for (const auto& device : after.devices) {
    const auto known = std::ranges::find_if(
        before.devices,
        [&](const auto& each) { return each->id() == device->id(); });
    if (known == before.devices.end()) {
      Note({time, "device", device->name() + " appeared"}, changes);
      continue;
    }
    compare("firmware", (*known)->firmware_version(),
            device->firmware_version());
    compare("driver", (*known)->driver(), device->driver());
    if (!rebooted && (*known)->incarnation() != device->incarnation()) {
      Note({time, "driver", "the driver was reloaded or its device reset"},
           changes);
    }
  }
}

void UpdateUse(std::span<const Holder> holders, UnixMs time, DeviceUse& use,
               std::vector<HostChange>* changes) {
  // The main user stays so until another is plainly busier.
  const auto weight = [&](const Holder& holder) {
    return std::tuple(MayBeMain(*holder.user), !holder.user->job.empty(),
                      holder.qps * (*holder.user == use.main ? 2 : 1));
  };
  const auto main = std::ranges::max_element(holders, {}, weight);
  if (main == holders.end() || !MayBeMain(*main->user)) {
    use.main = {};
    use.main_qps = 0;
  } else {
    if (use.main != *main->user) use.main = *main->user;
    use.main_qps = static_cast<uint64_t>(main->qps);
  }

  const auto user_of = [](const Holder& holder) -> const User& {
    return *holder.user;
  };
  if (std::ranges::equal(holders, use.users, {}, user_of)) return;
  std::vector<User> users;
  for (const Holder& holder : holders) {
    const User& user = users.emplace_back(*holder.user);
    if (changes == nullptr || !MayBeMain(user)) continue;
    if (std::ranges::count(use.users, user.tenant, &User::tenant) == 0) {
      Note({time, "tenant",
            absl::StrCat("tenant ", user.tenant, " arrived",
                         user.job.empty() ? "" : " with job ", user.job)},
           *changes);
    } else if (!user.job.empty() && std::ranges::count(use.users, user) == 0) {
      Note({time, "job", absl::StrCat("job ", NameOf(user), " started")},
           *changes);
    }
  }
  use.users = std::move(users);
}

}  // namespace rdmascope
