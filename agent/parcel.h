#ifndef RDMASCOPE_AGENT_PARCEL_H_
#define RDMASCOPE_AGENT_PARCEL_H_

#include <memory>

#include "rdmascope/v1/ingest.pb.h"

namespace rdmascope {

// A batch with the schema that it is read by. Batches share one schema object
// for as long as it stays the same.
struct Parcel {
  std::shared_ptr<const v1::Schema> schema;
  v1::Batch batch;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_PARCEL_H_
