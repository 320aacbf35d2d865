// A thread that runs jobs in the order in which they were pushed.
#ifndef LOCKSTEP_VALIDATE_WORKER_LANE_H
#define LOCKSTEP_VALIDATE_WORKER_LANE_H

#include <stdint.h>

typedef struct Job {
    void (*run)(const struct Job *job);
    void *context;
    int64_t first, second;
} Job;

// Its thread starts with its first job. Any thread may push and drain.
typedef struct Lane Lane;

Lane *lanes_new(int count);
Lane *lane_at(Lane *lanes, int index);
void lane_push(Lane *lane, Job job);
// Waits for the jobs that have been pushed so far.
void lane_drain(Lane *lane);
void lanes_drain(Lane *lanes, int count);
// Drains them first. Takes NULL.
void lanes_free(Lane *lanes, int count);

#endif
