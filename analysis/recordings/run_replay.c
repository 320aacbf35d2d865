#include "analysis/recordings/run_replay.h"

#include "sim/engine/engine.h"

// Only a rank that finished is known never to come.
static void leave_rests_unknown(const Schedule *schedule, Standstill *standstill) {
    enum { MOST_HOLDS = 64 };
    Hold **holds = arena_new(&standstill->arena, Hold *, schedule->world);
    int *counts = arena_new(&standstill->arena, int, schedule->world);
    for (int index = 0; index < (int)standstill->gatherings.count; index++) {
        const Gathering *gathering = &standstill->gatherings.items[index];
        for (int seat = 0; seat < gathering->size; seat++) {
            int rank = gathering->attendees[seat].rank;
            if (gathering->attendees[seat].presence == PRESENCE_WAITING && ended_as(schedule, rank, BLOCKED) &&
                counts[rank] < MOST_HOLDS) {
                holds[rank] = holds[rank] ? holds[rank] : arena_new(&standstill->arena, Hold, MOST_HOLDS);
                holds[rank][counts[rank]++] = (Hold){index, seat};
            }
        }
    }
    vec_each (gathering, &standstill->gatherings) {
        for (Attendee *attendee = gathering->attendees; attendee < gathering->attendees + gathering->size; attendee++) {
            attendee->total = ended_as(schedule, attendee->rank, ENDING(FINISHED)) ? attendee->total : 0;
            if (attendee->presence == PRESENCE_NEVER && !ended_as(schedule, attendee->rank, ENDING(FINISHED))) {
                attendee->presence = PRESENCE_LATER;
                attendee->holds = holds[attendee->rank];
                attendee->hold_count = counts[attendee->rank];
            }
        }
    }
}

bool replay_run(const Schedule *schedule, Resolution resolution, Report *report, RunReplay *replay, Error *error) {
    *replay = (RunReplay){.diagnosis = {schedule, &replay->standstill, report},
                          .accounted_for = memory_zeroed(schedule->world, sizeof(bool))};
    EngineOptions options = {
        .serial_gpu = holds_gpu_work_back(schedule, resolution), .overlap_slowdown = 1, .window = INT32_MAX};
    Execution execution;
    execution_init(&execution, schedule, (Conditions){.resolution = resolution});
    RunOutcome outcome = engine_run(&execution.workload, options, &replay->metrics, &replay->standstill, error);
    execution_free(&execution);
    leave_rests_unknown(schedule, &replay->standstill);
    return outcome != RUN_BAD_INPUT;
}

void replay_free(RunReplay *replay) {
    standstill_free(&replay->standstill);
    metrics_free(&replay->metrics);
    free(replay->accounted_for);
}
