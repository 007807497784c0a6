// What tracing counted in one place, and the rows of an answer that it makes.

#ifndef RDMASCOPE_AGGREGATOR_QUERY_TRACE_COUNTS_H_
#define RDMASCOPE_AGGREGATOR_QUERY_TRACE_COUNTS_H_

#include <cstdint>
#include <map>
#include <string>
#include <tuple>

#include "aggregator/query/histogram_sum.h"
#include "rdmascope/v1/trace.pb.h"

namespace rdmascope {

class TraceCounts {
 public:
  // `counter` is one of `layout`'s.
  void Add(const v1::Layout& layout, const std::string& counter,
           const std::string& instance, uint64_t increase);
  void Add(const TraceCounts& other);

  // Whether any set of this scope was read, be it all zeros.
  bool Has(absl::string_view scope) const;

  // Without their places.
  v1::AhCalls Ah() const;
  v1::CqActivity Cq(bool with_histograms) const;
  v1::CmActivity Cm(bool with_histograms) const;

 private:
  using ByInstance = google::protobuf::Map<std::string, uint64_t>;

  uint64_t Of(const char* scope, const char* counter) const;
  // Adds those that are not 0 to `out`, and returns their sum.
  uint64_t Split(const char* scope, const char* counter, ByInstance& out) const;
  v1::Distribution Histogram(const char* name, bool with_histogram) const;

  // By scope, counter and instance.
  std::map<std::tuple<std::string, std::string, std::string>, uint64_t> counts_;
  std::map<std::string, HistogramSum> histograms_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_TRACE_COUNTS_H_
