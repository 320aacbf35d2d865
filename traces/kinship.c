#include "traces/kinship.h"

#include <signal.h>

#include "models/log_facts.h"

// Dumps are dated in UTC, and logs in a zone that they do not name.
enum { ZONES = 15 * DATE_HOUR };

Time last_issue(const Schedule *schedule) {
    Time last = 0;
    for (size_t i = 0; i < schedule->threads.count; i++) {
        const int64_t *issued_at = schedule->recorded[schedule->threads.items[i].rank].issued_at;
        for (int k = 0; issued_at && k < schedule->programs.items[i].count; k++) {
            last = MAX(last, issued_at[k]);
        }
    }
    return last;
}

static Kinship kinship_by_dates(const LogFacts *log_facts, Date dumped) {
    bool earlier = false;
    bool later = false;
    for (const Clue *clue = log_facts->clues; clue < log_facts->clues + log_facts->clue_count; clue++) {
        // A job that hangs may be stopped days after its last operation.
        bool fails = clue->kind == CLUE_TIMEOUT || (clue->kind == CLUE_RAISED && clue->certain && !clue->survived) ||
                     (clue->kind == CLUE_EXITED && clue->first && clue->status != -SIGTERM);
        int64_t waited = MAX(MAX(clue->waited, clue->limit), 0) / SECOND;
        if (fails && clue->date != NONE && dumped != NONE) {
            int64_t lead = date_lead(clue->date, dumped);
            // A line without a clock may have come long after the date before it.
            earlier |= lead < -ZONES && clue->clock != NONE;
            later |= lead - waited > ZONES;
            if (llabs(lead - waited) <= ZONES) {
                return RUN_PERHAPS_SAME;
            }
        }
    }
    return earlier == later ? RUN_PERHAPS_SAME : later ? RUN_LATER : RUN_EARLIER;
}

static Map list_unfinished(const Schedule *schedule) {
    Map unfinished = {0};
    for (size_t i = 0; i < schedule->threads.count; i++) {
        int rank = schedule->threads.items[i].rank;
        const Program *program = &schedule->programs.items[i];
        for (int k = 0; k < program->count; k++) {
            if (program->statements[k].progress > PROGRESS_RETIRED) {
                map_put(&unfinished, hash_mix((uint64_t)program->statements[k].sequence) + (uint64_t)rank, 0);
            }
        }
    }
    return unfinished;
}

// Whether some timeout is in an operation that its rank's dump has unfinished.
static Kinship match_timeouts(const Schedule *schedule, const Map *unfinished, const Clue *clues, size_t count) {
    Kinship kinship = RUN_PERHAPS_SAME;
    for (size_t i = 0; i < count && kinship != RUN_SAME; i++) {
        const Clue *clue = &clues[i];
        if (clue->kind == CLUE_TIMEOUT && clue->sequence != NONE && clue->rank != NONE && clue->op != OP_OTHER &&
            !is_message(clue->op) && clue->rank < schedule->world && schedule->recorded[clue->rank].path) {
            uint64_t key = hash_mix((uint64_t)clue->sequence) + (uint64_t)clue->rank;
            kinship = map_get(unfinished, key) != NONE ? RUN_SAME : RUN_OTHER;
        }
    }
    return kinship;
}

static Kinship kinship_by_numbers(const Schedule *schedule) {
    const LogFacts *log_facts = schedule->log_facts;
    Map unfinished = list_unfinished(schedule);
    Kinship last = match_timeouts(schedule, &unfinished, log_facts->clues, log_facts->clue_count);
    Kinship earlier =
        match_timeouts(schedule, &unfinished, log_facts->earlier_timeouts, log_facts->earlier_timeout_count);
    map_free(&unfinished);
    if (last != RUN_SAME && earlier == RUN_SAME) {
        return RUN_LATER;
    }
    return log_facts->world > schedule->world ? RUN_OTHER : last;
}

Kinship kinship_of(const Schedule *schedule) {
    Kinship dated = kinship_by_dates(schedule->log_facts, date_of_time(last_issue(schedule)));
    return dated == RUN_PERHAPS_SAME ? kinship_by_numbers(schedule) : dated;
}
