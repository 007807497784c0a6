rdmascope_test(diagnosis_test
  SOURCES false_alarms_test.cc field_cases_test.cc history_test.cc incidents_test.cc watched_fleet.cc
  DEPS diagnosis test_fleet)
