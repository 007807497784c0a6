// One look at one host, as text: what `rdmascope-agent --once` prints.

#ifndef RDMASCOPE_AGENT_ONCE_RENDER_H_
#define RDMASCOPE_AGENT_ONCE_RENDER_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/snapshot.h"

namespace rdmascope {

// The text ends in a newline.
using Renderer = std::string (*)(const v1::Host&, const Snapshot&);

std::string RenderTable(const v1::Host& host, const Snapshot& snapshot);
std::string RenderJson(const v1::Host& host, const Snapshot& snapshot);
std::string RenderPrometheus(const v1::Host& host, const Snapshot& snapshot);

// --format: "table", "json" or "prometheus".
absl::StatusOr<Renderer> FindRenderer(absl::string_view format);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_ONCE_RENDER_H_
