// Endings in words.
#include <string.h>

#include "analysis/recordings/recording.h"

Ranks ranks_that_ended(const Schedule *schedule, int kinds) {
    Ranks ranks = {0};
    for (int rank = 0; rank < schedule->world; rank++) {
        if (ended_as(schedule, rank, kinds)) {
            vec_push(&ranks, rank);
        }
    }
    return ranks;
}

// Whole seconds, so that ranks that stood alike share a row.
static Phrase spell(const RankEnding *ending) {
    return ending->after < SECOND ? (Phrase){""} : phrase(" for %lld s or more", (long long)(ending->after / SECOND));
}

Phrase describe_ending(const RankEnding *ending) {
    const char *detail = ending->detail ? ending->detail : "";
    switch (ending->kind) {
    case ENDED_FINISHED:
        return phrase("ran to the end");
    case ENDED_RAISED:
        if (starts_with(detail, DETAIL_EXIT)) {
            return phrase("left with %.40s", detail);
        }
        return phrase("raised %.*s", (int)MIN(strcspn(detail, ":"), 60), *detail ? detail : "an exception");
    case ENDED_CRASHED:
        return phrase("crashed%s%.60s", *detail ? ": " : "", detail);
    case ENDED_KILLED:
        return strcmp(detail, DETAIL_SILENT) == 0 ? phrase("fell silent%s", spell(ending).text) : phrase("was killed");
    case ENDED_STALLED:
        return phrase("waited for the GPU%s", spell(ending).text);
    case ENDED_STUCK:
        return phrase("stood still%s%s%.60s", spell(ending).text, *detail ? ", " : "", detail);
    case ENDED_WAITING:
        return phrase("waited in %.60s%s", *detail ? detail : "communication", spell(ending).text);
    case ENDED_FAILED:
        return phrase("failed in communication");
    case ENDED_INTERRUPTED:
        return phrase("was still running");
    default:
        return phrase("left no recording");
    }
}

void show_endings(const Schedule *schedule, Report *report, Finding *finding) {
    Finding old = *finding;
    memset(&finding->rows, 0, sizeof finding->rows);
    map_free(&finding->row_by_content);
    vec_each (row, &old.rows) {
        vec_each (rank, &row->ranks) {
            const RankEnding *ending = &schedule->endings[*rank];
            if (!row->site && ranks_contain(&finding->absent, *rank)) {
                finding_add_row(report, finding, *rank, describe_ending(ending).text, ending->site);
            } else {
                finding_add_row(report, finding, *rank, row->action, row->site);
            }
        }
        vec_free(&row->ranks);
    }
    vec_free(&old.rows);
}
