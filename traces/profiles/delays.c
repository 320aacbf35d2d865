// Work starts a little after it could. The replay gives all of a rank's work the same two typical delays, so that
// they stay right when a what-if fills or empties the GPU's queue. Only a stall, which is far longer, stays
// with the work that it came before.
#include "traces/profiles/timeline.h"

#define LONGEST_DRIVER_DELAY (20 * MICROSECOND)

typedef struct {
    Time sum, count;
} Mean;

static void add_if_short(Mean *mean, Time delay) {
    if (delay <= LONGEST_DRIVER_DELAY) {
        mean->sum += MAX(delay, 0);
        mean->count++;
    }
}

static Time mean_of(Mean mean) {
    return mean.count ? mean.sum / mean.count : 0;
}

void measure_delays(Timeline *timeline) {
    Mean queued = {0};
    Mean launched = {0};
    vec_each (work, &timeline->works) {
        if (work->call != NONE && work->issued + LONGEST_DRIVER_DELAY < work->free_at) {
            add_if_short(&queued, work->start - work->free_at);
        } else if (work->call != NONE && work->issued >= work->free_at) {
            add_if_short(&launched, work->start - work->issued);
        }
    }
    timeline->dispatch_gap = MIN(mean_of(queued), launched.count ? mean_of(launched) : TIME_MAX);
    timeline->launch_lead = MAX(mean_of(launched) - timeline->dispatch_gap, 0);

    Time *stalled = memory_zeroed(timeline->stream_ids.count, sizeof *stalled);
    vec_each (work, &timeline->works) {
        bool on_gpu = work->activity != ACTIVITY_HOST_COMM;
        Time ready = MAX(work->issued + (on_gpu ? timeline->launch_lead : 0), work->free_at);
        Time delay = work->start - ready - (on_gpu ? timeline->dispatch_gap : 0);
        work->stall = delay > LONGEST_DRIVER_DELAY ? delay : 0;
        stalled[work->stream] += work->call != NONE ? work->stall : 0;
        timeline->unexplained = MAX(timeline->unexplained, stalled[work->stream]);
    }
    free(stalled);
}
