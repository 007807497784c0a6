// HTTP on loopback, for tests of hooks.

#ifndef RDMASCOPE_TESTS_SUPPORT_HTTP_H_
#define RDMASCOPE_TESTS_SUPPORT_HTTP_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace rdmascope {

struct Post {
  std::string path;
  std::map<std::string, std::string> headers;
  std::string body;
  int answer = 0;
};

// Keeps what is posted to it. Its port stays reserved while it is down.
class TestReceiver {
 public:
  // As a status: no answer until the receiver stops.
  static constexpr int kHang = 0;

  TestReceiver();
  ~TestReceiver();

  // Connections are refused in between.
  void Stop();
  void Start();

  // "http://127.0.0.1:PORT".
  std::string url() const;

  // Picks the status of each answer, which is otherwise 200.
  void Answer(std::function<int(const Post&)> status);

  std::vector<Post> posts() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The body of a GET of `path` at a port of 127.0.0.1. Empty on any error.
std::string HttpGet(int port, const std::string& path);

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_SUPPORT_HTTP_H_
