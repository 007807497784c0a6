// Batches are made on one thread and freed on another. glibc's allocator does
// that slowly, and keeps the memory of a burst, so the aggregator uses
// jemalloc.

#include <jemalloc/jemalloc.h>

// A thread returns unused pages even while nothing is allocated.
const char* malloc_conf =
    "background_thread:true,dirty_decay_ms:1000,narenas:2";
