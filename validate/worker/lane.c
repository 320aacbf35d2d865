#include "validate/worker/lane.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/vec.h"

struct Lane {
    pthread_mutex_t mutex;
    pthread_cond_t has_work, has_finished;
    pthread_t thread;
    VEC(Job) jobs;
    size_t next;
    int64_t pushed, finished;
    bool closing;
};

static void *serve(void *context) {
    Lane *lane = context;
    pthread_mutex_lock(&lane->mutex);
    while (!lane->closing || lane->next < lane->jobs.count) {
        if (lane->next == lane->jobs.count) {
            lane->next = lane->jobs.count = 0;
            pthread_cond_wait(&lane->has_work, &lane->mutex);
            continue;
        }
        Job job = lane->jobs.items[lane->next++];
        pthread_mutex_unlock(&lane->mutex);
        job.run(&job);
        pthread_mutex_lock(&lane->mutex);
        lane->finished++;
        pthread_cond_broadcast(&lane->has_finished);
    }
    pthread_mutex_unlock(&lane->mutex);
    return NULL;
}

Lane *lanes_new(int count) {
    Lane *lanes = memory_zeroed(count + 1, sizeof(Lane));
    for (int i = 0; i < count; i++) {
        pthread_mutex_init(&lanes[i].mutex, NULL);
        pthread_cond_init(&lanes[i].has_work, NULL);
        pthread_cond_init(&lanes[i].has_finished, NULL);
    }
    return lanes;
}

Lane *lane_at(Lane *lanes, int index) {
    return &lanes[index];
}

void lane_push(Lane *lane, Job job) {
    pthread_mutex_lock(&lane->mutex);
    vec_push(&lane->jobs, job);
    if (!lane->pushed++ && pthread_create(&lane->thread, NULL, serve, lane) != 0) {
        fputs("lockstep: cannot start another thread\n", stderr);
        abort();
    }
    pthread_mutex_unlock(&lane->mutex);
    pthread_cond_signal(&lane->has_work);
}

static int64_t jobs_pushed(Lane *lane) {
    pthread_mutex_lock(&lane->mutex);
    int64_t pushed = lane->pushed;
    pthread_mutex_unlock(&lane->mutex);
    return pushed;
}

static void await_jobs(Lane *lane, int64_t count) {
    pthread_mutex_lock(&lane->mutex);
    while (lane->finished < count) {
        pthread_cond_wait(&lane->has_finished, &lane->mutex);
    }
    pthread_mutex_unlock(&lane->mutex);
}

void lane_drain(Lane *lane) {
    await_jobs(lane, jobs_pushed(lane));
}

void lanes_drain(Lane *lanes, int count) {
    int64_t *pushed = memory_zeroed(count + 1, sizeof *pushed);
    for (int i = 0; i < count; i++) {
        pushed[i] = jobs_pushed(&lanes[i]);
    }
    for (int i = 0; i < count; i++) {
        await_jobs(&lanes[i], pushed[i]);
    }
    free(pushed);
}

void lanes_free(Lane *lanes, int count) {
    for (int i = 0; lanes && i < count; i++) {
        Lane *lane = &lanes[i];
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
