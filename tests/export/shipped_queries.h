// The PromQL that deploy/ and the manual give to operators.

#ifndef RDMASCOPE_TESTS_EXPORT_SHIPPED_QUERIES_H_
#define RDMASCOPE_TESTS_EXPORT_SHIPPED_QUERIES_H_

#include <map>
#include <string>
#include <vector>

namespace rdmascope {

// Each expr of a file of deploy/prometheus, by its rule's name.
std::map<std::string, std::string> RulesIn(const std::string& file);

// Those of the Grafana dashboard's panels and variables, for all cells.
std::vector<std::string> DashboardQueries();

// The blocks of PromQL in docs/prometheus.md.
std::vector<std::string> DocumentedQueries();

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_EXPORT_SHIPPED_QUERIES_H_
