#include "traces/language/recorded/facts.h"

const Fact JOB_FACTS[] = {
    {"world_is_known", FACT_PRESUMED, FROM_DUMPS, offsetof(Schedule, world_is_stated)},
    {"hides_messages", FACT_SWITCH, FROM_DUMPS, offsetof(Schedule, hides_messages)},
    {"hides_waiting", FACT_SWITCH, FROM_PROFILES, offsetof(Schedule, hides_waiting)},
    {"doubtful", FACT_SWITCH, FROM_PROFILES, offsetof(Schedule, has_doubts)},
    {0},
};

const Fact GROUP_FACTS[] = {
    {"size", FACT_COUNT, FROM_DUMPS | FROM_PROFILES, offsetof(Group, true_size)},
    {"stride", FACT_COUNT, FROM_PROFILES, offsetof(Group, stride)},
    {"inferred", FACT_SWITCH, FROM_DUMPS, offsetof(Group, inferred)},
    {"unnumbered", FACT_SWITCH, FROM_DUMPS, offsetof(Group, unnumbered)},
    {0},
};

const Fact RANK_FACTS[] = {
    {"partial", FACT_SWITCH, FROM_DUMPS, offsetof(Recorded, has_lost_entries)},
    {"blank", FACT_SWITCH, FROM_DUMPS, offsetof(Recorded, blank)},
    {"shows_starts", FACT_SWITCH, FROM_DUMPS, offsetof(Recorded, shows_starts)},
    {"no_subgroup", FACT_SWITCH, FROM_DUMPS, offsetof(Recorded, joined_no_subgroup)},
    {"unseen_group", FACT_SWITCH, FROM_DUMPS, offsetof(Recorded, has_unseen_group)},
    {"launch_lead", FACT_TIME, FROM_PROFILES, offsetof(Recorded, launch_lead)},
    {"dispatch_gap", FACT_TIME, FROM_PROFILES, offsetof(Recorded, dispatch_gap)},
    {"gpu_span", FACT_TIME, FROM_PROFILES, offsetof(Recorded, measured.gpu_span)},
    {"compute", FACT_TIME, FROM_PROFILES, offsetof(Recorded, measured.compute)},
    {"comm", FACT_TIME, FROM_PROFILES, offsetof(Recorded, measured.comm)},
    {"overlapped", FACT_TIME, FROM_PROFILES, offsetof(Recorded, measured.overlapped)},
    {"wait", FACT_TIME, FROM_PROFILES, offsetof(Recorded, measured.wait)},
    {"steps", FACT_TIMES, FROM_PROFILES, offsetof(Recorded, measured.steps)},
    {0},
};

const char *progress_name(int progress) {
    static const char *const names[] = {[PROGRESS_DONE] = "done",
                                        [PROGRESS_RETIRED] = "retired",
                                        [PROGRESS_STARTED] = "started",
                                        [PROGRESS_ISSUED] = "issued"};
    return (size_t)progress < COUNT_OF(names) ? names[progress] : NULL;
}

const char *activity_name(int activity) {
    static const char *const names[] = {
        [ACTIVITY_NONE] = "nothing", [ACTIVITY_COMPUTE] = "compute",          [ACTIVITY_COPY] = "copy",
        [ACTIVITY_COMM] = "comm",    [ACTIVITY_HOST_COMPUTE] = "cpu_compute", [ACTIVITY_HOST_COMM] = "cpu_comm"};
    return (size_t)activity < COUNT_OF(names) ? names[activity] : NULL;
}

void copy_facts(const Fact *facts, void *to, const void *from) {
    for (const Fact *fact = facts; fact->key; fact++) {
        void *target = (char *)to + fact->offset;
        const void *source = (const char *)from + fact->offset;
        if (fact->type == FACT_SWITCH) {
            *(bool *)target |= *(const bool *)source;
        } else if (fact->type == FACT_COUNT && *(const int *)source) {
            *(int *)target = *(const int *)source;
        } else if (fact->type == FACT_TIME && *(const Time *)source) {
            *(Time *)target = *(const Time *)source;
        } else if (fact->type == FACT_TIMES) {
            vec_each (time, (const Int64Vec *)source) {
                vec_push((Int64Vec *)target, *time);
            }
        }
    }
}
