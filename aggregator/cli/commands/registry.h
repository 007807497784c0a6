// All commands. A new one is a function here, and a line in registry.cc.

#ifndef RDMASCOPE_AGGREGATOR_CLI_COMMANDS_REGISTRY_H_
#define RDMASCOPE_AGGREGATOR_CLI_COMMANDS_REGISTRY_H_

#include <vector>

#include "aggregator/cli/commands/context.h"

namespace rdmascope::cli {

// In the order of the help.
std::vector<Command> Commands();

// Theirs, with the flags that they all take.
Grammar GrammarOf(const std::vector<Command>& commands);

Command StatusCommand();
Command IncidentsCommand();
Command DiagnoseCommand();
Command StormsCommand();
Command LeaksCommand();
Command HostsCommand();
Command HostCommand();
Command CheckCommand();
Command TopCommand();
Command QueryCommand();
Command ResourcesCommand();
Command SignalsCommand();
Command TraceCommand();
Command SilenceAddCommand();
Command SilenceListCommand();
Command SilenceExpireCommand();
Command BackupCommand();
Command EnrolmentListCommand();
Command EnrolmentForgetCommand();

}  // namespace rdmascope::cli

#endif  // RDMASCOPE_AGGREGATOR_CLI_COMMANDS_REGISTRY_H_
