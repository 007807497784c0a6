#include "tests/vm/workload/verbs_objects.h"

#include <infiniband/efadv.h>
#include <infiniband/manadv.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

constexpr uint8_t kPort = 1;
constexpr uint32_t kMicrosoftVendorId = 0x1414;

absl::Status Failure(absl::string_view call, int error) {
  return absl::UnavailableError(absl::StrCat(call, ": ", std::strerror(error)));
}

// Owns what `call` returned. `parents` live until it has been destroyed.
template <typename T, typename... Parents>
absl::StatusOr<std::shared_ptr<T>> Own(absl::string_view call, T* object,
                                       int (*destroy)(T*),
                                       const Parents&... parents) {
  if (object == nullptr) return Failure(call, errno);
  return std::shared_ptr<T>(object,
                            [destroy, parents...](T* held) { destroy(held); });
}

// The port's IPv4 GID, which RoCE can resolve, or else its first.
absl::StatusOr<ibv_gid_entry> SourceGid(ibv_context* context) {
  std::array<ibv_gid_entry, 8> table;
  const ssize_t size =
      ibv_query_gid_table(context, table.data(), table.size(), 0);
  if (size <= 0) {
    return Failure("ibv_query_gid_table",
                   size == 0 ? ENODATA : static_cast<int>(-size));
  }
  for (const ibv_gid_entry& entry : std::span(table).first(size)) {
    if (entry.gid.global.subnet_prefix == 0) return entry;
  }
  return table[0];
}

// MANA's provider makes a CQ only in memory that the application supplies.
absl::Status SupplyManaBuffers(ibv_context* context) {
  manadv_ctx_allocators allocators = {
      .alloc = [](size_t size, void*) { return std::calloc(1, size); },
      .free = [](void* buffer, void*) { std::free(buffer); }};
  const int error = manadv_set_context_attr(
      context, MANADV_CTX_ATTR_BUF_ALLOCATORS, &allocators);
  return error == 0 ? absl::OkStatus()
                    : Failure("manadv_set_context_attr", error);
}

}  // namespace

absl::StatusOr<std::shared_ptr<ibv_context>> OpenDevice(
    const std::string& name) {
  int count = 0;
  const std::unique_ptr<ibv_device*, decltype(&ibv_free_device_list)> devices(
      ibv_get_device_list(&count), ibv_free_device_list);
  for (ibv_device* device : std::span(devices.get(), count)) {
    if (name == ibv_get_device_name(device)) {
      return Own("ibv_open_device", ibv_open_device(device), ibv_close_device);
    }
  }
  return absl::InvalidArgumentError(absl::StrCat("no device '", name, "'"));
}

absl::StatusOr<VerbsObjects> VerbsObjects::Create(
    const std::shared_ptr<ibv_context>& context, int peers) {
  ibv_device_attr attr;
  if (const int error = ibv_query_device(context.get(), &attr); error != 0) {
    return Failure("ibv_query_device", error);
  }
  if (attr.vendor_id == kMicrosoftVendorId) {
    RETURN_IF_ERROR(SupplyManaBuffers(context.get()));
  }
  ASSIGN_OR_RETURN(auto pd, Own("ibv_alloc_pd", ibv_alloc_pd(context.get()),
                                ibv_dealloc_pd, context));
  return VerbsObjects(std::move(pd), peers);
}

absl::Status VerbsObjects::Add(const std::string& type, int count) {
  for (int i = 0; i < count; ++i) {
    ASSIGN_OR_RETURN(Handle object, Make(type));
    objects_[type].push_back(std::move(object));
  }
  return absl::OkStatus();
}

void VerbsObjects::Remove(const std::string& type, int count) {
  std::vector<Handle>& held = objects_[type];
  held.resize(held.size() - std::min<size_t>(held.size(), count));
}

std::string VerbsObjects::Counts(std::span<const VerbsObjects> pds) {
  std::map<std::string, size_t> totals;
  for (const VerbsObjects& pd : pds) {
    for (const auto& [type, held] : pd.objects_) totals[type] += held.size();
  }
  return absl::StrJoin(totals, " ", absl::PairFormatter("="));
}

absl::StatusOr<VerbsObjects::Handle> VerbsObjects::Make(
    const std::string& type) {
  if (type == "ah") return MakeAh();
  if (type == "qp") return MakeQp(/*srd=*/false);
  if (type == "srd_qp") return MakeQp(/*srd=*/true);
  if (type == "mr") return MakeMr();
  if (type == "srq") {
    ibv_srq_init_attr init = {.attr = {.max_wr = 16, .max_sge = 1}};
    return Own("ibv_create_srq", ibv_create_srq(pd_.get(), &init),
               ibv_destroy_srq, pd_);
  }
  if (type == "cq") {
    return Own("ibv_create_cq",
               ibv_create_cq(pd_->context, 16, nullptr, nullptr, 0),
               ibv_destroy_cq, pd_);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("no type '", type, "': use ah, qp, srd_qp, mr, srq or cq"));
}

absl::StatusOr<VerbsObjects::Handle> VerbsObjects::MakeAh() {
  if (!source_) {
    ASSIGN_OR_RETURN(source_, SourceGid(pd_->context));
  }
  ibv_ah_attr attr = {
      .grh = {.dgid = source_->gid,
              .sgid_index = static_cast<uint8_t>(source_->gid_index),
              .hop_limit = 1},
      .is_global = 1,
      .port_num = kPort};
  // Peers are neighbours of this port, numbered in the GID's last 16 bits.
  const int host = 1 + next_peer_++ % peers_;
  attr.grh.dgid.raw[14] = static_cast<uint8_t>(host >> 8);
  attr.grh.dgid.raw[15] = static_cast<uint8_t>(host);
  return Own("ibv_create_ah", ibv_create_ah(pd_.get(), &attr), ibv_destroy_ah,
             pd_);
}

absl::StatusOr<VerbsObjects::Handle> VerbsObjects::MakeQp(bool srd) {
  if (objects_["cq"].empty()) {
    return absl::InvalidArgumentError("a QP needs a CQ");
  }
  const auto cq = std::static_pointer_cast<ibv_cq>(objects_["cq"].front());
  ibv_qp_init_attr init = {.send_cq = cq.get(),
                           .recv_cq = cq.get(),
                           .cap = {.max_send_wr = 4,
                                   .max_recv_wr = 4,
                                   .max_send_sge = 1,
                                   .max_recv_sge = 1},
                           .qp_type = srd ? IBV_QPT_DRIVER : IBV_QPT_UD};
  ASSIGN_OR_RETURN(auto qp,
                   Own("creating a QP",
                       srd ? efadv_create_driver_qp(pd_.get(), &init,
                                                    EFADV_QP_DRIVER_TYPE_SRD)
                           : ibv_create_qp(pd_.get(), &init),
                       ibv_destroy_qp, pd_, cq));
  // NOLINTNEXTLINE(*-enum-default-initialization): the mask leaves the MTU out.
  ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .qkey = 1, .port_num = kPort};
  const int error = ibv_modify_qp(
      qp.get(), &attr,
      IBV_QP_STATE | IBV_QP_QKEY | IBV_QP_PKEY_INDEX | IBV_QP_PORT);
  if (error != 0) return Failure("ibv_modify_qp", error);
  return qp;
}

absl::StatusOr<VerbsObjects::Handle> VerbsObjects::MakeMr() {
  const unsigned access = IBV_ACCESS_LOCAL_WRITE;
  const auto memory = std::make_shared<std::array<char, kMrBytes>>();
  return Own("ibv_reg_mr",
             ibv_reg_mr(pd_.get(), memory->data(), memory->size(), access),
             ibv_dereg_mr, pd_, memory);
}

}  // namespace rdmascope
