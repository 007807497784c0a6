rdmascope_test(common_test SOURCES sequence_set_test.cc text_test.cc)
