#include "agent/spool/record.h"

#include <zlib.h>
#include <zstd.h>

namespace rdmascope {
namespace {

// No UTF-8 has the first byte, so no process can name itself as a record.
constexpr absl::string_view kMagic = "\xffRSP";
constexpr size_t kHeaderBytes = 44;
constexpr int kZstdLevel = 1;

uint32_t Checksum(absl::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

template <typename Integer>
void Put(Integer value, std::string& out) {
  for (size_t i = 0; i < sizeof value; ++i)
    out += static_cast<char>(static_cast<uint64_t>(value) >> (8 * i));
}

template <typename Integer>
Integer Take(absl::string_view& in) {
  uint64_t value = 0;
  for (size_t i = 0; i < sizeof(Integer); ++i)
    value |= uint64_t{static_cast<uint8_t>(in[i])} << (8 * i);
  in.remove_prefix(sizeof(Integer));
  return static_cast<Integer>(value);
}

// Empty, which reads as damage, if zstd has no memory.
std::string Compress(const std::string& plain) {
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  const size_t size = ZSTD_compress(packed.data(), packed.size(), plain.data(),
                                    plain.size(), kZstdLevel);
  packed.resize(ZSTD_isError(size) ? 0 : size);
  return packed;
}

}  // namespace

bool SpoolRecord::Parse(google::protobuf::MessageLite& message) const {
  // Its codes for errors are larger too.
  const auto size = ZSTD_getFrameContentSize(payload.data(), payload.size());
  if (size > kMaxSpoolFileBytes) return false;
  std::string plain(size, '\0');
  return ZSTD_decompress(plain.data(), size, payload.data(), payload.size()) ==
             size &&
         message.ParseFromString(plain);
}

void AppendRecord(const RecordHeader& header,
                  const google::protobuf::MessageLite& message,
                  std::string& out) {
  const std::string payload = Compress(message.SerializeAsString());
  const size_t start = out.size();
  out.append(kMagic.data(), kMagic.size());
  Put(header.version, out);
  Put(header.type, out);
  Put(header.schema, out);
  Put<uint32_t>(payload.size(), out);
  Put(Checksum(payload), out);
  Put(header.run_id, out);
  Put(header.sequence, out);
  Put(header.unix_ms, out);
  Put(Checksum(absl::string_view(out).substr(start)), out);
  out += payload;
}

std::vector<SpoolRecord> FindRecords(absl::string_view bytes) {
  std::vector<SpoolRecord> records;
  size_t at = 0;
  while ((at = bytes.find(kMagic, at)) != absl::string_view::npos &&
         bytes.size() - at >= kHeaderBytes) {
    absl::string_view in = bytes.substr(at + kMagic.size());
    SpoolRecord record;
    record.header.version = Take<uint8_t>(in);
    record.header.type = Take<RecordType>(in);
    record.header.schema = Take<uint16_t>(in);
    const auto size = Take<uint32_t>(in);
    const auto checksum = Take<uint32_t>(in);
    record.header.run_id = Take<uint64_t>(in);
    record.header.sequence = Take<uint64_t>(in);
    record.header.unix_ms = Take<int64_t>(in);
    if (Take<uint32_t>(in) !=
        Checksum(bytes.substr(at, kHeaderBytes - sizeof(uint32_t)))) {
      ++at;
      continue;
    }
    // A damaged payload may be short, so the search goes on within it.
    if (size <= in.size() && Checksum(in.substr(0, size)) == checksum)
      record.payload = in.substr(0, size);
    at += kHeaderBytes + record.payload.size();
    record.end = at;
    records.push_back(record);
  }
  return records;
}

}  // namespace rdmascope
