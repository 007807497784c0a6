rdmascope_test(alerts_test SOURCES incident_log_test.cc DEPS incidents)
