#ifndef RDMASCOPE_TESTS_VM_SUPPORT_SCRIPTED_DEVICE_H_
#define RDMASCOPE_TESTS_VM_SUPPORT_SCRIPTED_DEVICE_H_

#include <cstdint>
#include <string>

namespace rdmascope {

// A device of modules/scripted_rdma, plugged in for as long as this lives.
// Counters are named by set, as in "port/received_cnps".
class ScriptedDevice {
 public:
  // The same `serial` is the same card. The guest's own devices have 1 and 2.
  ScriptedDevice(std::string name, const std::string& model, int serial);
  ScriptedDevice(const ScriptedDevice&) = delete;
  ScriptedDevice& operator=(const ScriptedDevice&) = delete;
  ~ScriptedDevice();

  const std::string& name() const { return name_; }

  void Set(const std::string& counter, uint64_t value) const;
  void SetRate(const std::string& counter, uint64_t per_second) const;

  // `counter` is one of the port's, without its set.
  void CountOnQp(uint32_t qp, const std::string& counter,
                 uint32_t events) const;

  // "none", "fail" or "hang".
  void SetFault(const std::string& fault) const;

  // How often the RDMA core has asked the driver for "port", "device" or
  // "pma".
  uint64_t Reads(const std::string& set) const;

 private:
  std::string Control(const std::string& relative) const;

  std::string name_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_VM_SUPPORT_SCRIPTED_DEVICE_H_
