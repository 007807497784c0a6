#ifndef RDMASCOPE_TESTS_AGENT_SPOOL_RECIPIENT_H_
#define RDMASCOPE_TESTS_AGENT_SPOOL_RECIPIENT_H_

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <stdexcept>
#include <utility>
#include <vector>

#include "agent/spool/outbox.h"
#include "gtest/gtest.h"

namespace rdmascope {

// A run and a sequence number.
using BatchName = std::pair<uint64_t, uint64_t>;

// Stands for a link and an aggregator that stores all that it is sent.
struct Recipient {
  // Connects, and takes loads until it is owed nothing.
  void Drain(Outbox& outbox, size_t aggregator = 0) {
    v1::ReportResponse greeting;
    for (const auto& [name, parcel] : stored) Acknowledge(name, greeting);
    outbox.Greet(aggregator, greeting, /*after_outage=*/true);
    const auto deadline = Outbox::Clock::now() + std::chrono::minutes(2);
    while (outbox.CountOwed(aggregator) > 0 ||
           outbox.HasUntoldLosses(aggregator)) {
      if (Outbox::Clock::now() > deadline)
        throw std::runtime_error("the outbox is stuck");
      const Load load = outbox.Next(aggregator, 256 << 10, true);
      if (load.empty()) outbox.Wait(aggregator, deadline);
      outbox.Settle(aggregator, Take(load));
      EXPECT_TRUE(outbox.Conclude(aggregator, load));
    }
  }

  v1::ReportResponse Take(const Load& load) {
    v1::ReportResponse response;
    for (const auto& parcel : load.parcels) {
      const BatchName name = {parcel->schema->run_id(),
                              parcel->batch.sequence()};
      EXPECT_TRUE(stored.emplace(name, parcel).second) << "sent twice";
      Acknowledge(name, response);
    }
    for (const v1::Loss& loss : load.losses) {
      losses.push_back(loss);
      if (!loss.has_batches()) continue;
      for (auto i = loss.batches().first(); i <= loss.batches().last(); ++i)
        lost.emplace(loss.batches().run_id(), i);
    }
    return response;
  }

  static void Acknowledge(BatchName name, v1::ReportResponse& response) {
    v1::SequenceRange& range = *response.add_stored();
    range.set_run_id(name.first);
    range.set_first(name.second);
    range.set_last(name.second);
  }

  std::map<BatchName, std::shared_ptr<const Parcel>> stored;
  std::vector<v1::Loss> losses;
  std::set<BatchName> lost;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_AGENT_SPOOL_RECIPIENT_H_
