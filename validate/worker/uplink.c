#include "validate/worker/uplink.h"

#include <unistd.h>

void uplink_init(Uplink *uplink, int link) {
    *uplink = (Uplink){.link = link,
                       .sending = PTHREAD_MUTEX_INITIALIZER,
                       .mutex = PTHREAD_MUTEX_INITIALIZER,
                       .answered = PTHREAD_COND_INITIALIZER};
}

void uplink_free(Uplink *uplink) {
    close(uplink->link);
    vec_free(&uplink->answers);
}

void uplink_send(Uplink *uplink, FrameKind kind, const void *bytes, size_t size) {
    pthread_mutex_lock(&uplink->sending);
    link_send(uplink->link, kind, bytes, size);
    pthread_mutex_unlock(&uplink->sending);
}

void uplink_arrive(Uplink *uplink, const Arrival *arrival) {
    uplink_send(uplink, FRAME_ARRIVE, arrival, sizeof *arrival);
}

static bool take_answer(Uplink *uplink, uint64_t key, Arrival *found) {
    vec_each (answer, &uplink->answers) {
        if (answer->key == key) {
            *found = *answer;
            *answer = vec_pop(&uplink->answers);
            return true;
        }
    }
    return false;
}

Arrival uplink_await(Uplink *uplink, uint64_t key) {
    Arrival answer;
    pthread_mutex_lock(&uplink->mutex);
    while (!take_answer(uplink, key, &answer)) {
        pthread_cond_wait(&uplink->answered, &uplink->mutex);
    }
    pthread_mutex_unlock(&uplink->mutex);
    return answer;
}

Arrival uplink_meet(Uplink *uplink, const Arrival *arrival) {
    uplink_arrive(uplink, arrival);
    return uplink_await(uplink, arrival->key);
}

void uplink_deliver(Uplink *uplink, const Arrival *answer) {
    pthread_mutex_lock(&uplink->mutex);
    vec_push(&uplink->answers, *answer);
    pthread_mutex_unlock(&uplink->mutex);
    pthread_cond_broadcast(&uplink->answered);
}
