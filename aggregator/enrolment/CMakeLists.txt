rdmascope_library(enrolment SOURCES enrolments.cc DEPS proto_enrolment query tls)
