#include "aggregator/query/tenant_history.h"

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "aggregator/query/budget.h"
#include "aggregator/query/tenure.h"
#include "common/catalog/trace_scopes.h"
#include "common/cm_scopes.h"

namespace rdmascope {
namespace {

Window WindowOf(TimeRange time) { return {time.first - 1, time.last}; }

// Whether a set with no owner is a port's or device's own. The operator's sets,
// and the scopes of later agents, may describe anyone.
bool CountsPort(const Track& track) {
  static constexpr absl::string_view kScopes[] = {
      scope::kPort,        scope::kDevice,        scope::kCounters,
      scope::kCountersExt, scope::kEthtool,       scope::kStatus,
      scope::kEvents,      scope::kCmTxMsgs,      scope::kCmTxRetries,
      scope::kCmRxMsgs,    scope::kCmRxDuplicates};
  return !track.device->id().empty() &&
         std::ranges::count(kScopes, track.layout->scope()) > 0;
}

class Narrower {
 public:
  Narrower(const HostHistory& whole, const std::string& tenant,
           const Selection& selection, const Tenure& tenure)
      : whole_(whole), tenant_(tenant), selection_(selection), tenure_(tenure) {
    for (const Chunk& chunk : whole.chunks) {
      if (chunk.track->set.tenant() == tenant) {
        own_scopes_.insert(chunk.track->layout->scope());
      }
    }
  }

  absl::StatusOr<std::optional<HostHistory>> Run() {
    stretches_ = Stretches();
    if (stretches_.empty()) return std::nullopt;
    SetLife();
    AddTroubles();
    for (const Presence& stretch : stretches_) {
      if (stretch.time.Overlaps(selection_.time)) {
        own_.presence.push_back(stretch);
      }
    }
    own_.buffers = whole_.buffers;
    for (const Chunk& chunk : whole_.chunks) RETURN_IF_ERROR(Add(chunk));
    for (const store::v1::ProcessTable& table : whole_.processes) {
      store::v1::ProcessTable& kept = own_.processes.emplace_back();
      kept.set_truncated(table.truncated());
      for (const store::v1::ProcessRow& row : table.rows()) {
        if (row.process().tenant() == tenant_) *kept.add_rows() = row;
      }
    }
    return std::move(own_);
  }

 private:
  bool IsAnother(const std::string& owner) const {
    return !owner.empty() && owner != tenant_;
  }

  std::shared_ptr<const v1::Host> Told(
      const std::shared_ptr<const v1::Host>& host) const {
    if (!IsAnother(host->tenant())) return host;
    auto told = std::make_shared<v1::Host>(*host);
    told->set_tenant(kWithheld);
    return told;
  }

  std::shared_ptr<const v1::Device> Told(
      const std::shared_ptr<const v1::Device>& device) const {
    if (!IsAnother(device->assignment().tenant())) return device;
    auto told = std::make_shared<v1::Device>(*device);
    told->mutable_assignment()->Clear();
    told->mutable_assignment()->set_tenant(kWithheld);
    return told;
  }

  // A cause is free text, which may name any process, pod or QP.
  v1::SourceStatus Told(const v1::SourceStatus& source,
                        const Inventory& own) const {
    const auto known = [&](const std::string& name) {
      return !IsSetScope(name) || own_scopes_.contains(name);
    };
    v1::SourceStatus told;
    told.set_source(source.source());
    told.set_state(source.state());
    for (const std::string& name : source.scopes()) {
      if (known(name)) told.add_scopes(name);
    }
    for (const v1::Problem& problem : source.problems()) {
      const bool elsewhere =
          !problem.device().empty() &&
          std::ranges::none_of(own.devices, [&](const auto& device) {
            return device->name() == problem.device();
          });
      if (elsewhere || !known(problem.scope())) continue;
      v1::Problem& kept = *told.add_problems();
      kept.set_device(problem.device());
      kept.set_port(problem.port());
      kept.set_scope(problem.scope());
      if (!IsSetScope(problem.scope())) kept.set_counter(problem.counter());
      kept.set_cause(kWithheld);
      kept.set_recovered(problem.recovered());
    }
    return told;
  }

  std::shared_ptr<const Inventory> Told(const Inventory& inventory) {
    std::shared_ptr<Inventory>& told = inventories_[&inventory];
    if (told != nullptr) return told;
    told = std::make_shared<Inventory>();
    told->host = Told(inventory.host);
    known_hosts_.insert(inventory.host.get());
    for (const auto& device : inventory.devices) {
      if (tenure_.use.contains(device->id())) {
        told->devices.push_back(Told(device));
      }
    }
    for (const v1::SourceStatus& source : inventory.sources) {
      told->sources.push_back(Told(source, *told));
    }
    return told;
  }

  // As the tenant knew it: see Stretches().
  std::shared_ptr<const v1::Host> HostOf(const Chunk& chunk) const {
    const std::shared_ptr<const v1::Host>& host = chunk.track->host;
    if (known_hosts_.contains(host.get())) return Told(host);
    const auto stretch = std::ranges::lower_bound(
        stretches_.begin(), stretches_.end() - 1, chunk.time().first, {},
        [](const Presence& one) { return one.time.last; });
    auto known = std::make_shared<v1::Host>(*stretch->inventory->host);
    known->set_boot_id(host->boot_id());
    return known;
  }

  std::shared_ptr<const Track> Told(const Chunk& chunk, int spell) {
    const Track& track = *chunk.track;
    std::shared_ptr<Track>& told = tracks_[{&track, spell}];
    if (told != nullptr) return told;
    std::shared_ptr<const Meanings> meanings = track.meanings;
    if (track.layout->scope() == scope::kDeviceResources) {
      auto layout = std::make_shared<v1::Layout>();
      layout->set_scope(scope::kDeviceResources);
      layout->add_names(kCensusMark);
      meanings = std::make_shared<Meanings>(track.device->driver(), layout);
    }
    told = std::make_shared<Track>(HostOf(chunk), Told(track.device), meanings,
                                   track.set);
    told->spell = spell;
    return told;
  }

  // The host's, within the tenant's stay, and by their end.
  std::vector<Presence> Stretches() {
    std::vector<Presence> all = whole_.presence;
    std::ranges::sort(all, {},
                      [](const Presence& one) { return one.time.last; });
    // What comes after the selection's time only shows that the host went on.
    const TimeSet stay = tenure_.stay.Within({0, selection_.time.last + 1});
    std::vector<Presence> own;
    for (const Window& part : stay.parts()) {
      const size_t before = own.size();
      for (const Presence& stretch : all) {
        const TimeRange time{std::max(stretch.time.first, part.start + 1),
                             std::min(stretch.time.last, part.end)};
        if (time.first > std::min(time.last, selection_.time.last)) continue;
        // The batch that shows the tenant gone may describe its successor.
        const bool closing = time.first == part.end && own.size() > before;
        own.push_back(
            {closing ? own.back().inventory : Told(*stretch.inventory), time,
             time.last == stretch.time.last ? stretch.farewell
                                            : v1::FAREWELL_UNSPECIFIED});
      }
      if (own.size() > before && part.end <= selection_.time.last &&
          part.end <= all.back().time.last) {
        own.back().farewell = v1::FAREWELL_HOST_DEPARTING;
      }
    }
    return own;
  }

  void SetLife() {
    HostLife& life = own_.life;
    life.whole = stretches_.back();
    life.whole.time.first = whole_.life.whole.time.first;
    std::optional<UnixMs> away_since = life.whole.time.first;
    for (const Presence& stretch : stretches_) {
      if (away_since && *away_since < stretch.time.first) {
        life.absences.push_back({*away_since, stretch.time.first});
      }
      away_since.reset();
      if (stretch.farewell == v1::FAREWELL_HOST_DEPARTING) {
        away_since = stretch.time.last;
      }
      const std::string& name = stretch.inventory->host->name();
      if (!life.WasCalled(name)) life.former_names.push_back(name);
    }
  }

  // What limits the host's answers limits the tenant's.
  void AddTroubles() {
    const auto in_stay = [&](const auto& trouble) {
      return tenure_.stay.Overlaps(
          WindowOf({trouble.first_unix_ms(), trouble.last_unix_ms()}));
    };
    std::ranges::copy_if(whole_.life.losses,
                         std::back_inserter(own_.life.losses), in_stay);
    std::ranges::copy_if(whole_.life.flags, std::back_inserter(own_.life.flags),
                         in_stay);
    // A detail may quote a name, or count the host's tenants.
    for (store::v1::Flag& flag : own_.life.flags) {
      flag.set_detail(
          absl::StrCat(v1::HostFlag::Kind_Name(flag.kind()), " ", kWithheld));
    }
  }

  absl::Status Add(const Chunk& chunk) {
    const Track& track = *chunk.track;
    const std::string& scope_name = track.layout->scope();
    if (!selection_.wants_counter ||
        !selection_.wants_counter(track.device->driver(), scope_name,
                                  chunk.name())) {
      return absl::OkStatus();
    }
    if (track.set.tenant() == tenant_) return AddWithin(chunk, tenure_.stay);
    if (!track.set.tenant().empty()) return absl::OkStatus();
    // These make the tenant's own traces lower bounds.
    if (scope_name == scope::kTracing && chunk.name() == "dropped") {
      return AddWithin(chunk, tenure_.stay);
    }
    const auto use = tenure_.use.find(track.device->id());
    if (use == tenure_.use.end()) return absl::OkStatus();
    if (CountsPort(track)) return AddWithin(chunk, use->second);
    if (scope_name != scope::kDeviceResources ||
        !marked_.emplace(&track, chunk.monotonic_us.first()).second) {
      return absl::OkStatus();
    }
    Chunk mark = chunk;
    mark.position = 0;
    ASSIGN_OR_RETURN(mark.values,
                     Encode(std::vector<uint64_t>(chunk.values.count(), 1)));
    return AddWithin(mark, tenure_.stay);
  }

  absl::Status AddWithin(const Chunk& chunk, const TimeSet& times) {
    const TimeRange time = chunk.time();
    const std::vector<Window>& parts = times.parts();
    for (auto part =
             std::ranges::lower_bound(parts, time.first, {}, &Window::end);
         part != parts.end() && part->start < time.last; ++part) {
      Chunk piece = chunk;
      // An owner's own counters stand still between its spells.
      const bool owned = !chunk.track->set.tenant().empty();
      piece.track =
          Told(chunk, owned ? 0 : static_cast<int>(part - parts.begin()));
      if (part->Contains(time.first) && part->Contains(time.last)) {
        own_.chunks.push_back(std::move(piece));
      } else {
        RETURN_IF_ERROR(AddCut(std::move(piece), *part));
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddCut(Chunk chunk, Window window) {
    RETURN_IF_ERROR(Budget::CheckWanted());
    std::vector<uint64_t> numbers;
    RETURN_IF_ERROR(chunk.unix_ms.Decode(numbers));
    const auto after = [&](UnixMs time) -> size_t {
      return std::ranges::upper_bound(numbers, static_cast<uint64_t>(time)) -
             numbers.begin();
    };
    const size_t first = after(window.start);
    const size_t count = after(window.end) - first;
    if (count == 0) return absl::OkStatus();
    for (Column* column :
         {&chunk.unix_ms, &chunk.monotonic_us, &chunk.values}) {
      numbers.clear();
      RETURN_IF_ERROR(column->Decode(numbers));
      ASSIGN_OR_RETURN(*column,
                       Encode(std::span(numbers).subspan(first, count)));
    }
    own_.chunks.push_back(std::move(chunk));
    return absl::OkStatus();
  }

  absl::StatusOr<Column> Encode(std::span<const uint64_t> numbers) {
    std::string bytes;
    EncodeColumn(numbers, bytes);
    return Column::Parse(own_.Keep(bytes), numbers.size());
  }

  const HostHistory& whole_;
  const std::string& tenant_;
  const Selection& selection_;
  const Tenure& tenure_;
  std::set<absl::string_view> own_scopes_;
  std::vector<Presence> stretches_;
  std::set<const v1::Host*> known_hosts_;
  std::map<const Inventory*, std::shared_ptr<Inventory>> inventories_;
  std::map<std::pair<const Track*, int>, std::shared_ptr<Track>> tracks_;
  // The runs of censuses that have their mark.
  std::set<std::pair<const Track*, uint64_t>> marked_;
  HostHistory own_;
};

}  // namespace

absl::StatusOr<std::optional<HostHistory>> TenantHistory(
    const HostHistory& whole, const std::string& tenant,
    const Selection& selection) {
  ASSIGN_OR_RETURN(const Tenure tenure,
                   Tenure::Of(whole, tenant, selection.time.last));
  if (!tenure.stay.Overlaps(WindowOf(selection.time))) return std::nullopt;
  return Narrower(whole, tenant, selection, tenure).Run();
}

}  // namespace rdmascope
