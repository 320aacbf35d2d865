// What NVIDIA's nccl-tests print, and write with -J.
#ifndef LOCKSTEP_VALIDATE_CALIBRATION_NCCL_TESTS_H
#define LOCKSTEP_VALIDATE_CALIBRATION_NCCL_TESTS_H

#include "validate/calibration/measurements.h"

bool is_nccl_tests_log(const char *text);
bool read_nccl_tests_log(const char *file, const char *text, const Hints *hints, Measurements *measurements,
                         Error *error);

bool is_nccl_tests_json(const char *text);
bool read_nccl_tests_json(const char *file, const char *text, const Hints *hints, Measurements *measurements,
                          Error *error);

// The rest is for the two readers.

typedef struct {
    int line;
    int64_t bytes;
    int64_t element_bytes; // The count of elements, times the size of one.
    double time;           // Out of place, in nanoseconds.
    double algbw, busbw;   // In GB/s.
} TestRow;

// What one run's output says. Often it names neither the operation nor the ranks.
typedef struct {
    Site site;
    Phrase program; // Empty if it is not named.
    bool reduces, rooted;
    bool blank_reduce_op;           // The heading is there, over empty cells.
    bool checked, checked_in_place; // The results were validated.
    bool failed;
    bool host_times;     // With -C, the times are the host's.
    int gpus_per_thread; // 0 if it is not known.
    NameVec hosts;       // Of each rank.
    Cluster hardware;
    VEC(TestRow) rows;
} TestRun;

// NONE if nccl-tests has no such type.
int test_type_bytes(const char *type);
// Takes what it can read, and leaves the rest unknown.
void test_run_state(TestRun *run, ClusterKey key, const char *value);
// Works out the operation and the placement, and adds the run, or a warning of why it is left out.
bool test_run_add(const TestRun *run, const Hints *hints, Measurements *measurements, Error *error);
void test_run_free(TestRun *run);

#endif
