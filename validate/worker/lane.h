// A thread that runs jobs in the order in which they were pushed.
#ifndef LOCKSTEP_VALIDATE_WORKER_LANE_H
#define LOCKSTEP_VALIDATE_WORKER_LANE_H

#include <stdint.h>

typedef struct LaneJob {
    void (*run)(const struct LaneJob *job);
    void *context;
    int64_t first, second;
} LaneJob;

// Its thread starts with its first job. Any thread may push and drain.
typedef struct ThreadLane ThreadLane;

ThreadLane *lanes_new(int count);
ThreadLane *lane_at(ThreadLane *lanes, int index);
void lane_push(ThreadLane *lane, LaneJob job);
// Waits for the jobs that have been pushed so far.
void lane_drain(ThreadLane *lane);
void lanes_drain(ThreadLane *lanes, int count);
// Drains them first. Takes NULL.
void thread_lanes_free(ThreadLane *lanes, int count);

#endif
