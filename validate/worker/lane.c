#include "validate/worker/lane.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/vec.h"

struct ThreadLane {
    pthread_mutex_t mutex;
    pthread_cond_t has_work, has_finished;
    pthread_t thread;
    VEC(LaneJob) jobs;
    size_t next;
    int64_t pushed, finished;
    bool closing;
};

static void *serve(void *context) {
    ThreadLane *lane = context;
    pthread_mutex_lock(&lane->mutex);
    while (!lane->closing || lane->next < lane->jobs.count) {
        if (lane->next == lane->jobs.count) {
            lane->next = lane->jobs.count = 0;
            pthread_cond_wait(&lane->has_work, &lane->mutex);
            continue;
        }
        LaneJob job = lane->jobs.items[lane->next++];
        pthread_mutex_unlock(&lane->mutex);
        job.run(&job);
        pthread_mutex_lock(&lane->mutex);
        lane->finished++;
        pthread_cond_broadcast(&lane->has_finished);
    }
    pthread_mutex_unlock(&lane->mutex);
    return NULL;
}

ThreadLane *lanes_new(int count) {
    ThreadLane *lanes = memory_zeroed(count + 1, sizeof(ThreadLane));
    for (int i = 0; i < count; i++) {
        pthread_mutex_init(&lanes[i].mutex, NULL);
        pthread_cond_init(&lanes[i].has_work, NULL);
        pthread_cond_init(&lanes[i].has_finished, NULL);
    }
    return lanes;
}

ThreadLane *lane_at(ThreadLane *lanes, int index) {
    return &lanes[index];
}

void lane_push(ThreadLane *lane, LaneJob job) {
    pthread_mutex_lock(&lane->mutex);
    vec_push(&lane->jobs, job);
    if (!lane->pushed++ && pthread_create(&lane->thread, NULL, serve, lane) != 0) {
        fputs("lockstep: cannot start another thread\n", stderr);
        abort();
    }
    pthread_mutex_unlock(&lane->mutex);
    pthread_cond_signal(&lane->has_work);
}

static int64_t jobs_pushed(ThreadLane *lane) {
    pthread_mutex_lock(&lane->mutex);
    int64_t pushed = lane->pushed;
    pthread_mutex_unlock(&lane->mutex);
    return pushed;
}

static void await_jobs(ThreadLane *lane, int64_t count) {
    pthread_mutex_lock(&lane->mutex);
    while (lane->finished < count) {
        pthread_cond_wait(&lane->has_finished, &lane->mutex);
    }
    pthread_mutex_unlock(&lane->mutex);
}

void lane_drain(ThreadLane *lane) {
    await_jobs(lane, jobs_pushed(lane));
}

void lanes_drain(ThreadLane *lanes, int count) {
    int64_t *pushed = memory_zeroed(count + 1, sizeof *pushed);
    for (int i = 0; i < count; i++) {
        pushed[i] = jobs_pushed(&lanes[i]);
    }
    for (int i = 0; i < count; i++) {
        await_jobs(&lanes[i], pushed[i]);
    }
    free(pushed);
}

void thread_lanes_free(ThreadLane *lanes, int count) {
    for (int i = 0; lanes && i < count; i++) {
        ThreadLane *lane = &lanes[i];
        pthread_mutex_lock(&lane->mutex);
        lane->closing = true;
        pthread_mutex_unlock(&lane->mutex);
        pthread_cond_signal(&lane->has_work);
        if (lane->pushed) {
            pthread_join(lane->thread, NULL);
        }
        vec_free(&lane->jobs);
    }
    free(lanes);
}
