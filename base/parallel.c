#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>

// Each worker holds a file in memory, and login nodes have hundreds of cores.
enum { MOST_WORKERS = 16 };

typedef struct {
    pthread_mutex_t lock;
    size_t next;
    size_t end; // Lowered to the index of a job that fails.
    ParallelJob *job;
    void *context;
    Error *error;
} JobQueue;

static void *work(void *argument) {
    JobQueue *queue = argument;
    Arena scratch = {0};
    Error error;
    pthread_mutex_lock(&queue->lock);
    while (queue->next < queue->end) {
        size_t index = queue->next++;
        pthread_mutex_unlock(&queue->lock);
        arena_reset(&scratch);
        bool done = queue->job(queue->context, index, &scratch, &error);
        pthread_mutex_lock(&queue->lock);
        if (!done && index < queue->end) {
            queue->end = index;
            *queue->error = error;
        }
    }
    pthread_mutex_unlock(&queue->lock);
    arena_free(&scratch);
    return NULL;
}

static size_t usable_cores(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : MOST_WORKERS;
}

bool parallel_for(size_t count, ParallelJob *job, void *context, Error *error) {
    JobQueue queue = {.lock = PTHREAD_MUTEX_INITIALIZER, .end = count, .job = job, .context = context, .error = error};
    pthread_t helpers[MOST_WORKERS];
    size_t cores = usable_cores();
    size_t workers = MIN(count, MIN(cores, MOST_WORKERS));
    size_t started = 0;
    while (started + 1 < workers && pthread_create(&helpers[started], NULL, work, &queue) == 0) {
        started++;
    }
    work(&queue);
    while (started) {
        pthread_join(helpers[--started], NULL);
    }
    return queue.end == count;
}
