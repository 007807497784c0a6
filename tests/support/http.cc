#include "tests/support/http.h"

#include <httplib.h>

#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "tests/support/environment.h"

namespace rdmascope {

struct TestReceiver::State {
  void Handle(const httplib::Request& request, httplib::Response& response) {
    std::unique_lock lock(mutex);
    Post post{request.path,
              {request.headers.begin(), request.headers.end()},
              request.body};
    response.status = post.answer = status(post);
    posts.push_back(post);
    if (post.answer != kHang) return;
    response.status = 503;
    stopping.wait(lock, [&] { return !up; });
  }

  // Bound and never listening. It shares the port with the server, as both
  // have SO_REUSEPORT.
  int reservation = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  int port = 0;
  std::unique_ptr<httplib::Server> server;
  std::thread thread;

  std::mutex mutex;
  std::condition_variable stopping;
  bool up = false;
  std::function<int(const Post&)> status = [](const Post&) { return 200; };
  std::vector<Post> posts;
};

namespace {

void SharePort(int socket) {
  const int yes = 1;
  setsockopt(socket, SOL_SOCKET, SO_REUSEPORT, &yes, sizeof yes);
}

}  // namespace

TestReceiver::TestReceiver() : state_(std::make_unique<State>()) {
  // For this process and its children, whatever proxy the machine has.
  static const int direct = setenv("no_proxy", "*", 1);
  sockaddr_in address{.sin_family = AF_INET,
                      .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const any = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (direct != 0 || bind(state_->reservation, any, size) != 0 ||
      getsockname(state_->reservation, any, &size) != 0) {
    throw std::runtime_error("there is no free port");
  }
  SharePort(state_->reservation);
  state_->port = ntohs(address.sin_port);
  Start();
}

TestReceiver::~TestReceiver() {
  Stop();
  close(state_->reservation);
}

void TestReceiver::Start() {
  state_->up = true;
  state_->server = std::make_unique<httplib::Server>();
  httplib::Server& server = *state_->server;
  server.set_socket_options(SharePort);
  server.Post(".*", [this](const auto& request, auto& response) {
    state_->Handle(request, response);
  });
  if (!server.bind_to_port("127.0.0.1", state_->port)) {
    throw std::runtime_error("cannot listen at " + url());
  }
  state_->thread = std::thread([&server] { server.listen_after_bind(); });
  Eventually([&] { return server.is_running(); });
}

void TestReceiver::Stop() {
  if (!state_->thread.joinable()) return;
  {
    const std::lock_guard lock(state_->mutex);
    state_->up = false;
    state_->stopping.notify_all();
  }
  state_->server->stop();
  state_->thread.join();
}

std::string TestReceiver::url() const {
  return "http://127.0.0.1:" + std::to_string(state_->port);
}

void TestReceiver::Answer(std::function<int(const Post&)> status) {
  const std::lock_guard lock(state_->mutex);
  state_->status = std::move(status);
}

std::vector<Post> TestReceiver::posts() const {
  const std::lock_guard lock(state_->mutex);
  return state_->posts;
}

std::string HttpGet(int port, const std::string& path) {
  const httplib::Result reply = httplib::Client("127.0.0.1", port).Get(path);
  return reply && reply->status == 200 ? reply->body : "";
}

}  // namespace rdmascope
