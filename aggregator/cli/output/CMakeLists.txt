rdmascope_library(cli_output SOURCES cells.cc printer.cc terminal.cc units.cc DEPS common)
