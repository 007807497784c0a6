#include "tests/vm/support/scripted_device.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tests/support/temp_dir.h"
#include "tests/vm/support/shell.h"

namespace rdmascope {
namespace {

constexpr char kControls[] = "/sys/kernel/debug/scripted_rdma/";

}  // namespace

ScriptedDevice::ScriptedDevice(std::string name, const std::string& model,
                               int serial)
    : name_(std::move(name)) {
  WriteControl(absl::StrCat(kControls, "add"),
               absl::StrCat(name_, " ", model, " ", serial));
}

ScriptedDevice::~ScriptedDevice() {
  EXPECT_NO_THROW(WriteControl(absl::StrCat(kControls, "remove"), name_));
}

void ScriptedDevice::Set(const std::string& counter, uint64_t value) const {
  WriteControl(Control(counter + "/value"), absl::StrCat(value));
}

void ScriptedDevice::SetRate(const std::string& counter,
                             uint64_t per_second) const {
  WriteControl(Control(counter + "/rate"), absl::StrCat(per_second));
}

void ScriptedDevice::CountOnQp(uint32_t qp, const std::string& counter,
                               uint32_t events) const {
  WriteControl(Control("qp_events"),
               absl::StrCat(qp, " ", counter, " ", events));
}

void ScriptedDevice::SetFault(const std::string& fault) const {
  WriteControl(Control("fault"), fault);
}

uint64_t ScriptedDevice::Reads(const std::string& set) const {
  return std::stoull(FileContent(Control(set + "/reads")));
}

std::string ScriptedDevice::Control(const std::string& relative) const {
  return absl::StrCat(kControls, name_, "/", relative);
}

}  // namespace rdmascope
