#include "aggregator/cli/commands/registry.h"

namespace rdmascope::cli {

std::vector<Command> Commands() {
  return {StatusCommand(),         IncidentsCommand(),  DiagnoseCommand(),
          StormsCommand(),         LeaksCommand(),      HostsCommand(),
          HostCommand(),           CheckCommand(),      TopCommand(),
          QueryCommand(),          ResourcesCommand(),  SignalsCommand(),
          TraceCommand(),          SilenceAddCommand(), SilenceListCommand(),
          SilenceExpireCommand(),  BackupCommand(),     EnrolmentListCommand(),
          EnrolmentForgetCommand()};
}

Grammar GrammarOf(const std::vector<Command>& commands) {
  Grammar grammar;
  for (const Command& command : commands) {
    grammar.commands.push_back(command.syntax);
  }
  grammar.shared_flags = {
      {"aggregator", "ADDR[,ADDR]",
       "Whom to ask. Default: $RDMASCOPE_AGGREGATOR, else 127.0.0.1:7410", 'a'},
      {"output", "FORMAT", "table (the default), json or csv", 'o'},
      {"timeout", "LENGTH", "For each call. Default: 2m"},
      {"tls_ca", "FILE", "Use TLS, and trust this CA. Or $RDMASCOPE_TLS_CA"},
      {"tls_cert", "FILE", "Your certificate. Or $RDMASCOPE_TLS_CERT"},
      {"tls_key", "FILE", "Its key. Or $RDMASCOPE_TLS_KEY"},
      {"token_file", "FILE", "Your bearer token. Or $RDMASCOPE_TOKEN_FILE"},
      {"insecure", "", "Allow another machine to be asked without TLS"},
      {"help", "", "This help, or a command's", 'h'},
      {"version", "", "This program's version"}};
  return grammar;
}

}  // namespace rdmascope::cli
