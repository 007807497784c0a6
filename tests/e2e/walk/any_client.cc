#include "tests/e2e/walk/any_client.h"

#include <curl/curl.h>

#include <chrono>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "aggregator/http/json.h"
#include "google/protobuf/message.h"
#include "grpc/health/v1/health.pb.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/security/credentials.h"
#include "tests/support/assertions.h"

namespace rdmascope {
namespace {

namespace pb = google::protobuf;

bool CaughtUp(absl::string_view text) {
  return absl::StrContains(text, "\n{\"resume_token\":") ||
         absl::StrContains(text, R"({"status":"SERVING"})");
}

std::string AsJson(const pb::MethodDescriptor* method,
                   const grpc::ByteBuffer& bytes) {
  grpc::Slice slice;
  EXPECT_TRUE(bytes.DumpToSingleSlice(&slice).ok());
  std::string raw(slice.begin(), slice.end());
  if (method == nullptr) return raw;
  const auto message = NewMessage(*method->output_type());
  EXPECT_TRUE(message->ParseFromString(raw));
  return Must(ToJson(*message));
}

size_t Collect(char* bytes, size_t /*one*/, size_t size, void* text) {
  return CaughtUp(static_cast<std::string*>(text)->append(bytes, size)) ? 0
                                                                        : size;
}

}  // namespace

struct AnyClient::State {
  grpc::GenericStub stub;
  std::string url;
  TlsOptions files;
  std::string token;
  std::unique_ptr<CURL, void (*)(CURL*)> curl{curl_easy_init(),
                                              curl_easy_cleanup};
};

AnyClient::AnyClient(const std::string& grpc_address, std::string url,
                     const TestIdentity& identity, std::string token)
    : state_(new State{
          grpc::GenericStub(grpc::CreateChannel(
              grpc_address,
              grpc::SslCredentials({FileContent(identity.files.ca),
                                    identity.pem.key, identity.pem.chain}))),
          std::move(url), identity.files, std::move(token)}) {}

AnyClient::~AnyClient() = default;

Heard AnyClient::Grpc(const std::string& method, const std::string& json) {
  // Nothing else would link this service's descriptors.
  grpc::health::v1::HealthCheckRequest::descriptor();
  const pb::MethodDescriptor* descriptor =
      pb::DescriptorPool::generated_pool()->FindMethodByName(method);
  std::string request;
  if (descriptor != nullptr) {
    const auto message = NewMessage(*descriptor->input_type());
    EXPECT_OK(ParseJsonBody(json, *message));
    request = message->SerializeAsString();
  }
  std::string path = "/" + method;
  path[path.rfind('.')] = '/';

  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() +
                       std::chrono::minutes(2));
  if (!state_->token.empty()) {
    context.AddMetadata("authorization", "Bearer " + state_->token);
  }
  grpc::CompletionQueue queue;
  const auto done = [&] {
    void* tag = nullptr;
    bool ok = false;
    return queue.Next(&tag, &ok) && ok;
  };
  const auto call = state_->stub.PrepareCall(&context, path, &queue);
  call->StartCall(this);
  if (done()) {
    const grpc::Slice slice(request);
    call->WriteLast(grpc::ByteBuffer(&slice, 1), {}, this);
    done();
  }
  Heard heard{.text = "\n"};
  for (grpc::ByteBuffer bytes; !CaughtUp(heard.text);) {
    call->Read(&bytes, this);
    if (!done()) break;
    heard.text += AsJson(descriptor, bytes) + "\n";
  }
  if (CaughtUp(heard.text)) context.TryCancel();
  grpc::Status status;
  call->Finish(&status, this);
  done();
  if (CaughtUp(heard.text)) return heard;
  return {status.error_code(), heard.text + status.error_message()};
}

Heard AnyClient::Http(const std::string& route, const std::string& query,
                      const std::string& json) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(route, ' ');
  const bool post = parts.first == "POST";
  const std::string url = absl::StrCat(state_->url, parts.second,
                                       post ? "" : "?", post ? "" : query);
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, "Content-Type: application/json"),
      curl_slist_free_all);
  if (!state_->token.empty()) {
    curl_slist_append(headers.get(),
                      ("Authorization: Bearer " + state_->token).c_str());
  }
  Heard heard;
  CURL* const curl = state_->curl.get();
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, 120L);
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, parts.first.c_str());
  if (post) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, json.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_CAINFO, state_->files.ca.c_str());
  if (!state_->files.cert.empty()) {
    curl_easy_setopt(curl, CURLOPT_SSLCERT, state_->files.cert.c_str());
    curl_easy_setopt(curl, CURLOPT_SSLKEY, state_->files.key.c_str());
  }
  curl_easy_setopt(curl, CURLOPT_HEADER, 1L);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Collect);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &heard.text);
  const CURLcode result = curl_easy_perform(curl);
  EXPECT_TRUE(result == CURLE_OK || CaughtUp(heard.text))
      << route << ": " << curl_easy_strerror(result);
  long status = 0;  // NOLINT(google-runtime-int): libcurl's type.
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  heard.code = static_cast<int>(status);
  return heard;
}

}  // namespace rdmascope
