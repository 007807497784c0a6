// qp-holder DEVICE RC_QPS UD_QPS
//
// Makes QPs on port 1 of a scripted mlx5 device, moves them to INIT, prints
// "ready" and the first one's number, and holds them until it is killed. No
// provider can open that device, so this sends the RDMA core's own commands.

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <string>

namespace {

[[noreturn]] void Fail(const char* what) {
  std::perror(what);
  std::quick_exit(1);
}

int OpenDevice(const std::string& name) {
  const std::filesystem::directory_iterator nodes(
      "/sys/class/infiniband/" + name + "/device/infiniband_verbs");
  const int fd =
      open(("/dev/infiniband" / nodes->path().filename()).c_str(), O_RDWR);
  if (fd < 0) Fail("open");
  return fd;
}

template <typename Request>
void Send(int fd, uint32_t command, const Request& request,
          size_t response_size) {
  char message[sizeof(ib_uverbs_cmd_hdr) + sizeof(request)];
  const ib_uverbs_cmd_hdr header = {command, sizeof(message) / 4,
                                    static_cast<uint16_t>(response_size / 4)};
  std::memcpy(message, &header, sizeof(header));
  std::memcpy(message + sizeof(header), &request, sizeof(request));
  if (write(fd, message, sizeof(message)) < 0) Fail("a uverbs command");
}

template <typename Response, typename Request>
Response Call(int fd, uint32_t command, Request request) {
  Response response = {};
  request.response = reinterpret_cast<uintptr_t>(&response);
  Send(fd, command, request, sizeof(response));
  return response;
}

uint32_t MakeQp(int fd, uint32_t pd, uint32_t cq, uint8_t type) {
  const auto qp =
      Call<ib_uverbs_create_qp_resp>(fd, IB_USER_VERBS_CMD_CREATE_QP,
                                     ib_uverbs_create_qp{.pd_handle = pd,
                                                         .send_cq_handle = cq,
                                                         .recv_cq_handle = cq,
                                                         .qp_type = type});
  Send(fd, IB_USER_VERBS_CMD_MODIFY_QP,
       ib_uverbs_modify_qp{.qp_handle = qp.qp_handle,
                           .attr_mask = IBV_QP_STATE | IBV_QP_PORT,
                           .qp_state = IBV_QPS_INIT,
                           .port_num = 1},
       0);
  return qp.qpn;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: qp-holder DEVICE RC_QPS UD_QPS\n", stderr);
    return 2;
  }
  const int fd = OpenDevice(argv[1]);
  Call<ib_uverbs_get_context_resp>(fd, IB_USER_VERBS_CMD_GET_CONTEXT,
                                   ib_uverbs_get_context{});
  const auto pd = Call<ib_uverbs_alloc_pd_resp>(fd, IB_USER_VERBS_CMD_ALLOC_PD,
                                                ib_uverbs_alloc_pd{});
  const auto cq = Call<ib_uverbs_create_cq_resp>(
      fd, IB_USER_VERBS_CMD_CREATE_CQ,
      ib_uverbs_create_cq{.cqe = 1, .comp_channel = -1});
  const int rc_qps = std::stoi(argv[2]);
  const int qps = rc_qps + std::stoi(argv[3]);
  uint32_t first = 0;
  for (int i = 0; i < qps; ++i) {
    const uint32_t number = MakeQp(fd, pd.pd_handle, cq.cq_handle,
                                   i < rc_qps ? IBV_QPT_RC : IBV_QPT_UD);
    if (i == 0) first = number;
  }
  std::printf("ready qp=%u\n", first);
  std::fflush(stdout);
  while (true) pause();
}
