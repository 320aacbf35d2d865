// Real time.
#ifndef LOCKSTEP_VALIDATE_CLOCK_H
#define LOCKSTEP_VALIDATE_CLOCK_H

#include <errno.h>
#include <time.h>

#include "base/units.h"

static inline Time clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static inline struct timespec timespec_of(Time time) {
    return (struct timespec){time / SECOND, time % SECOND};
}

static inline void sleep_until(Time time) {
    struct timespec until = timespec_of(time);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) {
    }
}

#endif
