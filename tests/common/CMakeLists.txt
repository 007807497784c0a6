rdmascope_test(common_test SOURCES sequence_set_test.cc setting_test.cc text_test.cc
  DEPS config)
rdmascope_test(catalog_test SOURCES catalog_test.cc DEPS catalog)
